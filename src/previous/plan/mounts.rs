//! The mount layer as data. It only ever adds protection to what Landlock already enforces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::guarantee::{Guarantee, Guarantees};
use crate::previous::error::{Result, refuse};
use crate::previous::fs::{self, Resolved, within};
use crate::previous::grant::protect::{Protected, Protection};
use crate::previous::grant::{Access, Grant, Rules, matching};
use crate::previous::policy::Policy;
use crate::previous::sandbox::host::{Namespaces, is_mount_point};
use crate::previous::text::show;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// Bound onto itself, so that it cannot be renamed with something protected inside.
    Pin,
    ReadOnly,
    Hide,
    /// Replaced by the user's own copy.
    Reown,
}

/// Applied in the order of its fields, and within each, parents first.
pub struct Layout {
    /// Whether all else is read-only.
    pub read_only: bool,
    /// Replaced by an empty file system.
    pub private: Vec<PathBuf>,
    /// Places to make in those: granted paths, and the symlinks that lead to them.
    pub carried: Vec<Resolved>,
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Brought in from the host's tree, writable or not.
    pub binds: Vec<(Resolved, bool)>,
    pub covers: BTreeMap<PathBuf, (Resolved, Cover)>,
}

/// The shared directories that this launch replaces: those not themselves granted.
pub fn private_dirs(rules: &Rules) -> Vec<PathBuf> {
    let dirs = ["/tmp", "/dev/shm"]
        .into_iter()
        .filter_map(|dir| fs::existing(dir.as_ref()))
        .filter(Resolved::is_dir);
    dirs.map(|dir| dir.path)
        .filter(|dir| rules.at(dir).next().is_none())
        .collect()
}

impl Layout {
    pub fn new(
        private: Vec<PathBuf>,
        grant: &Grant,
        policy: &Policy,
        guarantees: &Guarantees,
        namespaces: &Namespaces,
    ) -> Self {
        let Grant {
            rules, protection, ..
        } = grant;
        let is_private = |path: &Path| private.iter().any(|dir| within(path, dir));
        let above = |access, path: &Path| {
            let dirs = path
                .ancestors()
                .skip(1)
                .take_while(|dir| access == Access::Write || is_private(dir));
            dirs.flat_map(|dir| rules.at(dir))
                .any(|rule| rule.access.includes(access))
        };
        let (mut carried, mut binds) = (Vec::new(), Vec::new());
        for rule in rules.iter() {
            let (path, writable) = (&rule.target.path, rule.access == Access::Write);
            let appears = is_private(path) && !above(Access::Read, path);
            if appears {
                carried.push(rule.target.clone());
            }
            let needed = rule.access != Access::List
                && (appears || (writable && !above(Access::Write, path)));
            if needed && !rules.at(path).any(|other| other.access < rule.access) {
                binds.push((rule.target.clone(), writable));
            }
        }
        let on_the_way: BTreeSet<_> = rules
            .links
            .iter()
            .filter(|link| is_private(link) && !above(Access::Read, link))
            .collect();
        let links = on_the_way
            .into_iter()
            .filter_map(|link| Some((link.clone(), link.read_link().ok()?)))
            .collect();

        let mut covers = BTreeMap::new();
        for (path, protected) in protection
            .paths
            .iter()
            .filter(|_| guarantees.holds(Guarantee::Protect))
        {
            let covered = |dir: &Path| {
                matches!(
                    (covers.get(dir), protected.hidden),
                    (Some((_, Cover::Hide)), _) | (Some((_, Cover::ReadOnly)), false)
                )
            };
            if !path.ancestors().any(covered) {
                for dir in movable_parents(path, rules) {
                    covers
                        .entry(dir.to_owned())
                        .or_insert_with(|| (Resolved::planned(dir), Cover::Pin));
                }
                let cover = if protected.hidden {
                    Cover::Hide
                } else {
                    Cover::ReadOnly
                };
                covers.insert(path.clone(), (protected.target.clone(), cover));
            }
        }
        if *namespaces == Namespaces::User && !nix::unistd::geteuid().is_root() {
            let files = policy
                .reown
                .iter()
                .flat_map(|pattern| matching("/".as_ref(), pattern))
                .filter_map(|path| fs::existing(&path));
            let readable = |file: &Resolved| {
                rules.can_read(&file.path)
                    && !protection.hides(&file.path)
                    && file.read(1 << 20).is_ok()
            };
            covers.extend(
                files
                    .filter(readable)
                    .map(|file| (file.path.clone(), (file, Cover::Reown))),
            );
        }
        Self {
            read_only: guarantees.holds(Guarantee::Metadata),
            private,
            carried,
            links,
            binds,
            covers,
        }
    }
}

/// The directories above `path` that the command could rename.
fn movable_parents<'a>(path: &'a Path, rules: &'a Rules) -> impl Iterator<Item = &'a Path> {
    path.ancestors()
        .skip(1)
        .take_while(|dir| dir.parent().is_some_and(|parent| rules.can_write(parent)))
}

/// Without mounts of our own, what the user asked to protect must have a container's or an outer
/// launch's mount on it already. Returns those paths.
pub fn already_mounted<'a>(
    protection: &'a Protection,
    rules: &Rules,
    why: &Namespaces,
) -> Result<Vec<&'a Protected>> {
    let asked: Vec<_> = protection
        .paths
        .values()
        .filter(|protected| !protected.is_default())
        .collect();
    for Protected {
        target,
        hidden,
        origin,
    } in &asked
    {
        let path = &target.path;
        let read_only = nix::sys::statvfs::statvfs(path)
            .is_ok_and(|fs| fs.flags().contains(nix::sys::statvfs::FsFlags::ST_RDONLY));
        let blank = || match target.is_dir() {
            true => fs::children(path).is_empty(),
            false => !target.is_file() || target.read(0).is_ok() || fs::open_now(path).is_err(),
        };
        let held = read_only && (!hidden || (is_mount_point(path) && blank()));
        let loose: Vec<_> = movable_parents(path, rules)
            .filter(|dir| !is_mount_point(dir))
            .collect();
        if !held || !loose.is_empty() {
            let shown = show(path);
            let pins: String = loose
                .iter()
                .rev()
                .map(|dir| format!("-v {0}:{0} ", show(dir)))
                .collect();
            let mount = match (hidden, target.is_dir()) {
                (false, _) => format!("-v {shown}:{shown}:ro"),
                (true, true) => format!("--tmpfs {shown}:ro"),
                (true, false) => format!("-v /dev/null:{shown}:ro"),
            };
            refuse!(
                "{}: `protect` cannot be enforced for {shown} without a mount namespace ({why}); in a \
                 container, mount it with `{pins}{mount}`, or add --without protect",
                origin,
            );
        }
    }
    Ok(asked)
}
