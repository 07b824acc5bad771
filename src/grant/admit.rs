//! The only maker of a [`Rule`], and the checks that a path must pass for each [`Purpose`].

use std::path::{Path, PathBuf};

use super::error::{BeyondLimit, Reason, Refusal};
use super::{Blocked, Rules, carve};
use crate::base::os_text::OsText;
use crate::base::paths::has_extension;
use crate::base::resolve::{FileKind, Resolved};
use crate::host::directory::RefusedPath;
use crate::model::{Access, GrantedPath, Layer, Origin, Source};
use crate::policy::{Limits, PathUse};
use crate::state::{PlantedPath, Reliance, Trust};

/// A resolved path that is asking to be granted.
pub struct Candidate {
    pub target: Resolved,
    pub access: Access,
    pub origin: Origin,
    pub purpose: Purpose,
}

/// Why a path is wanted, which decides the checks that apply to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The workspace, an added directory, or the repository of one.
    WorkDir,
    /// The settings directory.
    Settings,
    /// An entry of the home directory, which is granted in that directory's place.
    EntryOfHome,
    /// A file that the agent's own arguments name.
    AgentFile,
    /// A path that a policy, `--read`, `--write` or `--socket` names.
    Requested,
    /// Something readable that the launcher has worked out by itself, such as an installation.
    Derived,
    /// A grant of the outer launch, which has passed that launch's checks.
    Inherited,
    /// One of the launcher's own places. Variables choose the directories that hold them.
    Launcher,
}

impl Candidate {
    pub fn of_launcher(target: Resolved, access: Access) -> Self {
        Self {
            target,
            access,
            origin: Origin::new(Layer::BuiltIn, Source::Launcher),
            purpose: Purpose::Launcher,
        }
    }

    /// A project's directory must be one that could be made writable, whatever it gets this time.
    fn is_project(&self) -> bool {
        matches!(
            self.purpose,
            Purpose::WorkDir | Purpose::Settings | Purpose::EntryOfHome
        )
    }

    /// Whether this is wanted only because it was found to be there, and not because it was named.
    fn is_found(&self) -> bool {
        matches!(
            self.purpose,
            Purpose::EntryOfHome | Purpose::Derived | Purpose::Inherited
        )
    }

    /// Whether the user has just typed this path as an option, and so has chosen its links too. The
    /// repository behind a typed directory counts as typed.
    fn is_typed_by_user(&self) -> bool {
        self.origin.layer == Layer::Flag && self.purpose != Purpose::AgentFile
    }
}

/// A granted path, tied to the inode that was checked.
#[derive(Debug)]
pub struct Rule {
    granted: GrantedPath,
    target: Resolved,
    may_vanish: bool,
}

impl Rule {
    /// Whether the launch goes without this rule if its path is removed or replaced meanwhile, as a
    /// temporary file is. That holds for what the launcher has found and nobody has named.
    pub fn may_vanish(&self) -> bool {
        self.may_vanish
    }

    pub fn target(&self) -> &Resolved {
        &self.target
    }

    pub fn path(&self) -> &Path {
        &self.target.path
    }

    pub fn access(&self) -> Access {
        self.granted.access
    }

    pub fn granted(&self) -> &GrantedPath {
        &self.granted
    }
}

impl AsRef<GrantedPath> for Rule {
    fn as_ref(&self) -> &GrantedPath {
        &self.granted
    }
}

/// What a candidate is checked against.
pub struct Checks<'a> {
    pub blocked: &'a Blocked,
    pub limits: &'a Limits,
    pub trust: &'a Trust,
    /// What has been granted so far.
    pub rules: &'a Rules,
}

impl Checks<'_> {
    /// The rules that grant `candidate`. There are several if parts of it must be left out.
    pub fn admit(&self, candidate: Candidate) -> Result<Vec<Rule>, Refusal> {
        let checked = match candidate.purpose {
            Purpose::Inherited => Ok(()),
            Purpose::Launcher => self.check_launchers_place(&candidate),
            _ => self.check(&candidate),
        };
        if let Err(reason) = checked {
            let path = Box::new(RefusedPath::new(&candidate.origin, &candidate.target));
            return Err(Refusal { path, reason });
        }
        if matches!(candidate.purpose, Purpose::Inherited | Purpose::Launcher) {
            let whole = candidate.target.clone();
            return Ok(vec![rule(&candidate, whole, candidate.access)]);
        }
        Ok(self.rules_for(&candidate))
    }

    fn check_launchers_place(&self, candidate: &Candidate) -> Result<(), Reason> {
        match self.blocked.ceiling_over_state(&candidate.target.path) {
            Some(dir) => Err(Reason::StateUnderCeiling(dir.into())),
            None => Ok(()),
        }
    }

    /// Whether `candidate` could be granted.
    pub fn check(&self, candidate: &Candidate) -> Result<(), Reason> {
        // This comes first. A policy skips such a path, and a command must not be able to turn that
        // into a refusal of every later launch by pointing the link at a blocked directory.
        self.check_unnamed_links(candidate)?;
        check_kind(candidate)?;
        self.check_blocked(candidate)?;
        self.check_limits(candidate)?;
        self.check_typed_links(candidate)
    }

    /// The link on the way to `target` that is too exposed for `reliance`. A link does no harm if
    /// its target has `access` already.
    pub fn widening_link(
        &self,
        target: &Resolved,
        access: Access,
        reliance: Reliance,
    ) -> Option<PlantedPath> {
        if target.links.is_empty() {
            return None;
        }
        // A socket needs a rule of its own, even where a writable directory reaches it.
        if access != Access::Socket && self.rules.gives(access, &target.path) {
            return None;
        }
        self.trust.planted_link(target, reliance)
    }

    fn check_unnamed_links(&self, candidate: &Candidate) -> Result<(), Reason> {
        if candidate.is_typed_by_user() {
            return Ok(());
        }
        match self.widening_link(&candidate.target, candidate.access, Reliance::GrantTarget) {
            Some(link) => Err(Reason::PlantedLink(link)),
            None => Ok(()),
        }
    }

    /// A path that the user types may pass through their own links, but not through one that has
    /// appeared where a command could write.
    fn check_typed_links(&self, candidate: &Candidate) -> Result<(), Reason> {
        let reliance = Reliance::FollowTypedPath;
        let link = self.widening_link(&candidate.target, candidate.access, reliance);
        match link.and_then(|link| link.unreviewed_in()) {
            Some(workspace) => Err(Reason::UnreviewedLink { workspace }),
            None => Ok(()),
        }
    }

    fn check_blocked(&self, candidate: &Candidate) -> Result<(), Reason> {
        let path = &candidate.target.path;
        if self.is_top_of_home(candidate) && !self.blocked.is_listed(path) {
            return Ok(());
        }
        if candidate.purpose == Purpose::Derived
            && self.blocked.is_credential(path)
            && !has_extension(path, "pub")
        {
            return Err(Reason::DerivedCredential);
        }
        let access = if candidate.is_project() {
            Access::Write
        } else {
            candidate.access
        };
        match self
            .blocked
            .objection(&candidate.target, access, candidate.origin.layer)
        {
            Some(objection) => Err(Reason::Blocked(objection)),
            None => Ok(()),
        }
    }

    fn check_limits(&self, candidate: &Candidate) -> Result<(), Reason> {
        let works_in = match candidate.purpose {
            Purpose::WorkDir => true,
            Purpose::Requested => candidate.access == Access::Write,
            _ => false,
        };
        let wanted = PathUse {
            path: &candidate.target.path,
            access: self.access_to_top(candidate),
            works_in,
            layer: candidate.origin.layer,
            agent: match &candidate.origin.source {
                Source::Agent(name) => Some(name),
                _ => None,
            },
        };
        self.limits.check_path(wanted).map_err(|exceeded| {
            let asked_by = candidate.origin.source.clone();
            Reason::BeyondLimit(BeyondLimit { exceeded, asked_by })
        })
    }

    /// The home directory itself is only listed, so that its dotfiles stay closed.
    fn is_top_of_home(&self, candidate: &Candidate) -> bool {
        candidate.is_project() && self.blocked.is_home(&candidate.target.path)
    }

    fn access_to_top(&self, candidate: &Candidate) -> Access {
        if self.is_top_of_home(candidate) {
            Access::List
        } else {
            candidate.access
        }
    }

    fn rules_for(&self, candidate: &Candidate) -> Vec<Rule> {
        let access = self.access_to_top(candidate);
        let top = candidate.target.clone();
        let holes = self.holes(&top.path, access);
        if holes.is_empty() {
            return vec![rule(candidate, top, access)];
        }
        let mut rules = Vec::new();
        for piece in carve::around(&top.path, &holes) {
            rules.push(rule(candidate, piece, access));
        }
        rules.push(rule(candidate, top, Access::List));
        rules
    }

    /// What must be left out when `access` to `dir` is granted.
    fn holes(&self, dir: &Path, access: Access) -> Vec<PathBuf> {
        if access == Access::List {
            return Vec::new();
        }
        let mut holes = self.blocked.by_policy_beneath(dir);
        if access == Access::Read && self.blocked.is_for_root() {
            holes.extend(carve::roots_secrets_in(dir));
        }
        holes
    }
}

/// Sockets and devices are granted only as what they are, and only one at a time.
fn check_kind(candidate: &Candidate) -> Result<(), Reason> {
    let target = &candidate.target;
    if candidate.purpose != Purpose::Requested || !target.exists() {
        return Ok(());
    }
    let is_socket = target.kind() == Some(FileKind::Socket);
    match candidate.access {
        Access::Socket if !is_socket => Err(Reason::NotASocket),
        Access::Device if !candidate.origin.layer.may_unblock() => {
            Err(Reason::DeviceFromUntrustedLayer)
        }
        Access::Device if !target.is_device() => Err(Reason::NotADevice),
        Access::Write if target.is_device() => Err(Reason::DeviceAsFile),
        Access::Write if is_socket => Err(Reason::SocketAsFile),
        _ => Ok(()),
    }
}

/// A rule for `candidate`, or for a piece of it.
fn rule(candidate: &Candidate, target: Resolved, access: Access) -> Rule {
    let mut granted = GrantedPath {
        path: OsText::from(&target.path),
        access,
        source: candidate.origin.source.clone(),
        inherited: false,
    };
    granted.inherited = candidate.purpose == Purpose::Inherited && granted.is_chosen_for_writing();
    let is_piece = target.path != candidate.target.path;
    Rule {
        granted,
        target,
        may_vanish: is_piece || candidate.is_found(),
    }
}
