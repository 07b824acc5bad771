//! Which paths inside the grant are read-only or hidden, and which are watched for `review`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::GrantError;
use super::builder::Builder;
use super::git::GitFiles;
use crate::base::files;
use crate::base::os_text::OsText;
use crate::base::paths::{upwards, within};
use crate::base::pattern::{has_wildcard, matching};
use crate::base::resolve::{Resolved, existing, resolve};
use crate::host::search_path;
use crate::model::{Access, Layer, Origin, Source};
use crate::policy::PathPattern;
use crate::state::Reliance;
use crate::state::review::{WatchedPattern, Watchlist};

/// A path that exists, and that a mount is to make read-only or to hide.
pub struct Protected {
    /// A symlink on the way to a protected path is protected too, as a link.
    pub target: Resolved,
    pub hidden: bool,
    /// Where a default cannot be enforced, it is dropped with a notice. Anything else is refused.
    pub origin: Origin,
}

#[derive(Default)]
pub struct Protection {
    /// A directory comes before what lies in it.
    paths: BTreeMap<PathBuf, Protected>,
    pub watchlist: Watchlist,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    ReadOnly,
    Hidden,
}

impl Protection {
    pub(super) fn plan(builder: &Builder, git_files: &GitFiles) -> Result<Self, GrantError> {
        let mut planner = Planner {
            builder,
            unprotected: unprotected_paths(builder)?,
            protection: Self::default(),
        };
        planner.protection.watchlist.roots = builder.roots.clone();
        planner.protect_git(git_files);
        planner.protect_policy_files();
        planner.protect_launcher();
        for pattern in &builder.policy.protect {
            planner.protect_pattern(pattern)?;
        }
        for pattern in &builder.policy.hide {
            planner.hide_pattern(pattern)?;
        }
        Ok(planner.protection)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Protected> {
        self.paths.values()
    }

    pub fn hides(&self, path: &Path) -> bool {
        upwards(path).any(|dir| {
            self.paths
                .get(dir)
                .is_some_and(|protected| protected.hidden)
        })
    }
}

struct Planner<'p, 'b> {
    builder: &'p Builder<'b>,
    /// Where `unprotect` lifts the defaults.
    unprotected: Vec<PathBuf>,
    protection: Protection,
}

impl Planner<'_, '_> {
    fn protect_git(&mut self, git_files: &GitFiles) {
        let origin = Origin::new(Layer::BuiltIn, Source::Git);
        for path in &git_files.pointers {
            self.add(path, Mode::ReadOnly, &origin);
        }
        for path in &git_files.run_later {
            self.protect_and_watch(path, &origin);
        }
        // A hook is often a link to a script in the work tree.
        for dir in &git_files.run_later {
            for link in files::links_in(dir, usize::MAX) {
                self.protect_and_watch(&link, &origin);
            }
        }
    }

    fn protect_policy_files(&mut self) {
        let origin = Origin::new(Layer::BuiltIn, Source::Launcher);
        for file in &self.builder.policy.files {
            self.add(file, Mode::ReadOnly, &origin);
            let Some(found) = existing(file) else {
                continue;
            };
            for step in found.links.iter().chain([&found.path]) {
                if let Some(exposed) = self.builder.trust.planted(step, Reliance::Believe) {
                    self.protection.watchlist.paths.insert(exposed.path.clone());
                    self.protection.watchlist.policies.push(exposed.path);
                }
            }
        }
    }

    /// The next launch must be made by this launcher. If the home directory is granted, the
    /// directories on PATH in it must stay the user's too.
    fn protect_launcher(&mut self) {
        let origin = Origin::new(Layer::BuiltIn, Source::Launcher);
        let caller = self.builder.caller;
        if let Some(home) = &caller.home
            && !self.builder.rules.on(home).is_empty()
        {
            for dir in search_path::dirs(caller).filter(|dir| dir.is_absolute()) {
                self.protect_and_watch(&dir, &origin);
            }
        }
        if let Some(launcher) = &caller.launcher {
            self.protect_and_watch(launcher, &origin);
        }
    }

    /// A default is always watched. What the user asks to protect is watched only while it does not
    /// exist, since a launch that cannot protect it is refused.
    fn protect_pattern(&mut self, pattern: &PathPattern) -> Result<(), GrantError> {
        let origin = &pattern.origin;
        if origin.is_default() && has_wildcard(&pattern.pattern) {
            self.watch_future_matches(&pattern.pattern);
        }
        for path in self.paths_to_protect(pattern)? {
            if origin.is_default() || !path.exists() {
                self.protect_and_watch(&path, origin);
            } else {
                self.add(&path, Mode::ReadOnly, origin);
            }
        }
        Ok(())
    }

    fn hide_pattern(&mut self, pattern: &PathPattern) -> Result<(), GrantError> {
        for path in self.paths_to_protect(pattern)? {
            self.add(&path, Mode::Hidden, &pattern.origin);
        }
        Ok(())
    }

    /// An option that names one path, and finds nothing there, is probably misspelt.
    fn paths_to_protect(&self, pattern: &PathPattern) -> Result<Vec<PathBuf>, GrantError> {
        let paths = self.builder.paths_of_pattern(pattern)?;
        let names_one_path = pattern.origin.layer == Layer::Flag && !has_wildcard(&pattern.pattern);
        if names_one_path && !paths.iter().any(|path| path.symlink_metadata().is_ok()) {
            return Err(GrantError::NothingToProtect {
                origin: pattern.origin.clone(),
                path: OsText::from(&pattern.pattern),
            });
        }
        Ok(paths)
    }

    /// Watches the writable directories in which the first wildcard of `pattern` applies.
    fn watch_future_matches(&mut self, pattern: &Path) {
        let plain: PathBuf = pattern
            .iter()
            .take_while(|part| !has_wildcard(part))
            .collect();
        let rest: PathBuf = pattern
            .iter()
            .skip_while(|part| !has_wildcard(part))
            .collect();
        let dirs = if plain.is_absolute() {
            vec![plain]
        } else {
            self.builder
                .roots
                .iter()
                .map(|root| root.join(&plain))
                .collect()
        };
        for dir in dirs {
            if let Ok(dir) = resolve(&dir)
                && self.builder.rules.can_write(&dir.path)
            {
                self.protection.watchlist.patterns.insert(WatchedPattern {
                    dir: OsText::from(&dir.path),
                    pattern: OsText::from(&rest),
                });
            }
        }
    }

    fn protect_and_watch(&mut self, path: &Path, origin: &Origin) {
        let writable = self.add(path, Mode::ReadOnly, origin);
        self.protection.watchlist.paths.extend(writable);
    }

    /// Protects `path` and the links that lead to it. It returns those of them that the grant
    /// exposes, whether or not they exist.
    fn add(&mut self, path: &Path, mode: Mode, origin: &Origin) -> Vec<OsText> {
        // A loop, or a directory that the command has closed, still holds something to watch.
        let mut found = self.builder.resolver.resolve_or_keep(path);
        let mut targets = Vec::new();
        for link in std::mem::take(&mut found.links) {
            if let Ok(meta) = link.symlink_metadata() {
                targets.push((Resolved::seen(link, &meta), Mode::ReadOnly));
            }
        }
        targets.push((found, mode));

        let mut exposed = Vec::new();
        for (target, mode) in targets {
            if !self.is_exposed(&target, mode, origin) {
                continue;
            }
            exposed.push(OsText::from(&target.path));
            let is_lifted = origin.is_default()
                && (self.is_unprotected(path) || self.is_unprotected(&target.path));
            if target.exists() && !is_lifted {
                self.insert(target, mode, origin);
            }
        }
        exposed
    }

    /// Whether the grant allows something at `target` that `mode` would take away.
    fn is_exposed(&self, target: &Resolved, mode: Mode, origin: &Origin) -> bool {
        let rules = &self.builder.rules;
        let is_granted = match mode {
            Mode::ReadOnly => rules.can_write(&target.path),
            Mode::Hidden => rules.can_read(&target.path),
        };
        if is_granted || origin.is_default() {
            return is_granted;
        }
        // The user may also name a directory that only holds something granted.
        rules.iter().any(|rule| {
            within(rule.path(), &target.path)
                && (mode == Mode::Hidden || rule.access() == Access::Write)
        })
    }

    fn is_unprotected(&self, path: &Path) -> bool {
        self.unprotected.iter().any(|dir| within(path, dir))
    }

    /// Hiding wins over making read-only, and the user's request wins over a default.
    fn insert(&mut self, target: Resolved, mode: Mode, origin: &Origin) {
        let hidden = mode == Mode::Hidden;
        if let Some(earlier) = self.protection.paths.get(&target.path)
            && (earlier.hidden || (!hidden && !earlier.origin.is_default()))
        {
            return;
        }
        let origin = origin.clone();
        let path = target.path.clone();
        self.protection.paths.insert(
            path,
            Protected {
                target,
                hidden,
                origin,
            },
        );
    }
}

/// The paths that `unprotect` names. The command may change those, and so may make one a link to
/// something else that is protected. Such a link lifts nothing but itself.
fn unprotected_paths(builder: &Builder) -> Result<Vec<PathBuf>, GrantError> {
    let mut paths = Vec::new();
    for pattern in &builder.policy.unprotect {
        for path in builder.paths_of_pattern(pattern)? {
            paths.extend(through_trusted_links(builder, &path));
            let parent = path
                .parent()
                .and_then(|dir| through_trusted_links(builder, dir));
            paths.push(match (parent, path.file_name()) {
                (Some(parent), Some(name)) => parent.join(name),
                _ => path.components().collect(),
            });
        }
    }
    Ok(paths)
}

fn through_trusted_links(builder: &Builder, path: &Path) -> Option<PathBuf> {
    let found = resolve(path).ok()?;
    match builder.trust.planted_link(&found, Reliance::GrantTarget) {
        Some(_) => None,
        None => Some(found.path),
    }
}

impl Builder<'_> {
    /// The paths that a pattern of `protect`, `hide` or `unprotect` stands for.
    pub fn paths_of_pattern(&self, pattern: &PathPattern) -> Result<Vec<PathBuf>, GrantError> {
        let PathPattern {
            pattern,
            base,
            origin,
        } = pattern;
        if has_wildcard(pattern) && pattern.iter().any(|part| part == "**") {
            return Err(GrantError::RecursivePattern(origin.clone()));
        }
        if pattern.is_absolute() {
            return Ok(matching(Path::new("/"), pattern));
        }

        let mut dirs: Vec<&PathBuf> = Vec::new();
        if pattern.starts_with(".") || pattern.starts_with("..") {
            // `./x` and `../x` mean one place.
            dirs.extend(base);
        } else {
            dirs.extend(self.roots.iter().chain(base));
            if !origin.is_default() {
                dirs.extend(&self.read_only_roots);
            }
        }
        Ok(dirs
            .into_iter()
            .flat_map(|dir| matching(dir, pattern))
            .collect())
    }
}
