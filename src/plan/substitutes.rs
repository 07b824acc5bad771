//! Where the mounts put substitutes.
//!
//! The kernel drops a mount on a file when the file is saved anew by renaming. So the mount goes on
//! a directory above it, which is covered with a read-only likeness of itself that holds the
//! substitute. Whatever is granted in that directory is then mounted back in.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::places::Places;
use crate::base::paths::{upwards, within};
use crate::base::resolve::Resolved;
use crate::grant::{Grant, Rule, Substitute};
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

/// Drops the substitutes and redirects that this launch does not need, or cannot put in place.
pub(super) fn keep_usable(grant: &mut Grant, kernel: &Kernel, places: &Places) {
    let substitutes = std::mem::take(&mut grant.substitutes);
    let redirects = std::mem::take(&mut grant.redirects);
    if !kernel.namespaces.are_usable() {
        return;
    }
    let mut by_path = BTreeMap::new();
    for substitute in substitutes {
        if is_usable(&substitute.path, grant, places) {
            by_path.insert(substitute.path.clone(), substitute);
        }
    }
    grant.substitutes = by_path.into_values().collect();
    for redirect in redirects {
        if can_redirect(&redirect.original, grant) {
            grant.redirects.push(redirect);
        }
    }
}

fn is_usable(path: &Path, grant: &Grant, places: &Places) -> bool {
    let mut replaced = places.replaced_dirs.iter();
    if grant.protection.hides(path) || replaced.any(|dir| path.parent() == Some(dir)) {
        return false;
    }
    // Every launch reads /etc. Elsewhere, whoever has granted the original wants it to be read.
    if within(path, Path::new("/etc")) {
        !grant.rules.can_write(path)
    } else {
        !grant.rules.can_read(path)
    }
}

/// A redirect must not take the place of anything else that the plan names.
fn can_redirect(dir: &Resolved, grant: &Grant) -> bool {
    let granted = grant.rules.iter().map(Rule::path);
    let protected = grant.protection.iter().map(|each| &*each.target.path);
    let substituted = grant.substitutes.iter().map(|each| &*each.path);
    let mut named = granted.chain(protected).chain(substituted);
    dir.is_dir()
        && !grant.rules.can_write(&dir.path)
        && !grant.protection.hides(&dir.path)
        && !named.any(|path| within(path, &dir.path))
}

/// Whether a substitute is mounted on the file itself. The root cannot be covered, and /etc must
/// go on showing what changes in it.
pub(super) fn is_mounted_alone(substitute: &Substitute) -> bool {
    let path = &substitute.path;
    within(path, Path::new("/etc")) || path.parent() == Some(Path::new("/"))
}

/// The cover of each directory that needs one.
pub(super) fn covers(grant: &Grant) -> BTreeMap<PathBuf, Cover> {
    let mut substitutes = Vec::from_iter(&grant.substitutes);
    substitutes.retain(|each| !is_mounted_alone(each));
    let parents = substitutes.iter().filter_map(|each| each.path.parent());
    let parents = BTreeSet::from_iter(parents);
    let mut covers = BTreeMap::<PathBuf, Cover>::new();
    for substitute in substitutes {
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
        for redirect in &grant.redirects {
            self.carry(&redirect.original.path, top);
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
