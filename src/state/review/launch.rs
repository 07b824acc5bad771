//! A launch's part in review: recording what it makes writable, and reminding the user of changes.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use super::baseline::{Baseline, WatchedPattern};
use super::lock::Lock;
use super::recent::RecentAreas;
use super::record::{Areas, Record};
use super::{RecordError, search, version_1};
use crate::base::os_text::OsText;
use crate::state::Store;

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
}

/// A project policy as a launch read it.
#[derive(Clone)]
pub struct ProjectPolicy {
    pub dir: PathBuf,
    pub text: String,
}

/// A line that says which watched files have changed since the baseline.
#[derive(Debug)]
pub struct Reminder {
    first: OsText,
    others: usize,
}

impl fmt::Display for Reminder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "files that run later have changed: {}", self.first)?;
        if self.others > 0 {
            write!(f, " and {} more", self.others)?;
        }
        write!(f, "; see `inbounds review`")
    }
}

/// Records `watchlist` and the project policies that the command can rewrite, before it starts.
///
/// `record` is the workspace's record as the launch read it. It is read again only if it must
/// change.
pub fn at_launch(
    store: &Store,
    record: &Record,
    watchlist: &Watchlist,
    rewritable: &[ProjectPolicy],
) -> Result<Option<Reminder>, RecordError> {
    let Some(dir) = store.dir() else {
        return Ok(None);
    };
    for project in rewritable {
        remember(store, project)?;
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

    let Look { own, mut changed } = look;
    if let Some(policy) = watchlist
        .policies
        .iter()
        .find(|path| changed.contains(*path))
    {
        return Err(RecordError::PolicyChanged(policy.clone()));
    }
    recent.update(&own, &changed);
    Ok(changed.pop_first().map(|first| Reminder {
        first,
        others: changed.len(),
    }))
}

/// What a launch has seen.
struct Look {
    /// The areas that hold what the launch watches.
    own: Areas,
    changed: BTreeSet<OsText>,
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

fn is_recorded(record: &Record, baseline: &Baseline, watchlist: &Watchlist) -> bool {
    record.unconverted.is_none()
        && watchlist.paths.is_subset(&baseline.watched)
        && watchlist.patterns.is_subset(&baseline.patterns)
        && watchlist.roots.iter().all(|root| record.is_root(root))
}

/// The areas whose baselines say anything about `watchlist`.
fn areas_of(record: &Record, watchlist: &Watchlist) -> Areas {
    let mut areas = BTreeSet::new();
    for root in &watchlist.roots {
        areas.extend(record.areas_above(root));
    }
    for pattern in &watchlist.patterns {
        areas.extend(record.areas_above(&pattern.dir));
    }
    for path in &watchlist.paths {
        areas.extend(record.areas_above(path));
        areas.extend(record.areas_beneath(path));
    }
    areas.into_iter().cloned().collect()
}

fn add_to_record(store: &Store, watchlist: &Watchlist, lock: &Lock) -> Result<Record, RecordError> {
    let mut record = Record::load(store)?;
    let areas = areas_of(&record, watchlist);
    let mut baseline = baseline_to_save(&record, &areas)?;
    if is_recorded(&record, &baseline, watchlist) {
        return Ok(record);
    }

    let known = baseline.paths();
    for path in &watchlist.paths {
        // Something new in a directory that was writable already may be a command's work.
        let may_be_planted = record.is_unreviewed(path) || known.contains(path);
        if may_be_planted && !watchlist.policies.contains(path) {
            baseline.watch_as_absent(path);
        } else {
            baseline.watch_as_it_is(path);
        }
    }
    baseline.patterns.extend(watchlist.patterns.iter().cloned());
    for root in &watchlist.roots {
        store.note_writable(root)?;
        record.add_root(root, lock.now);
    }
    record.save(&areas, &baseline, lock)?;
    Ok(record)
}

fn baseline_to_save(record: &Record, areas: &Areas) -> Result<Baseline, RecordError> {
    let mut baseline = record.baseline(areas)?;
    if record.unconverted.is_some() {
        version_1::date_large_dirs(&mut baseline);
    }
    Ok(baseline)
}

/// Compares the launch's `own` areas, whose baseline is given, and the recent ones.
fn look_for_changes(
    record: &Record,
    watchlist: &Watchlist,
    recent: &RecentAreas,
    own: Areas,
    mut baseline: Baseline,
) -> Result<Look, RecordError> {
    let mut paths = baseline.paths();
    for root in &watchlist.roots {
        search::glance(record, root, &mut paths);
    }

    // What the glance has found may belong to another area, as in a repository that was once added.
    let found = paths.difference(&baseline.watched);
    let mut others = Areas::new();
    for path in found.chain(recent.iter()) {
        let above = record.areas_above(path);
        others.extend(above.filter(|area| !own.contains(*area)).cloned());
    }
    let of_others = record.baseline(&others)?;
    paths.extend(of_others.paths());
    baseline.absorb(of_others);

    let changed = baseline.changed_at_a_glance(paths);
    Ok(Look { own, changed })
}

/// Keeps a project's policy in that project's own record, where a launch from any of its
/// directories finds it.
fn remember(store: &Store, project: &ProjectPolicy) -> Result<(), RecordError> {
    let store = store.of_workspace(&project.dir);
    let Some(dir) = store.dir() else {
        return Ok(());
    };
    if Record::load(&store)?.project.contains(&project.text) {
        return Ok(());
    }
    store.set_up(Some(&project.dir), [])?;
    let lock = Lock::take(&dir)?;
    let mut record = Record::load(&store)?;
    record.project.insert(project.text.clone());
    let no_areas = Areas::new();
    let baseline = baseline_to_save(&record, &no_areas)?;
    record.save(&no_areas, &baseline, &lock)
}
