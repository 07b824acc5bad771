//! The one place that decides whether a launch allows an operation on a path.
//!
//! [`GrantedPath::allows`] says what one grant allows, and the Landlock rules are made from it.
//! [`Permissions::decide`] applies it to a whole launch: for the launcher while it builds the
//! grant, for `why`, and for a nested launch that must stay within the outer one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Access, Operation, ProtectedPath, SocketLimit, Source};
use crate::base::files::is_on_read_only_mount;
use crate::base::os_text::OsText;
use crate::base::paths::{upwards, within};

/// An access to a resolved path and everything beneath it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrantedPath {
    pub path: OsText,
    pub access: Access,
    pub source: Source,
    /// This is a directory that the user chose in the outer launch's policy, and that a nested
    /// launch may write without having asked for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

impl GrantedPath {
    pub fn allows(&self, operation: Operation) -> bool {
        let reaches_sockets = operation == Operation::Connect && self.is_chosen_for_writing();
        reaches_sockets || self.access.allows(operation)
    }

    /// Whether the user chose this path for the command to write, as opposed to an agent's state or
    /// a cache. Sockets in such a directory can be reached, and its settings files are protected.
    pub fn is_chosen_for_writing(&self) -> bool {
        self.access == Access::Write && !self.source.is_default() && !self.inherited
    }
}

impl AsRef<GrantedPath> for GrantedPath {
    fn as_ref(&self) -> &GrantedPath {
        self
    }
}

/// How a launch controls connections to Unix sockets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SocketControl {
    /// The grants decide.
    ByPath,
    /// Neither the kernel nor a broker can tell sockets apart, so none can be reached.
    AllClosed,
    /// The `sockets` guarantee is waived.
    AllOpen,
}

/// Where the process that asks stands, which decides what it can learn by looking at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Viewpoint {
    /// It does not look at the files at all.
    OnPaper,
    /// It sees the files as the command does.
    Inside,
    /// It sees the host's files, in the directories that the launch replaces too.
    Outside,
}

/// Something that decides an operation whatever the grants say.
#[derive(Clone, Copy, Debug)]
pub enum Override<'a> {
    Protected(&'a ProtectedPath),
    SocketsClosed,
    /// The command has its own, empty version of this directory, in which the path does not appear.
    OutOfSight(&'a Path),
    /// The path is granted, but an outer launch or the host has mounted it read-only.
    ReadOnlyMount,
    /// This launch would allow the connection, but an outer launch has not granted the socket.
    BeyondOuterLaunch,
    /// This is the only override that allows.
    SocketsOpen,
}

#[derive(Clone, Copy, Debug)]
pub struct Decision<'a> {
    /// The nearest grant that allows the operation.
    pub grant: Option<&'a GrantedPath>,
    pub overridden: Option<Override<'a>>,
}

impl Decision<'_> {
    pub fn is_allowed(&self) -> bool {
        match self.overridden {
            Some(Override::SocketsOpen) => true,
            Some(_) => false,
            None => self.grant.is_some(),
        }
    }
}

/// What a launch allows. `G` is a [`GrantedPath`], or something that holds one.
pub struct Permissions<G = GrantedPath> {
    grants: BTreeMap<OsText, Vec<G>>,
    pub protected: Vec<ProtectedPath>,
    /// Shared directories that the launch replaces with empty ones, such as /tmp.
    pub replaced_dirs: Vec<PathBuf>,
    /// Links in those directories that the launch makes again, since they lead to a grant.
    pub carried_links: Vec<PathBuf>,
    pub sockets: SocketControl,
    pub outer_sockets: Vec<SocketLimit>,
    pub viewpoint: Viewpoint,
}

impl<G: AsRef<GrantedPath>> Permissions<G> {
    /// Permissions that allow nothing.
    pub fn none() -> Self {
        Self {
            grants: BTreeMap::new(),
            protected: Vec::new(),
            replaced_dirs: Vec::new(),
            carried_links: Vec::new(),
            sockets: SocketControl::ByPath,
            outer_sockets: Vec::new(),
            viewpoint: Viewpoint::OnPaper,
        }
    }

    /// Adds a grant, unless one with the same path and access allows as much already.
    pub fn add(&mut self, grant: G) {
        let new = grant.as_ref();
        let here = self.grants.entry(new.path.clone()).or_default();
        let is_redundant = here.iter().map(G::as_ref).any(|old| {
            old.access == new.access
                && (old.is_chosen_for_writing() || !new.is_chosen_for_writing())
        });
        if !is_redundant {
            here.push(grant);
        }
    }

    /// Every grant. Those on a directory come before those on anything beneath it.
    pub fn grants(&self) -> impl Iterator<Item = &G> {
        self.grants.values().flatten()
    }

    /// The grants on exactly this path.
    pub fn grants_on(&self, path: &Path) -> &[G] {
        self.grants.get(path.as_os_str()).map_or(&[], Vec::as_slice)
    }

    /// Decides `operation` on resolved `path`.
    pub fn decide(&self, operation: Operation, path: &Path) -> Decision<'_> {
        let mut decision = Decision {
            grant: self.nearest_grant(operation, path),
            overridden: self.find_override(operation, path),
        };
        if decision.is_allowed() {
            if self.meets_read_only_mount(operation, path) {
                decision.overridden = Some(Override::ReadOnlyMount);
            } else if self.exceeds_outer_sockets(operation, path) {
                decision.overridden = Some(Override::BeyondOuterLaunch);
            }
        }
        decision
    }

    pub fn allows(&self, operation: Operation, path: &Path) -> bool {
        self.decide(operation, path).is_allowed()
    }

    fn nearest_grant(&self, operation: Operation, path: &Path) -> Option<&GrantedPath> {
        for dir in upwards(path) {
            if operation == Operation::Write && self.is_sealed(dir, path) {
                continue;
            }
            let mut grants = self.grants_on(dir).iter().rev().map(G::as_ref);
            if let Some(grant) = grants.find(|grant| grant.allows(operation)) {
                return Some(grant);
            }
        }
        None
    }

    fn find_override(&self, operation: Operation, path: &Path) -> Option<Override<'_>> {
        for protected in &self.protected {
            let is_read_only = protected.private_view.is_none() && operation == Operation::Write;
            let applies = protected.hidden || is_read_only;
            if applies && protected.covers(path) {
                return Some(Override::Protected(protected));
            }
        }
        let connects = operation == Operation::Connect;
        if connects && self.sockets == SocketControl::AllClosed {
            return Some(Override::SocketsClosed);
        }
        if let Some(dir) = self.out_of_sight(path) {
            return Some(Override::OutOfSight(dir));
        }
        if connects && self.sockets == SocketControl::AllOpen {
            return Some(Override::SocketsOpen);
        }
        None
    }

    /// The paths that the launch carries into the replaced directory `dir`.
    fn carried_into<'s>(&'s self, dir: &'s Path) -> impl Iterator<Item = &'s Path> {
        let granted = self.grants.keys().map(|path| &**path);
        let links = self.carried_links.iter().map(PathBuf::as_path);
        granted
            .chain(links)
            .filter(move |path| *path != dir && within(path, dir))
    }

    /// Whether `dir` is a replaced directory, and `path` lies on the way to something that is
    /// carried into it. That way is mounted read-only, so the grant on `dir` cannot write there.
    fn is_sealed(&self, dir: &Path, path: &Path) -> bool {
        if !self.replaced_dirs.iter().any(|replaced| replaced == dir) {
            return false;
        }
        let Some(top) = path.ancestors().find(|top| top.parent() == Some(dir)) else {
            return false;
        };
        self.carried_into(dir).any(|carried| within(carried, top))
    }

    /// The replaced directory in which the command finds nothing where this process finds `path`.
    fn out_of_sight(&self, path: &Path) -> Option<&Path> {
        if self.viewpoint != Viewpoint::Outside {
            return None;
        }
        let dir = self.replaced_dirs.iter().find(|dir| within(path, dir))?;
        let mut carried = self.carried_into(dir);
        if carried.any(|carried| within(path, carried) || within(carried, path)) {
            return None;
        }
        let mut beneath_dir = path.ancestors().take_while(|above| above != dir);
        let is_there = beneath_dir.any(|part| part.symlink_metadata().is_ok());
        is_there.then_some(dir)
    }

    fn exceeds_outer_sockets(&self, operation: Operation, path: &Path) -> bool {
        operation == Operation::Connect
            && self.outer_sockets.iter().any(|limit| !limit.allows(path))
    }

    /// A nested launch's report does not list every mount that its outer launch has made.
    fn meets_read_only_mount(&self, operation: Operation, path: &Path) -> bool {
        operation == Operation::Write
            && self.viewpoint == Viewpoint::Inside
            && upwards(path)
                .find(|part| part.exists())
                .is_some_and(is_on_read_only_mount)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permissions(grants: &[(&str, Access, Source)]) -> Permissions {
        let mut permissions = Permissions::none();
        for (path, access, source) in grants {
            permissions.add(GrantedPath {
                path: OsText::from(path),
                access: *access,
                source: source.clone(),
                inherited: false,
            });
        }
        permissions
    }

    #[test]
    fn a_grant_applies_beneath_its_path_and_not_to_a_longer_name() {
        let permissions = permissions(&[("/work", Access::Read, Source::Cwd)]);
        assert!(permissions.allows(Operation::Read, Path::new("/work/a/b")));
        assert!(!permissions.allows(Operation::Read, Path::new("/workshop")));
        assert!(!permissions.allows(Operation::Write, Path::new("/work/a")));
    }

    #[test]
    fn sockets_are_reached_only_where_the_user_chose_to_write() {
        let mut permissions = permissions(&[
            ("/work", Access::Write, Source::Cwd),
            ("/state", Access::Write, Source::Agent("claude".into())),
        ]);
        permissions.add(GrantedPath {
            path: OsText::from("/shared"),
            access: Access::Write,
            source: Source::File("/policy.toml".into()),
            inherited: true,
        });
        assert!(permissions.allows(Operation::Connect, Path::new("/work/socket")));
        assert!(!permissions.allows(Operation::Connect, Path::new("/state/socket")));
        assert!(!permissions.allows(Operation::Connect, Path::new("/shared/socket")));

        permissions.sockets = SocketControl::AllClosed;
        assert!(!permissions.allows(Operation::Connect, Path::new("/work/socket")));
        permissions.sockets = SocketControl::AllOpen;
        assert!(permissions.allows(Operation::Connect, Path::new("/state/socket")));
    }

    #[test]
    fn a_device_can_be_written_but_not_replaced() {
        let permissions = permissions(&[("/dev/null", Access::Device, Source::Launcher)]);
        assert!(permissions.allows(Operation::Send, Path::new("/dev/null")));
        assert!(!permissions.allows(Operation::Write, Path::new("/dev/null")));
    }

    #[test]
    fn a_protected_path_can_be_read_and_a_hidden_one_cannot() {
        let mut permissions = permissions(&[("/work", Access::Write, Source::Cwd)]);
        for (path, hidden) in [("/work/hooks", false), ("/work/.env", true)] {
            permissions.protected.push(ProtectedPath {
                path: OsText::from(path),
                hidden,
                source: Source::Git,
                pattern: false,
                private_view: None,
            });
        }
        assert!(permissions.allows(Operation::Read, Path::new("/work/hooks/x")));
        assert!(!permissions.allows(Operation::Write, Path::new("/work/hooks/x")));
        assert!(!permissions.allows(Operation::Read, Path::new("/work/.env")));
        assert!(permissions.allows(Operation::Write, Path::new("/work/other")));
    }

    #[test]
    fn the_way_to_a_grant_in_a_replaced_directory_cannot_be_written() {
        let mut permissions = permissions(&[
            ("/tmp", Access::Write, Source::Launcher),
            ("/tmp/a/granted", Access::Read, Source::Cwd),
        ]);
        permissions.replaced_dirs.push("/tmp".into());
        assert!(permissions.allows(Operation::Write, Path::new("/tmp/new")));
        assert!(!permissions.allows(Operation::Write, Path::new("/tmp/a/new")));
        assert!(!permissions.allows(Operation::Write, Path::new("/tmp/a/granted/new")));
    }
}
