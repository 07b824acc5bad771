//! Warning of the paths that an agent's settings name, and that the kernel will refuse.

use std::collections::BTreeSet;

use super::places::Places;
use crate::base::shell::quote;
use crate::base::text::show;
use crate::grant::{Grant, NamedPath, Need};

/// How many paths of each kind are named. The rest are counted.
const MAX_NAMED: usize = 10;

#[derive(Default)]
pub struct Warnings {
    /// Hooks that would have refused some of the agent's calls.
    pub guards: Vec<String>,
    pub others: Vec<String>,
}

pub fn warnings(grant: &Grant, places: &Places) -> Warnings {
    let mut closed: Vec<&NamedPath> = grant.agent_names.iter().collect();
    closed.retain(|named| !is_open(named, grant, places));
    closed.sort_by_key(|named| !named.is_for_guard);
    let mut seen = BTreeSet::new();
    closed.retain(|named| seen.insert(&named.path));

    let (guards, others) = closed.split_at(closed.partition_point(|named| named.is_for_guard));
    Warnings {
        guards: lines(guards, grant),
        others: lines(others, grant),
    }
}

fn is_open(named: &NamedPath, grant: &Grant, places: &Places) -> bool {
    let path = &named.path;
    let is_replaced = |path| places.replaced_dirs.iter().any(|dir| dir == path);
    if grant.protection.hides(path) {
        return false;
    }
    match named.need {
        Need::Write => grant.rules.can_write(path) || path.parent().is_some_and(is_replaced),
        Need::Read | Need::WorkIn => grant.rules.can_read(path) || is_replaced(path),
    }
}

fn lines(closed: &[&NamedPath], grant: &Grant) -> Vec<String> {
    let named = closed.iter().take(MAX_NAMED);
    let mut lines: Vec<String> = named.map(|named| line(named, grant)).collect();
    if closed.len() > MAX_NAMED {
        let more = closed.len() - MAX_NAMED;
        lines.push(format!("the agent's settings name {more} more such paths"));
    }
    lines
}

fn line(named: &NamedPath, grant: &Grant) -> String {
    let NamedPath { key, named_in, .. } = named;
    let path = show(&named.path);
    let subject = if named.is_for_guard {
        format!("a guard hook may fail and let calls through: `{key}` in {named_in}")
    } else {
        format!("`{key}` in {named_in}")
    };
    if grant.protection.hides(&named.path) {
        return format!("{subject} needs {path}, which is hidden");
    }
    let quoted = quote(&named.path);
    let (option, for_good) = match named.need {
        Need::Read => ("--read", ""),
        Need::WorkIn => ("--add-dir", " --write"),
        Need::Write => ("--write", " --write"),
    };
    let condition = if named.is_doubted {
        " if it is yours (a command could have written what names it)"
    } else if !named.path.exists() {
        " once it exists"
    } else {
        ""
    };
    format!(
        "{subject} needs {path}, which is not granted; add {option} {quoted}{condition}, or save \
         that with `inbounds policy allow{for_good}`"
    )
}
