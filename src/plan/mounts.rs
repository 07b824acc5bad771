//! The mounts of a launch, as data.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::orchestrator::StandIns;
use super::places::{KeptDir, Places};
use super::substitutes::{self, Cover};
use crate::base::files::SMALL_FILE;
use crate::base::paths::{upwards, within};
use crate::base::pattern;
use crate::base::resolve::{Resolved, existing};
use crate::grant::{Grant, Inputs, Protected, Rule, Rules};
use crate::host::{Kernel, Namespaces};
use crate::model::{Access, Guarantee, Guarantees};
use crate::policy::Policy;
use crate::sys::mount::BindMode;

/// The sandbox applies the fields in this order, and within each field, parents first.
pub struct MountPlan {
    /// How the copy of the host's whole tree is mounted.
    pub root_mode: BindMode,
    /// Shared directories that are replaced with empty ones.
    pub replaced_dirs: Vec<PathBuf>,
    /// One of them may be replaced with a directory on disk, and not in memory.
    pub kept: Option<KeptDir>,
    /// Granted paths that must be made in those directories, so that they can be mounted.
    pub mount_points: Vec<Resolved>,
    /// The symlinks in those directories that lead to something granted.
    pub links: Vec<CarriedLink>,
    /// The directories that are covered, so that they can hold substitutes.
    pub covers: BTreeMap<PathBuf, Cover>,
    /// Sockets that are not granted can be reached too, so every entry of a cover must be real.
    pub reaches_all_sockets: bool,
    /// Granted paths that are mounted from the host's tree.
    pub binds: Vec<Bind>,
    /// Mounts over paths inside the grant.
    pub overlays: BTreeMap<PathBuf, Overlay>,
}

pub struct CarriedLink {
    pub path: PathBuf,
    pub target: PathBuf,
}

pub struct Bind {
    pub target: Resolved,
    pub mode: BindMode,
    /// See [`Rule::may_vanish`].
    pub may_vanish: bool,
}

pub struct Overlay {
    pub target: Resolved,
    pub kind: MountKind,
    /// A default needs no mount if its path is gone by then. It is still watched.
    pub may_vanish: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MountKind {
    /// A directory is mounted on itself, so that it cannot be renamed with a protected path in it.
    Pin,
    ReadOnly,
    /// A file or directory that cannot be read, and holds nothing, is mounted.
    Hide,
    /// The user's own copy of one of root's files is mounted.
    Reown,
    /// This private directory is mounted, or a symlink to this private file. The command can write
    /// either, and cannot reach the original.
    PrivateView(PathBuf),
    /// A file with these contents is mounted.
    Substitute(Vec<u8>),
    /// This private directory is mounted where the command could otherwise not write.
    Redirect(PathBuf),
    /// A symlink to the launcher is mounted on an agent, which is first mounted on `moved_to`.
    StandIn {
        launcher: PathBuf,
        moved_to: PathBuf,
    },
}

impl Overlay {
    /// Whether `protected`, which lies beneath this overlay, needs no mount of its own.
    fn holds(&self, protected: &Protected) -> bool {
        match self.kind {
            MountKind::Hide => true,
            MountKind::ReadOnly | MountKind::PrivateView(_) => !protected.hidden,
            _ => false,
        }
    }
}

impl MountPlan {
    /// `None` on a host without namespaces.
    pub(super) fn new(
        inputs: &Inputs,
        grant: &Grant,
        kernel: &Kernel,
        places: &Places,
        guarantees: &Guarantees,
    ) -> Option<Self> {
        if !kernel.namespaces.are_usable() {
            return None;
        }
        let is_read_only = guarantees.holds(Guarantee::Metadata);
        let mut plan = Self {
            root_mode: if is_read_only {
                BindMode::ReadOnly
            } else {
                BindMode::Unchanged
            },
            replaced_dirs: places.replaced_dirs.clone(),
            kept: places.kept.clone(),
            mount_points: Vec::new(),
            links: Vec::new(),
            covers: substitutes::covers(grant),
            reaches_all_sockets: !guarantees.holds(Guarantee::Sockets),
            binds: Vec::new(),
            overlays: BTreeMap::new(),
        };
        for rule in grant.rules.iter() {
            plan.add_rule(rule, &grant.rules);
        }
        plan.carry_links(&grant.rules);
        if !inputs.policy.waives(Guarantee::Protect) {
            for protected in grant.protection.iter() {
                plan.add_protected(protected, &grant.rules);
            }
        }
        if kernel.namespaces == Namespaces::ThroughUserNamespace && !inputs.caller.uid.is_root() {
            plan.add_reowned(&inputs.policy, grant);
        }
        plan.add_substitutes(grant);
        plan.add_redirects(grant);
        if let Some(stand_ins) = &places.orchestrator.stand_ins {
            plan.add_stand_ins(stand_ins, grant);
        }
        Some(plan)
    }

    /// Whether the command finds a cover's likeness of the directory `dir`, and not the real one.
    pub fn covers(&self, dir: &Path) -> bool {
        self.covers.values().any(|cover| cover.dirs.contains(dir))
    }

    fn add_substitutes(&mut self, grant: &Grant) {
        for dir in self.covers.keys() {
            if self.would_be_missing(dir, &grant.rules) {
                self.mount_points.push(Resolved::unchecked(dir));
            }
        }
        for substitute in &grant.substitutes {
            if substitutes::is_mounted_alone(substitute) {
                let overlay = Overlay {
                    target: Resolved::unchecked(&substitute.path),
                    kind: MountKind::Substitute(substitute.contents.clone()),
                    may_vanish: false,
                };
                self.overlays.insert(substitute.path.clone(), overlay);
            }
        }
    }

    fn add_redirects(&mut self, grant: &Grant) {
        for redirect in &grant.redirects {
            let mut target = redirect.original.clone();
            if self.would_be_missing(&target.path, &grant.rules) {
                target = Resolved::unchecked(target.path);
                self.mount_points.push(target.clone());
            }
            let overlay = Overlay {
                target,
                kind: MountKind::Redirect(redirect.to.clone()),
                may_vanish: false,
            };
            self.overlays.insert(overlay.target.path.clone(), overlay);
        }
    }

    /// The link is read-only, so it also holds an agent's file that was to be protected.
    fn add_stand_ins(&mut self, stand_ins: &StandIns, grant: &Grant) {
        for bundled in &stand_ins.bundled {
            if let Some(moved_to) = bundled.moved_to.clone()
                && !grant.protection.hides(&bundled.file.path)
            {
                let launcher = stand_ins.launcher.clone();
                let overlay = Overlay {
                    target: bundled.file.clone(),
                    kind: MountKind::StandIn { launcher, moved_to },
                    may_vanish: false,
                };
                self.overlays.insert(bundled.file.path.clone(), overlay);
            }
        }
    }

    fn add_rule(&mut self, rule: &Rule, rules: &Rules) {
        let path = rule.path();
        let is_missing = self.would_be_missing(path, rules);
        if is_missing {
            self.mount_points.push(rule.target().clone());
        }
        let is_writable = rule.access() == Access::Write;
        let would_be_read_only = is_writable && !is_in_writable_dir(path, rules);
        // If a path has several rules, the one with the strongest access mounts it.
        let is_strongest = !rules
            .on(path)
            .iter()
            .any(|other| other.access().is_stronger_than(rule.access()));
        if (is_missing || would_be_read_only) && is_strongest && rule.access() != Access::List {
            self.binds.push(Bind {
                target: rule.target().clone(),
                mode: if is_writable {
                    BindMode::Unchanged
                } else {
                    BindMode::ReadOnly
                },
                may_vanish: rule.may_vanish(),
            });
        }
    }

    fn carry_links(&mut self, rules: &Rules) {
        let links = rules.links().iter();
        let missing: BTreeSet<_> = links
            .filter(|link| self.would_be_missing(link, rules))
            .collect();
        for path in missing {
            if let Ok(target) = path.read_link() {
                let path = path.clone();
                self.links.push(CarriedLink { path, target });
            }
        }
    }

    /// Whether `path` lies in a replaced directory, and in nothing that is mounted back into it.
    fn would_be_missing(&self, path: &Path, rules: &Rules) -> bool {
        let Some(replaced) = self.replaced_dirs.iter().find(|dir| within(path, dir)) else {
            return false;
        };
        let above = upwards(path)
            .skip(1)
            .take_while(|dir| within(dir, replaced));
        let mut rules_above = above.flat_map(|dir| rules.on(dir));
        !rules_above.any(|rule| matches!(rule.access(), Access::Write | Access::Read))
    }

    fn add_protected(&mut self, protected: &Protected, rules: &Rules) {
        let path = &protected.target.path;
        if protected.hidden || !protected.origin.is_default() {
            self.close_private_views_above(path);
        }
        let mut above = upwards(path).filter_map(|dir| self.overlays.get(dir));
        if above.any(|overlay| overlay.holds(protected)) {
            return;
        }
        let kind = match &protected.private_view {
            _ if protected.hidden => MountKind::Hide,
            Some(view) => MountKind::PrivateView(view.clone()),
            None => MountKind::ReadOnly,
        };
        for dir in movable_parents(path, rules) {
            self.overlays
                .entry(dir.to_owned())
                .or_insert_with(|| Overlay {
                    target: Resolved::unchecked(dir),
                    kind: MountKind::Pin,
                    may_vanish: false,
                });
        }
        let mut target = protected.target.clone();
        if self.covers(path) || (self.would_be_missing(path, rules) && rules.on(path).is_empty()) {
            // This is on the way to a grant, so the command has a new directory in its place.
            target = Resolved::unchecked(path);
        }
        let overlay = Overlay {
            target,
            kind,
            may_vanish: protected.origin.is_default(),
        };
        self.overlays.insert(path.clone(), overlay);
    }

    /// Makes each directory above `path` read-only in place of its private view, in which the command
    /// could read and write a copy of `path`.
    fn close_private_views_above(&mut self, path: &Path) {
        for dir in upwards(path) {
            if let Some(overlay) = self.overlays.get_mut(dir)
                && matches!(overlay.kind, MountKind::PrivateView(_))
            {
                overlay.kind = MountKind::ReadOnly;
            }
        }
    }

    /// In a user namespace root's files belong to nobody, which programs such as ssh refuse.
    fn add_reowned(&mut self, policy: &Policy, grant: &Grant) {
        for pattern in &policy.reown {
            // A file that is missed keeps its owner, which takes nothing from a guarantee.
            let paths = pattern::search(Path::new("/"), pattern, &mut Vec::new());
            for target in paths.iter().filter_map(existing) {
                if grant.rules.can_read(&target.path)
                    && !grant.protection.hides(&target.path)
                    && target.read(SMALL_FILE).is_ok()
                {
                    let overlay = Overlay {
                        target,
                        kind: MountKind::Reown,
                        may_vanish: true,
                    };
                    self.overlays.insert(overlay.target.path.clone(), overlay);
                }
            }
        }
    }
}

fn is_in_writable_dir(path: &Path, rules: &Rules) -> bool {
    upwards(path).nth(1).is_some_and(|dir| rules.can_write(dir))
}

/// The directories above `path` that the command could rename, from the nearest on.
pub(super) fn movable_parents<'a>(
    path: &'a Path,
    rules: &'a Rules,
) -> impl Iterator<Item = &'a Path> {
    upwards(path)
        .skip(1)
        .take_while(|dir| is_in_writable_dir(dir, rules))
}
