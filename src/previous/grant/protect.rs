//! Which paths inside the grant are read-only or hidden, and which are watched for `review`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::builder::Builder;
use super::git::Sensitive;
use super::{is_pattern, matching};
use crate::previous::error::{Result, refuse};
use crate::previous::fs::{self, Resolved, within};
use crate::previous::policy::{Layer, Origin, Pattern, Source};
use crate::previous::text::{Os, show};

pub struct Protected {
    /// A symlink on the way to a protected path is protected too, as a link.
    pub target: Resolved,
    pub hidden: bool,
    pub origin: Origin,
}

impl Protected {
    /// A default is dropped, and said to be, where it cannot be enforced. Anything else is refused.
    pub fn is_default(&self) -> bool {
        self.origin.is_default()
    }
}

#[derive(Default)]
pub struct Protection {
    /// Those that exist now.
    pub paths: BTreeMap<PathBuf, Protected>,
    /// Writable paths that would run later, whether they exist or not.
    pub watched: BTreeSet<Os>,
    /// Default patterns, each with the writable directory it starts in. New matches are watched too.
    pub patterns: BTreeSet<(PathBuf, PathBuf)>,
    /// The writable directories that the user chose.
    pub roots: Vec<PathBuf>,
    /// Policy files that a command could write.
    pub policies: Vec<Os>,
}

impl Protection {
    pub(super) fn new(grant: &Builder, git: Sensitive) -> Result<Self> {
        let mut all = Self {
            roots: grant.roots.clone(),
            ..Self::default()
        };
        let policy = grant.policy;
        let mut lifted = Vec::new();
        for pattern in &policy.unprotect {
            for path in places(grant, pattern)? {
                // What the command may change, it can make a link to what it may not.
                let direct = |path: &Path| {
                    fs::resolve(path)
                        .ok()
                        .filter(|found| grant.planted(found).is_none())
                };
                let by_name = || Some(direct(path.parent()?)?.path.join(path.file_name()?));
                lifted.extend(direct(&path).map(|found| found.path));
                lifted.push(by_name().unwrap_or_else(|| path.components().collect()));
            }
        }

        let from_git = Origin::new(Layer::BuiltIn, Source::Git);
        git.pointers
            .iter()
            .for_each(|path| drop(all.add(grant, path, false, &from_git, &lifted)));
        // A hook is often a link to a script in the work tree.
        let linked: Vec<_> = git
            .run
            .iter()
            .flat_map(|dir| fs::links_in(dir, usize::MAX))
            .collect();
        for path in git.run.iter().chain(&linked) {
            let places = all.add(grant, path, false, &from_git, &lifted);
            all.watched.extend(places);
        }
        let own = Origin::new(Layer::BuiltIn, Source::Launcher);
        for path in &policy.files {
            all.add(grant, path, false, &own, &lifted);
            let places = fs::existing(path)
                .into_iter()
                .flat_map(|found| found.links.into_iter().chain([found.path]));
            all.policies.extend(
                places
                    .filter(|path| grant.rules.is_tainted(path))
                    .map(|path| Os(path.into())),
            );
        }
        // The next launcher must be this one, and with home open, ~/bin must stay the user's.
        let home_is_open = grant
            .caller
            .home
            .as_ref()
            .is_some_and(|home| grant.rules.at(home).next().is_some());
        let on_path = super::program::search_path()
            .into_iter()
            .filter(|dir| home_is_open && dir.is_absolute());
        for path in on_path.chain(std::env::current_exe()) {
            let places = all.add(grant, &path, false, &own, &lifted);
            all.watched.extend(places);
        }
        all.watched.extend(all.policies.iter().cloned());
        for (patterns, hidden) in [(&policy.protect, false), (&policy.hide, true)] {
            for pattern in patterns {
                let (places, origin) = (places(grant, pattern)?, &pattern.origin);
                let literal = origin.layer == Layer::Flag && !is_pattern(&pattern.pattern);
                if literal && !places.iter().any(|path| path.symlink_metadata().is_ok()) {
                    let path = show(&pattern.pattern);
                    refuse!(
                        "{} {path}: it does not exist, so it cannot be protected; create it first",
                        origin
                    );
                }
                if !hidden && origin.is_default() && is_pattern(&pattern.pattern) {
                    all.patterns.extend(starts(grant, &pattern.pattern));
                }
                for path in places {
                    let lifted = if origin.is_default() {
                        &lifted[..]
                    } else {
                        &[]
                    };
                    let places = all.add(grant, &path, hidden, origin, lifted);
                    if !hidden && (origin.is_default() || !path.exists()) {
                        all.watched.extend(places);
                    }
                }
            }
        }
        Ok(all)
    }

    pub fn hides(&self, path: &Path) -> bool {
        fs::upwards(path).any(|dir| {
            self.paths
                .get(dir)
                .is_some_and(|protected| protected.hidden)
        })
    }

    /// Protects `path` and the links that lead to it, and returns those of them that are writable.
    fn add(
        &mut self,
        grant: &Builder,
        path: &Path,
        hidden: bool,
        origin: &Origin,
        lifted: &[PathBuf],
    ) -> Vec<Os> {
        // A loop, or a directory that the command has closed, still holds something to watch.
        let mut found = grant
            .finder
            .resolve(path)
            .unwrap_or_else(|_| Resolved::planned(path));
        let links = std::mem::take(&mut found.links)
            .into_iter()
            .filter_map(|path| {
                let meta = path.symlink_metadata().ok()?;
                Some((Resolved::seen(path, &meta), false))
            });
        let is_lifted = |path: &Path| lifted.iter().any(|dir| within(path, dir));
        let (by_name, mut writable) = (is_lifted(path), Vec::new());
        for (target, hidden) in links.chain([(found, hidden)]) {
            let path = target.path.clone();
            let holds = |wanted: &dyn Fn(&super::Rule) -> bool| {
                !origin.is_default()
                    && grant
                        .rules
                        .iter()
                        .any(|rule| wanted(rule) && within(&rule.target.path, &path))
            };
            let exposed = match hidden {
                true => grant.rules.can_read(&path) || holds(&|_| true),
                false => {
                    grant.rules.can_write(&path)
                        || holds(&|rule| rule.access == super::Access::Write)
                }
            };
            if !exposed {
                continue;
            }
            let stronger = |old: &Protected| old.hidden || (!hidden && !old.is_default());
            let skip = by_name || is_lifted(&path) || self.paths.get(&path).is_some_and(stronger);
            if target.inode.is_some() && !skip {
                self.paths.insert(
                    path.clone(),
                    Protected {
                        target,
                        hidden,
                        origin: origin.clone(),
                    },
                );
            }
            writable.push(Os(path.into()));
        }
        writable
    }
}

/// The writable directories where a pattern's first wildcard applies, each with the rest of it.
fn starts(grant: &Builder, pattern: &Path) -> Vec<(PathBuf, PathBuf)> {
    let plain: PathBuf = pattern
        .iter()
        .take_while(|part| !is_pattern(part.as_ref()))
        .collect();
    let rest: PathBuf = pattern.iter().skip(plain.iter().count()).collect();
    let dirs = if plain.is_absolute() {
        vec![plain]
    } else {
        grant.roots.iter().map(|root| root.join(&plain)).collect()
    };
    let dirs = dirs.iter().flat_map(|dir| fs::resolve(dir));
    dirs.filter(|dir| grant.rules.can_write(&dir.path))
        .map(|dir| (dir.path, rest.clone()))
        .collect()
}

/// Where a pattern applies.
pub(super) fn places(
    grant: &Builder,
    Pattern {
        pattern,
        base,
        origin,
    }: &Pattern,
) -> Result<Vec<PathBuf>> {
    if pattern.iter().any(|part| part == "**") {
        refuse!(
            "{}: `**` would walk the whole workspace; write each depth, as in `*/.env`",
            origin
        );
    }
    if pattern.is_absolute() {
        return Ok(matching("/".as_ref(), pattern));
    }
    let mut dirs: Vec<&Path> = grant
        .roots
        .iter()
        .chain(base)
        .map(PathBuf::as_path)
        .collect();
    dirs.extend(
        grant
            .read_roots
            .iter()
            .filter(|_| !origin.is_default())
            .map(PathBuf::as_path),
    );
    // `./x` and `../x` mean one place.
    if pattern.starts_with("..") || pattern.starts_with(".") {
        dirs = base.iter().map(PathBuf::as_path).collect();
    }
    Ok(dirs
        .into_iter()
        .flat_map(|dir| matching(dir, pattern))
        .collect())
}
