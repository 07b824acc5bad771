//! What cannot be prevented is noticed: a baseline of the files that would run outside later.

#![forbid(unsafe_code)]

mod snapshot;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Result, refuse};
use crate::fs::{open_exact, upwards, within};
use crate::grant::matching;
use crate::plan::Plan;
use crate::text::{Os, show};
pub use snapshot::{Content, Snapshot};

pub const RECORD: &str = "review.json";
/// How many directory entries a launch looks at for new repositories. `review` looks at all.
const GLANCE: usize = 128;

/// Seconds and nanoseconds, on the file system's clock.
type Time = (i64, i64);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    version: u32,
    /// Each writable directory, and since when it has been watched.
    roots: BTreeMap<Os, Time>,
    watched: BTreeSet<Os>,
    /// Directories, and the patterns whose matches in them are watched.
    #[serde(default)]
    patterns: BTreeSet<(Os, Os)>,
    /// What was at and beneath the watched paths.
    files: BTreeMap<Os, Snapshot>,
}

pub struct Change {
    pub path: Os,
    pub before: Option<Snapshot>,
    pub after: Option<Snapshot>,
}

/// Adds what this launch makes writable to the baseline. Returns a line about earlier changes.
pub fn at_launch(plan: &Plan) -> Result<Option<String>> {
    let protection = &plan.grant.protection;
    // The outer launch keeps the record, where the command cannot reach it.
    let Some(dir) = plan.store.dir().filter(|_| !plan.nested) else { return Ok(None) };
    let mut record = Cow::Borrowed(&plan.grant.history);
    let patterns: BTreeSet<_> = protection.patterns.iter().map(|(dir, rest)| (dir.into(), rest.into())).collect();
    let known = |record: &Record| {
        protection.watched.iter().all(|path| record.watched.contains(path))
            && patterns.is_subset(&record.patterns)
            && protection.roots.iter().all(|root| record.roots.contains_key(&root.into()))
    };
    if !known(&record) {
        let lock = Lock::take(&dir)?;
        record = Cow::Owned(Record::load(&dir)?.unwrap_or_default());
        if !known(&record) {
            let record = record.to_mut();
            let matched = record.known_paths();
            for path in &protection.watched {
                // Something new in a directory that was already writable may be the command's work.
                let trusted = protection.policies.contains(path) || !(record.is_fresh(path) || matched.contains(path));
                record.watch(path, trusted);
            }
            protection.roots.iter().for_each(|root| _ = record.roots.entry(root.into()).or_insert(lock.now));
            record.patterns.extend(patterns);
            record.save(&lock)?;
        }
    }
    // Earlier launches may have had other directories, or another agent.
    let mut watched = record.known_paths();
    protection.roots.iter().for_each(|root| record.search(root, &[".git".as_ref()], &mut Some(GLANCE), &mut watched));
    let changes = record.changes(&watched);
    let rewritten = |change: &&Change| protection.policies.contains(&change.path);
    if let Some(change) = changes.iter().find(rewritten) {
        refuse!(
            "policy {} has changed, and a command could have written it; check `inbounds review` and accept, or move it out of the workspace",
            show(&*change.path),
        );
    }
    Ok(changes.first().map(|first| {
        let more = if changes.len() > 1 { format!(" and {} more", changes.len() - 1) } else { String::new() };
        format!("files that run later have changed: {}{more}; see `inbounds review`", show(&*first.path))
    }))
}

/// Held while the record is rewritten. The kernel releases it if its holder is killed.
pub struct Lock {
    _file: File,
    dir: PathBuf,
    now: Time,
}

impl Lock {
    pub fn take(dir: &Path) -> Result<Self> {
        let take = || {
            let mut file = File::create(dir.join("lock"))?;
            file.lock()?;
            // Change times are compared with one of their own kind. Asking for this file's first
            // makes a recent kernel give it a precise one.
            file.metadata().and_then(|_| file.write_all(b"\n"))?;
            let meta = file.metadata()?;
            io::Result::Ok(Self { _file: file, dir: dir.to_owned(), now: (meta.ctime(), meta.ctime_nsec()) })
        };
        take().context(|| format!("cannot lock {}", show(dir)))
    }
}

impl Record {
    pub fn load(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(RECORD);
        let describe =
            || format!("cannot read the review record {} (`inbounds review --accept` starts anew)", show(&path));
        let record: Self = match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => serde_json::from_slice(&bytes.context(describe)?).context(describe)?,
        };
        if record.version != 1 {
            refuse!("{}: it is from a later release", describe());
        }
        Ok(Some(record))
    }

    /// The old record stays whole until the new one is.
    pub fn save(&mut self, lock: &Lock) -> Result<()> {
        self.version = 1;
        let draft = lock.dir.join("review.new");
        let save = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(self)?)?;
            file.sync_data()?;
            std::fs::rename(&draft, lock.dir.join(RECORD))
        };
        save().context(|| format!("cannot write the review record in {}", show(&lock.dir)))
    }

    fn watch(&mut self, path: &Path, as_it_is: bool) {
        let covered = path.ancestors().any(|dir| self.watched.contains(&dir.into()));
        if self.watched.insert(path.into()) && as_it_is && !covered {
            let mut found = BTreeMap::new();
            snapshot::take(path, &mut found);
            found.retain(|file, _| {
                file.ancestors().take_while(|dir| *dir != path).all(|dir| !self.watched.contains(&dir.into()))
            });
            self.files.append(&mut found);
        }
    }

    /// Whether `path` has changed since a launch first made it writable.
    pub fn is_fresh(&self, path: &Path) -> bool {
        let since = path.ancestors().filter_map(|dir| self.roots.get(&dir.into())).min();
        since.is_some_and(|since| path.symlink_metadata().is_ok_and(|meta| (meta.ctime(), meta.ctime_nsec()) > *since))
    }

    /// What earlier launches in this workspace could write.
    pub fn once_writable(&self) -> impl Iterator<Item = &Os> {
        self.roots.keys().chain(self.patterns.iter().map(|(dir, _)| dir)).chain(&self.watched)
    }

    /// Whether the baseline has a repository at `dir`.
    pub fn has_repository(&self, dir: &Path) -> bool {
        [".git", ".git/config"].iter().any(|name| self.files.contains_key(&Os::from(&dir.join(name))))
    }

    /// The watched paths, and what the watched patterns match now.
    fn known_paths(&self) -> BTreeSet<Os> {
        let direct = |path: &PathBuf| path.parent().is_some_and(|dir| open_exact(dir).is_ok());
        let matches = self.patterns.iter().flat_map(|(dir, pattern)| matching(dir, pattern)).filter(direct);
        self.watched.iter().cloned().chain(matches.map(|path| Os::from(&path))).collect()
    }

    /// Everything watched, and whatever fits `patterns` at any depth and is newer than the baseline.
    pub fn everything(&self, patterns: &[&Path]) -> BTreeSet<Os> {
        let mut paths = self.known_paths();
        self.roots.keys().for_each(|root| self.search(root, patterns, &mut None, &mut paths));
        paths
    }

    /// With a `budget`, enters only directories that have changed, and stops when it is spent.
    fn search(&self, root: &Path, patterns: &[&Path], budget: &mut Option<usize>, found: &mut BTreeSet<Os>) {
        let mut pending = vec![root.to_owned()];
        while let Some(dir) = pending.pop() {
            if budget.is_some() && !self.is_fresh(&dir) {
                continue;
            }
            let entries = std::fs::read_dir(&dir);
            // Git can still use a repository in a directory that cannot be listed.
            found.extend((entries.is_err() && self.is_fresh(&dir)).then(|| Os::from(&dir)));
            for entry in entries.into_iter().flatten().flatten().take(budget.unwrap_or(usize::MAX)) {
                *budget = budget.map(|left| left - 1);
                let (name, mut candidates) = (entry.file_name(), Vec::new());
                if name == ".git" {
                    candidates = snapshot::git_files(&entry.path());
                } else {
                    candidates.extend(
                        patterns.iter().filter(|pattern| pattern.starts_with(&name)).map(|pattern| dir.join(pattern)),
                    );
                    pending.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| entry.path()));
                }
                for candidate in candidates {
                    let mut now = BTreeMap::new();
                    if !found.contains(&Os::from(&candidate)) {
                        snapshot::take(&candidate, &mut now);
                    }
                    found.extend(now.keys().filter(|path| self.is_fresh(path)).cloned());
                }
            }
        }
    }

    pub fn changes(&self, watched: &BTreeSet<Os>) -> Vec<Change> {
        let mut now = BTreeMap::new();
        watched.iter().for_each(|path| snapshot::take(path, &mut now));
        let is_watched = |path: &&Os| upwards(path).any(|dir| watched.contains(&dir.into()));
        let paths: BTreeSet<_> = self.files.keys().filter(is_watched).chain(now.keys()).collect();
        let change = |path: &Os| Change {
            path: path.clone(),
            before: self.files.get(path).cloned(),
            after: now.get(path).cloned(),
        };
        paths.into_iter().filter(|path| self.files.get(path) != now.get(path)).map(change).collect()
    }

    /// Takes `watched` as it is now for the baseline.
    pub fn accept(&mut self, watched: &BTreeSet<Os>, lock: &Lock) -> Result<()> {
        let old = std::mem::take(self);
        let (kept, gone): (Vec<_>, Vec<_>) = old.roots.into_keys().partition(|root| root.exists());
        self.patterns = old.patterns;
        self.roots = kept.into_iter().map(|root| (root, lock.now)).collect();
        watched
            .iter()
            .filter(|path| !gone.iter().any(|root| within(path, root)))
            .for_each(|path| self.watch(path, true));
        self.save(lock)
    }
}
