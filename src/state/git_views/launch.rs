//! A launch's part: settling the views of the repositories that it makes writable.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Approval, Held, Hooks, View, ViewError};
use crate::base::os_text::OsText;
use crate::host::Caller;
use crate::state::Trust;

/// A view that a launch mounts.
pub struct WantedView {
    pub view: View,
    /// The configuration files, by their paths from the git directory.
    pub configs: BTreeSet<OsText>,
    /// The real hooks, if the view is to have them.
    pub hooks: Option<Hooks>,
}

/// Carries the inert settings out of every workspace's view of `git_dirs`, and then brings the
/// `wanted` views up to date. It returns what those hold.
pub fn at_launch(
    caller: &Caller,
    trust: &Trust,
    git_dirs: &[PathBuf],
    wanted: &[WantedView],
) -> Result<Vec<Held>, ViewError> {
    for git_dir in git_dirs {
        for writer in trust.writers_above(git_dir) {
            let Some(view) = View::of(&writer, git_dir) else {
                continue;
            };
            let is_wanted = wanted
                .iter()
                .any(|each| each.view.copies_dir() == view.copies_dir());
            // Another workspace's view must not stop this launch.
            if !is_wanted
                && view.has_changed_settings()
                && let Err(error) = view.settle(caller, Approval::Nothing)
            {
                tracing::debug!("{error}");
            }
        }
    }
    let mut held = Vec::new();
    for each in wanted {
        let settled = each
            .view
            .settle_with(caller, Approval::Nothing, Some(each))?;
        held.extend(settled.held);
    }
    Ok(held)
}
