//! A launch's part in review: recording what it makes writable, and reminding the user of changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use super::baseline::Baseline;
use super::compare::{Change, Glance};
use super::follow::follow_inert;
use super::lock::Lock;
use super::meaning::{Context, Meaning, Texts, is_git_config};
use super::projects::{self, ProjectPolicy};
use super::recent::RecentAreas;
use super::record::{Areas, Record};
use super::recording::{add_to_record, areas_of, is_recorded, record_home};
use super::watchers::{WatchedPattern, WatchedSet};
use super::{RecordError, compare, glance};
use crate::base::os_text::OsText;
use crate::host::Caller;
use crate::state::Store;
use crate::state::git_views::note_added_remotes;

/// What one launch makes writable, and what must be watched there.
#[derive(Default)]
pub struct Watchlist {
    /// The writable directories that the user chose.
    pub roots: Vec<PathBuf>,
    /// Writable paths that would run later, whether or not they exist.
    pub paths: BTreeSet<OsText>,
    pub patterns: BTreeSet<WatchedPattern>,
    /// Those of `paths` that are policy files of this launch.
    pub policies: Vec<OsText>,
    pub sets: Vec<WatchedSet>,
    /// What is watched in each writable home of an agent.
    pub homes: Vec<WatchedSet>,
    /// Directories that were too large to search for repositories.
    pub unsearched: BTreeSet<OsText>,
    /// The writable git directories that have a history of their own.
    pub git_dirs: Vec<PathBuf>,
    /// The repository that is granted for each linked worktree or submodule.
    pub repositories_behind: BTreeMap<PathBuf, PathBuf>,
    /// The record of each linked worktree that the command cannot write, with that worktree.
    pub other_worktrees: BTreeMap<PathBuf, PathBuf>,
    /// The command cannot write git's real configuration.
    pub guards_git: bool,
    /// What the user has asked to hide.
    pub hidden: Vec<PathBuf>,
}

/// A line that says which watched files have changed since the baseline.
#[derive(Debug)]
pub struct Reminder {
    first: OsText,
    /// The keys in that file through which it can run code.
    keys: Option<String>,
    others: usize,
}

impl fmt::Display for Reminder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "files that run later have changed: {}", self.first)?;
        if let Some(keys) = &self.keys {
            write!(f, " ({keys})")?;
        }
        if self.others > 0 {
            write!(f, " and {} more", self.others)?;
        }
        write!(f, "; see `inbounds review`")
    }
}

/// Records `watchlist` and the project policies, before the command starts.
///
/// `record` is the workspace's record as the launch read it. It is read again only if it must
/// change.
pub fn at_launch(
    store: &Store,
    caller: &Caller,
    record: &Record,
    watchlist: &Watchlist,
    projects: &[ProjectPolicy],
) -> Result<Option<Reminder>, RecordError> {
    let Some(dir) = store.dir() else {
        return Ok(None);
    };
    for project in projects {
        projects::remember(store, project)?;
    }
    for home in &watchlist.homes {
        record_home(store, home)?;
    }

    let recent = RecentAreas::load(&dir, record);
    let look = match look_if_recorded(record, watchlist, &recent) {
        Some(look) => look,
        None => {
            let lock = Lock::take(&dir)?;
            let record = add_to_record(store, watchlist, &lock)?;
            let own = areas_of(&record, watchlist);
            let baseline = record.baseline(&own)?;
            look_for_changes(&record, watchlist, &recent, own, baseline)?
        }
    };

    let Look { own, glance } = look;
    let mut changed = glance.uncompared;
    let mut keys = BTreeMap::new();
    for change in glance.changes {
        let meaning = Meaning::of(
            &change,
            Context {
                store,
                caller,
                record,
            },
        );
        if !meaning.is_inert || watchlist.policies.contains(&change.path) {
            keys.extend(meaning.key_list().map(|list| (change.path.clone(), list)));
            changed.insert(change.path);
        } else if is_git_config(&change.path) {
            follow_git_config(store, record, &change)?;
        }
    }
    if let Some(policy) = watchlist
        .policies
        .iter()
        .find(|path| changed.contains(*path))
    {
        return Err(RecordError::PolicyChanged(policy.clone()));
    }
    recent.update(&own, &changed);
    Ok(changed.pop_first().map(|first| Reminder {
        keys: keys.remove(&first),
        first,
        others: changed.len(),
    }))
}

/// A new remote is inert, and a later change to its URL is not. So the baseline moves on.
fn follow_git_config(store: &Store, record: &Record, change: &Change) -> Result<(), RecordError> {
    let versions = Texts::of(change).and_then(|texts| texts.as_git_configs());
    if let Some((before, after)) = versions.filter(|_| !record.landmarks.was_git_guarded()) {
        note_added_remotes(store, &change.path, &before, &after).map_err(|cause| {
            let dir = store.dir().unwrap_or_default();
            RecordError::Write {
                dir: OsText::from(&dir),
                cause,
            }
        })?;
    }
    follow_inert(store, change)
}

/// What a launch has seen.
struct Look {
    /// The areas that hold what the launch watches.
    own: Areas,
    glance: Glance,
}

/// The usual case, without the record's lock: an earlier launch has recorded all of `watchlist`.
///
/// Another process may have removed the baseline file since `record` was read. So any
/// failure here only means that the record is read again under the lock, where it is an error.
fn look_if_recorded(record: &Record, watchlist: &Watchlist, recent: &RecentAreas) -> Option<Look> {
    let own = areas_of(record, watchlist);
    let baseline = record.baseline(&own).ok()?;
    if !is_recorded(record, &baseline, watchlist) {
        return None;
    }
    look_for_changes(record, watchlist, recent, own, baseline).ok()
}

/// Compares the launch's `own` areas, whose baseline is given, and the recent ones.
fn look_for_changes(
    record: &Record,
    watchlist: &Watchlist,
    recent: &RecentAreas,
    own: Areas,
    mut baseline: Baseline,
) -> Result<Look, RecordError> {
    let mut unexamined = Vec::new();
    let mut paths = baseline.paths(&mut unexamined);
    for root in &watchlist.roots {
        paths.extend(glance::new_repositories(record, root));
    }

    // What the glance has found may belong to another area, as in a repository that was once added.
    let found = paths.difference(&baseline.watched);
    let mut others = Areas::new();
    for path in found.chain(recent.iter()) {
        let above = record.areas_above(path);
        others.extend(above.filter(|area| !own.contains(*area)).cloned());
    }
    let of_others = record.baseline(&others)?;
    paths.extend(of_others.paths(&mut unexamined));
    baseline.absorb(of_others);

    let mut glance = compare::at_a_glance(&baseline, paths);
    glance
        .uncompared
        .extend(unexamined.into_iter().map(|each| each.path));
    Ok(Look { own, glance })
}
