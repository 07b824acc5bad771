//! Taking a saved grant out. Nothing is checked as for a launch, since the grant may be the very
//! thing that stops launches.

use std::path::Path;

use super::user_policy::UserPolicy;
use super::{AllowError, allowance};
use crate::base::paths::within;
use crate::base::resolve::resolve;
use crate::base::text::show;
use crate::cli::Error;
use crate::cli::arguments::AllowArgs;
use crate::cli::output::Output;
use crate::model::{Allowance, Change, Reach, Saved};
use crate::policy::{SavedGrants, Scope};

pub fn run(args: &AllowArgs, reach: &Reach, scope: Scope) -> Result<Output, Error> {
    let wanted = Saved {
        allowance: match args.typed_path(scope.caller)? {
            Some(path) => args.allowance_of(&path),
            None => allowance(args, scope.caller)?,
        },
        reach: reach.clone(),
    };
    let policy = UserPolicy::find(scope)?;
    let mut removed = Vec::new();
    let remaining = policy.change(Change::Removed, |mut grants| {
        removed = matches(&grants, &wanted);
        if removed.is_empty() {
            return Err(not_saved(&grants, &wanted, policy.path()));
        }
        for saved in &removed {
            grants = grants.without(saved)?;
        }
        Ok((grants, removed.clone()))
    })?;

    let mut output = Output::default();
    for saved in &removed {
        output.line(format!("removed: {saved}"));
    }
    output.line(format!("  from: {}", show(policy.path())));
    let mut notes = vec![match wanted.allowance {
        Allowance::Host(_) => {
            "running launches lose it too, with their open connections".to_owned()
        }
        _ => "a launch that is running keeps it until it ends".to_owned(),
    }];
    for other in remaining.iter().filter(|other| overlaps(other, &wanted)) {
        notes.push(format!("this is still saved: {other}"));
    }
    for note in notes.into_iter().chain(policy.note_on_review()) {
        output.line(format!("  note: {}", show(note)));
    }
    Ok(output)
}

/// The saved grants that the user means, each once.
fn matches(grants: &SavedGrants, wanted: &Saved) -> Vec<Saved> {
    let mut found = Vec::new();
    for saved in grants.iter() {
        let is_meant = saved.reach == wanted.reach && names(&wanted.allowance, &saved.allowance);
        if is_meant && !found.contains(saved) {
            found.push(saved.clone());
        }
    }
    found
}

/// Without `--write`, a path stands for both of its grants.
fn names(wanted: &Allowance, saved: &Allowance) -> bool {
    match (wanted, saved) {
        (Allowance::Read(typed), Allowance::Read(path) | Allowance::Write(path))
        | (Allowance::Write(typed), Allowance::Write(path)) => is_same_place(typed, path),
        _ => wanted == saved,
    }
}

fn is_same_place(first: &Path, second: &Path) -> bool {
    match (resolve(first), resolve(second)) {
        (Ok(first), Ok(second)) => first.path == second.path,
        _ => first == second,
    }
}

/// Whether `other` gives some of the launches of `wanted` the same path or host.
fn overlaps(other: &Saved, wanted: &Saved) -> bool {
    let shares_launches =
        other.reach.includes(wanted.reach.dir()) || wanted.reach.includes(other.reach.dir());
    shares_launches && covers(&other.allowance, &wanted.allowance)
}

fn covers(wide: &Allowance, narrow: &Allowance) -> bool {
    if let (Some(wide), Some(narrow)) = (wide.host(), narrow.host()) {
        return wide.covers(narrow);
    }
    match (wide.path(), narrow.path()) {
        (Some(wide), Some(narrow)) => within(narrow, wide),
        _ => false,
    }
}

fn not_saved(grants: &SavedGrants, wanted: &Saved, policy: &Path) -> AllowError {
    let mut others = grants.iter();
    let similar = others.find(|other| covers(&other.allowance, &wanted.allowance));
    let hint = match similar.and_then(Saved::command) {
        Some(command) => format!("; you may mean: {command} --remove"),
        None => "; --remove takes out only what is under [[saved]]".to_owned(),
    };
    AllowError::NotSaved {
        policy: policy.into(),
        wanted: wanted.to_string(),
        hint,
    }
}
