//! Warning of the paths that an agent's settings name, and that the kernel will refuse.

use std::collections::BTreeSet;

use super::places::Places;
use crate::base::shell::quote;
use crate::base::text::show;
use crate::grant::{Doubt, Grant, NamedPath, Need};
use crate::host::Caller;
use crate::model::ProtectedPath;

/// How many paths of each kind are named. The rest are counted.
const MAX_NAMED: usize = 10;

#[derive(Default)]
pub struct Warnings {
    /// Hooks that would have refused some of the agent's calls.
    pub guards: Vec<String>,
    pub others: Vec<String>,
}

/// `protected` is what the launch really keeps read-only or hidden.
pub fn warnings(
    caller: &Caller,
    grant: &Grant,
    places: &Places,
    protected: &[ProtectedPath],
) -> Warnings {
    let mut guards = Vec::new();
    let mut others = Vec::new();
    let mut named_paths: Vec<&NamedPath> = grant.agent_names.iter().collect();
    named_paths.sort_by_key(|named| !named.is_for_guard);
    let mut seen = BTreeSet::new();
    for named in named_paths {
        if let Some(obstacle) = obstacle(named, grant, places, protected)
            && seen.insert(&named.path)
        {
            let NamedPath { key, named_in, .. } = named;
            let line = format!(
                "`{key}` in {named_in} needs {}, {obstacle}",
                show(&named.path)
            );
            if named.is_for_guard {
                guards.push(format!(
                    "a guard hook may fail and let calls through: {line}"
                ));
            } else if !is_in_orchestrators_copy(named_in, caller) {
                others.push(line);
            }
        }
    }
    Warnings {
        guards: shortened(guards),
        others: shortened(others),
    }
}

/// The orchestrator's launch has spoken of the user's own settings, by their real names.
fn is_in_orchestrators_copy(file: &str, caller: &Caller) -> bool {
    let dirs = caller.orchestrators_dirs();
    dirs.is_some_and(|dirs| file.starts_with(&dirs.state.to_string()))
}

/// Why the agent cannot use the path as it means to, if it cannot.
fn obstacle(
    named: &NamedPath,
    grant: &Grant,
    places: &Places,
    protected: &[ProtectedPath],
) -> Option<String> {
    let path = &named.path;
    for each in protected.iter().filter(|each| each.covers(path)) {
        if each.hidden {
            return Some("which is hidden".to_owned());
        }
        if named.need == Need::Write && each.private_view.is_none() {
            return Some(format!(
                "which is read-only; add --unprotect {}",
                quote(&*each.path)
            ));
        }
    }
    let is_replaced = |path| places.replaced_dirs.iter().any(|dir| dir == path);
    let is_granted = match named.need {
        Need::Unknown => {
            return Some("which the launcher cannot work out; write the path itself".to_owned());
        }
        Need::Write => grant.rules.can_write(path) || path.parent().is_some_and(is_replaced),
        Need::Read | Need::WorkIn => grant.rules.can_read(path) || is_replaced(path),
    };
    (!is_granted).then(|| format!("which is not granted; {}", remedy(named)))
}

fn remedy(named: &NamedPath) -> String {
    let (option, saved_as) = match named.need {
        Need::Read | Need::Unknown => ("--read", ""),
        Need::WorkIn => ("--add-dir", " --write"),
        Need::Write => ("--write", " --write"),
    };
    let first = if named.path.exists() {
        ""
    } else {
        "make it and "
    };
    let grant = format!(
        "{first}add {option} {}, or save that with `inbounds policy allow{saved_as}`",
        quote(&named.path)
    );
    match named.doubt {
        None => grant,
        Some(Doubt::Writable) => {
            format!("a command could have written what names it, so if it is yours, {grant}")
        }
        Some(Doubt::Unreviewed) => format!(
            "a command could have written that file, so check `inbounds review` and accept it, or \
             {grant}"
        ),
    }
}

fn shortened(mut lines: Vec<String>) -> Vec<String> {
    if lines.len() > MAX_NAMED {
        let more = lines.split_off(MAX_NAMED).len();
        lines.push(format!("the agent's settings name {more} more such paths"));
    }
    lines
}
