//! Saving a grant.

use std::path::Path;

use super::user_policy::UserPolicy;
use super::{AllowError, allowance};
use crate::base::paths::within;
use crate::base::resolve::{FileKind, existing};
use crate::base::text::show;
use crate::cli::Error;
use crate::cli::arguments::AllowArgs;
use crate::cli::output::Output;
use crate::grant::Grant;
use crate::launch;
use crate::model::{Allowance, Change, HostPattern, Reach, Saved};
use crate::policy::Scope;

pub fn run(args: &AllowArgs, reach: &Reach, scope: Scope) -> Result<Output, Error> {
    let saved = Saved {
        allowance: allowance(args, scope.caller)?,
        reach: reach.clone(),
    };
    if let (Some(given), Some(path)) = (&args.path, saved.allowance.path()) {
        check_kind(given, path)?;
    }
    let typed = args.typed_path(scope.caller)?;
    let grant = launch::check_saved(scope.caller, &saved, typed.as_deref())?;

    let policy = UserPolicy::find(scope)?;
    let mut is_new = false;
    policy.change(Change::Added, |grants| {
        is_new = !grants.has(&saved);
        let edited = if is_new { grants.with(&saved)? } else { grants };
        // A host that was saved by hand is announced too, since no running launch has heard of it.
        Ok((edited, vec![saved.clone()]))
    })?;

    let mut output = Output::default();
    let verb = if is_new { "saved" } else { "saved already" };
    output.line(format!("{verb}: {saved}"));
    output.line(format!("  in: {}", show(policy.path())));
    for note in notes(&saved.allowance, &grant)
        .into_iter()
        .chain(policy.note_on_review())
    {
        output.line(format!("  note: {}", show(note)));
    }
    Ok(output)
}

/// Refuses what `--read` would take, but what would be of no use once saved.
fn check_kind(given: &Path, path: &Path) -> Result<(), AllowError> {
    let Some(found) = existing(path) else {
        return match given.to_str() {
            Some(word) if word.contains('.') && word.parse::<HostPattern>().is_ok() => {
                Err(AllowError::LooksLikeHost(word.to_owned()))
            }
            // The launch's own check says that it is missing.
            _ => Ok(()),
        };
    };
    if found.kind() == Some(FileKind::Socket) {
        return Err(AllowError::Socket(path.into()));
    }
    if within(path, Path::new(&format!("/proc/{}", std::process::id()))) {
        return Err(AllowError::OfOneProcess(given.into()));
    }
    Ok(())
}

/// When the grant takes effect, and what it does not do.
fn notes(allowance: &Allowance, grant: &Grant) -> Vec<String> {
    let path = match allowance {
        Allowance::Host(host) => return notes_on_host(host),
        Allowance::Read(path) | Allowance::Write(path) => path,
    };
    let mut notes = vec!["it applies from the next launch".to_owned()];
    let is_write = matches!(allowance, Allowance::Write(_));
    let mut covering = grant
        .protection
        .iter()
        .filter(|each| within(path, &each.target.path));
    if let Some(protected) = covering.find(|each| each.hidden || is_write) {
        let state = if protected.hidden {
            "hidden"
        } else {
            "protected"
        };
        let path = show(&protected.target.path);
        notes.push(format!("{path} stays {state} ({})", protected.origin));
    }
    if is_write && grant.read_only {
        notes.push("a read-only launch can only read it".to_owned());
    }
    notes
}

fn notes_on_host(host: &HostPattern) -> Vec<String> {
    let mut notes = vec!["it joins allowlists, also of running launches, and turns none on".into()];
    if !host.loopback_ports().is_empty() {
        notes.push("a running launch reaches a new local port only through its proxy".into());
    }
    notes
}
