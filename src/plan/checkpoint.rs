//! What the checkpoint before a launch is to hold.

use std::path::Path;

use super::PlanError;
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::resolve::resolve_until;
use crate::grant::{Grant, Inputs};
use crate::model::{Coverage, Guarantee, ViewOfGitDir};
use crate::state::git_views::WantedView;

/// `None` if nobody has asked for one, or if the launch can write no project directory.
pub fn plan(
    inputs: &Inputs,
    grant: &Grant,
    views: &[WantedView],
) -> Result<Option<Coverage>, PlanError> {
    let wanted = &inputs.policy.checkpoint;
    let Some(asked_by) = &wanted.asked_by else {
        return Ok(None);
    };
    let dirs = outermost(&grant.protection.watchlist.roots);
    if dirs.is_empty() {
        return Ok(None);
    }
    if let Some(outer) = &inputs.caller.outer {
        // The outer launch's checkpoint holds all that this one can change.
        return match &outer.checkpoint {
            Some(coverage) => Ok(Some(coverage.clone())),
            None => Err(PlanError::CheckpointInsideLaunch(asked_by.clone())),
        };
    }
    let Some(place) = inputs.store.checkpoints_dir() else {
        return Err(PlanError::NowhereForCheckpoint(asked_by.clone()));
    };
    if grant.rules.can_read(&place) {
        return Err(PlanError::CheckpointExposed(OsText::from(&place)));
    }

    let is_in_dirs = |path: &Path| dirs.iter().any(|dir| within(path, dir));
    let mut single_files = Vec::new();
    for rule in grant.rules.iter() {
        if rule.granted().is_chosen_for_writing()
            && rule.target().is_file()
            && !is_in_dirs(rule.path())
        {
            single_files.push(OsText::from(rule.path()));
        }
    }
    let mut hidden = Vec::new();
    for protected in grant.protection.iter().filter(|each| each.hidden) {
        let path = &protected.target.path;
        if is_in_dirs(path) || dirs.iter().any(|dir| within(dir, path)) {
            // The command could destroy it, since nothing would really hide it.
            if inputs.policy.ceiling.requires_checkpoint
                && inputs.policy.waives(Guarantee::Protect)
                && !protected.origin.is_default()
            {
                return Err(PlanError::UnsavedUnderCeiling(OsText::from(path)));
            }
            hidden.push(OsText::from(path));
        }
    }
    let placed = |patterns: &[OsText]| {
        Vec::from_iter(
            patterns
                .iter()
                .map(|it| place_pattern(it, grant, is_in_dirs)),
        )
    };
    Ok(Some(Coverage {
        keep: placed(&wanted.keep),
        skip: placed(&wanted.skip),
        dirs,
        private_views: views.iter().map(describe_view).collect(),
        single_files,
        hidden,
        rebuildable: wanted.rebuildable.clone(),
        limit_mib: wanted.limit_mib,
    }))
}

/// A pattern that starts outside the saved directories is resolved until it gets into one.
fn place_pattern(pattern: &OsText, grant: &Grant, is_in_dirs: impl Fn(&Path) -> bool) -> OsText {
    let Some(workspace) = grant.workspace_dir() else {
        return pattern.clone();
    };
    if pattern.is_relative() && !pattern.starts_with("..") {
        return pattern.clone();
    }
    // One that cannot be resolved fits nothing, and so leaves nothing out.
    resolve_until(&workspace.path.join(&**pattern), is_in_dirs)
        .map_or_else(|_| pattern.clone(), |path| OsText(path.into()))
}

fn describe_view(WantedView { view, .. }: &WantedView) -> ViewOfGitDir {
    ViewOfGitDir {
        view: OsText::from(&view.copies_dir()),
        git_dir: OsText::from(&view.git_dir),
    }
}

/// Those of `dirs` that lie in no other, sorted.
fn outermost(dirs: &[impl AsRef<Path>]) -> Vec<OsText> {
    let mut sorted: Vec<&Path> = dirs.iter().map(AsRef::as_ref).collect();
    sorted.sort();
    sorted.dedup_by(|later, earlier| within(later, earlier));
    sorted.into_iter().map(OsText::from).collect()
}
