//! Where the mounts put substitutes.
//!
//! The kernel drops a mount on a file when the file is saved anew by renaming. So the mount goes on
//! a directory above it, which is covered with a read-only likeness of itself that holds the
//! substitute. Whatever is granted in that directory is then mounted back in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::places::Places;
use crate::base::paths::{upwards, within};
use crate::grant::{Grant, Substitute};
use crate::host::Kernel;
use crate::model::Access;

/// A directory that is covered. One cover serves all the substitutes beneath it.
#[derive(Default)]
pub struct Cover {
    /// The covered directory, and those beneath it that lead to a substitute. Parents come first.
    pub dirs: BTreeSet<PathBuf>,
    /// Those of `dirs` that the command may list.
    pub listed: Vec<PathBuf>,
    /// Each substitute's contents.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// The entries of `dirs` that must be the real ones, since the command uses something in them.
    pub carried: BTreeSet<PathBuf>,
}

/// Drops the substitutes that this launch does not need, or has no way to put in place.
pub(super) fn keep_usable(grant: &mut Grant, kernel: &Kernel, places: &Places) {
    let wanted = std::mem::take(&mut grant.substitutes);
    if !kernel.namespaces.are_usable() {
        return;
    }
    let mut by_path = BTreeMap::new();
    for substitute in wanted {
        let path = &substitute.path;
        let can_cover = |dir: &Path| {
            dir != Path::new("/") && !places.replaced_dirs.iter().any(|each| each == dir)
        };
        if path.parent().is_some_and(can_cover)
            && !grant.rules.can_read(path)
            && !grant.protection.hides(path)
        {
            by_path.insert(path.clone(), substitute);
        }
    }
    grant.substitutes = by_path.into_values().collect();
}

/// The cover of each directory that needs one.
pub(super) fn covers(grant: &Grant) -> BTreeMap<PathBuf, Cover> {
    let substitutes = grant.substitutes.iter();
    let parents: BTreeSet<_> = substitutes.filter_map(|each| each.path.parent()).collect();
    let mut covers = BTreeMap::<PathBuf, Cover>::new();
    for substitute in &grant.substitutes {
        let above = upwards(&substitute.path).filter(|dir| parents.contains(dir));
        if let Some(top) = above.last() {
            let cover = covers.entry(top.to_owned()).or_default();
            cover.add(substitute, top);
        }
    }
    for (top, cover) in &mut covers {
        cover.carry_what_is_used(grant, top);
    }
    covers
}

impl Cover {
    fn add(&mut self, substitute: &Substitute, top: &Path) {
        let path = &substitute.path;
        let way = upwards(path).skip(1).take_while(|dir| within(dir, top));
        self.dirs.extend(way.map(Path::to_owned));
        self.files.insert(path.clone(), substitute.contents.clone());
    }

    fn carry_what_is_used(&mut self, grant: &Grant, top: &Path) {
        for rule in grant.rules.iter() {
            if rule.access() == Access::List && self.dirs.contains(rule.path()) {
                self.listed.push(rule.path().to_owned());
            }
            self.carry(rule.path(), top);
        }
        for dir in grant.rules.links().iter().filter_map(|link| link.parent()) {
            self.carry(dir, top);
        }
        for protected in grant.protection.iter() {
            self.carry(&protected.target.path, top);
        }
    }

    /// Carries the entry that is `path` or holds it.
    fn carry(&mut self, path: &Path, top: &Path) {
        if !within(path, top) || self.files.contains_key(path) {
            return;
        }
        let off_the_way = upwards(path).take_while(|part| !self.dirs.contains(*part));
        if let Some(entry) = off_the_way.last() {
            self.carried.insert(entry.to_owned());
        }
    }
}
