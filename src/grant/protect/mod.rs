//! Which paths inside the grant are read-only or hidden, and which are watched for `review`.

mod defaults;
mod homes;
mod patterns;
mod planner;
mod required;
mod tracked;
mod views;
mod worktrees;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::GrantError;
use super::builder::Builder;
use super::git::{Git, unvouched_hidden_file};
use crate::base::examine::Unexamined;
use crate::base::os_text::OsText;
use crate::base::paths::{split_last, upwards, within};
use crate::base::resolve::Resolved;
use crate::model::{Layer, Origin, ProtectedPath, Source};
use crate::state::review::Watchlist;
use planner::Planner;
use tracked::Costs;

/// A path that exists, and that is to be read-only or hidden.
pub struct Protected {
    /// A symlink on the way to a protected path is protected too, as a link.
    pub target: Resolved,
    pub hidden: bool,
    /// Where a default cannot be enforced, it is dropped with a notice. Anything else is refused.
    pub origin: Origin,
    /// A private file or directory that mounts show in place of `target`, for the command to write.
    pub private_view: Option<PathBuf>,
}

/// A protected name at which nothing exists yet. Only the broker can keep it that way.
pub struct Reserved {
    pub path: PathBuf,
    /// The last name of `path` holds wildcards.
    pub is_pattern: bool,
    pub origin: Origin,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{origin} {path}: it does not exist, so it cannot be protected; create it first")]
pub struct Absent {
    origin: Box<Origin>,
    path: OsText,
}

#[derive(Default)]
pub struct Protection {
    /// A directory comes before what lies in it.
    paths: BTreeMap<PathBuf, Protected>,
    reserved: Vec<Reserved>,
    /// Those of `paths` that the command line names as input only.
    inputs: Vec<PathBuf>,
    /// A reserved name that an option asks for. Without the broker, the launch is refused.
    pub absent: Option<Absent>,
    pub watchlist: Watchlist,
    /// The files that exist and run later, and that stay writable.
    pub only_watched: Vec<PathBuf>,
    pub costs: Costs,
    /// Why some of the defaults may be missing from `paths`. `protect` is then not enforced.
    pub gap: Option<Unexamined>,
}

impl Protection {
    pub(super) fn plan(builder: &Builder, git: &mut Git) -> Result<Self, GrantError> {
        let policy = builder.policy;
        let mut planner = Planner::new(builder, git)?;
        let of_git = Origin::new(Layer::BuiltIn, Source::Git);
        planner.protect_git(git, &of_git);
        planner.protect_policy_files();
        planner.protect_launcher();
        for pattern in &policy.protect {
            planner.protect_pattern(pattern)?;
        }
        for (input, origin) in &builder.inputs_to_keep {
            planner.protect_input(input, origin);
        }
        for pattern in &policy.tracked {
            planner.protect_tracked_pattern(pattern)?;
        }
        planner.watch_patterns(&policy.watch)?;
        for home in &policy.homes {
            planner.protect_home(home);
        }
        for pattern in &policy.hide {
            planner.hide_pattern(pattern)?;
        }
        planner.protect_other_worktrees(&git.files.linked_worktrees, &of_git);
        planner.check_required()?;
        planner.protection.costs = Costs {
            of_hiding: unvouched_hidden_file(git, &planner.protection),
            ..planner.find_costs(&git.unaccepted_trees)
        };
        planner.finish(std::mem::take(&mut git.unsearched))
    }

    /// For a launch that has mounts. What they hide in an agent's home changes with every unconfined
    /// run, and no command can write it.
    pub fn leave_hidden_unwatched(&mut self) {
        let hidden = self.paths.values().filter(|protected| protected.hidden);
        for (dir, name) in hidden.filter_map(|protected| split_last(&protected.target.path)) {
            for home in &mut self.watchlist.homes {
                if *home.dir == *dir {
                    home.except.push(name.into());
                }
            }
        }
    }

    /// Tells `review` whether the command can write a repository's real configuration.
    pub fn note_enforced(&mut self, enforced: &[ProtectedPath]) {
        let is_guarded = |git_dir: &PathBuf| {
            let config = git_dir.join("config");
            enforced.iter().any(|path| path.covers(&config))
        };
        self.watchlist.guards_git = self.watchlist.git_dirs.iter().all(is_guarded);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Protected> {
        self.paths.values()
    }

    pub fn reserved(&self) -> impl Iterator<Item = &Reserved> {
        self.reserved.iter()
    }

    pub fn keeps_as_input(&self, path: &Path) -> bool {
        self.inputs.iter().any(|input| within(path, input))
    }

    pub fn hides(&self, path: &Path) -> bool {
        upwards(path).any(|dir| {
            self.paths
                .get(dir)
                .is_some_and(|protected| protected.hidden)
        })
    }
}
