//! A plan's rules, as Landlock rulesets.
//!
//! A launch with a broker of its own has two. The broker and the command share the first, which is
//! the whole grant. The command alone has the second, which withholds what it must ask the broker
//! for. Landlock then lets the broker read the command, and keeps the command from the broker.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    make_bitflags,
};

use super::SandboxError;
use crate::base::files::open_exact;
use crate::base::os_text::OsText;
use crate::base::resolve::{FileKind, Resolved, is_change};
use crate::host::descriptors::KeptDescriptor;
use crate::host::kernel::landlock_abi;
use crate::model::{
    ABI_SCOPES, Access, Bounds, GrantedPath, Guarantee, NetworkMode, Operation, Position,
};
use crate::plan::mounts::{MountKind, MountPlan};
use crate::plan::{BrokerPlan, Plan};
use crate::sys::on_behalf;

type Rights = BitFlags<AccessFs>;

const TERMINALS: &str = "/dev/pts";

/// The Landlock rights that an operation takes. None allows the making of a device.
fn rights_for(operation: Operation) -> Rights {
    match operation {
        Operation::List => AccessFs::ReadDir.into(),
        Operation::Read => AccessFs::ReadFile.into(),
        Operation::Execute => AccessFs::Execute.into(),
        Operation::Write => make_bitflags!(AccessFs::{
            WriteFile | Truncate | RemoveDir | RemoveFile | Refer
                | MakeDir | MakeReg | MakeSock | MakeFifo | MakeSym
        }),
        // A shell's `>` asks for truncation whatever it opens.
        Operation::Send => AccessFs::WriteFile | AccessFs::Truncate,
        Operation::Control => AccessFs::IoctlDev.into(),
        Operation::Connect => AccessFs::ResolveUnix.into(),
    }
}

/// The rights for every operation that is allowed.
fn rights_where(is_allowed: impl Fn(Operation) -> bool) -> Rights {
    let mut rights = Rights::EMPTY;
    for operation in Operation::ALL {
        if is_allowed(operation) {
            rights |= rights_for(operation);
        }
    }
    rights
}

/// The rights that the broker has on `granted`.
fn brokers_rights(granted: &GrantedPath, broker: &BrokerPlan) -> Rights {
    let mut rights = rights_where(|operation| granted.allows(operation));
    // Landlock refuses to move a directory to where it would have more rights. This right is of no
    // use without a capability, and so only keeps a directory with a socket in it from moving here.
    if granted.is_chosen_for_writing() && !broker.socketless.is_empty() {
        rights |= AccessFs::MakeBlock;
    }
    rights
}

/// The rights that the command has on `granted` by itself.
fn commands_rights(granted: &GrantedPath, plan: &Plan) -> Rights {
    let Some(broker) = &plan.broker else {
        return rights_where(|operation| granted.allows(operation));
    };
    let mut rights = brokers_rights(granted, broker);
    if granted.access == Access::Write && broker.bounds.withheld.contains(&granted.path) {
        rights.remove(rights_for(Operation::Write));
    }
    if broker.socketless.iter().any(|dir| *dir == *granted.path) {
        rights.remove(AccessFs::MakeSock);
    }
    rights
}

/// What a ruleset restricts besides files, as far as its ABI can.
#[derive(Clone, Copy)]
pub struct Restrictions {
    pub unix_sockets: bool,
    pub signals: bool,
    pub network: bool,
}

impl Restrictions {
    fn of(plan: &Plan) -> Self {
        Self {
            unix_sockets: plan.holds(Guarantee::Sockets),
            signals: plan.holds(Guarantee::Signals),
            network: plan.report.network.mode == NetworkMode::None,
        }
    }
}

pub struct Ruleset {
    created: RulesetCreated,
    /// The rights that this ruleset denies unless a rule allows them.
    handled: Rights,
    /// Those of them that a rule on a file may have.
    handled_for_files: Rights,
}

impl Ruleset {
    /// A ruleset that allows no access to files.
    pub fn new(abi: u32, restrictions: Restrictions) -> Result<Self, SandboxError> {
        let mut scopes = BitFlags::EMPTY;
        if abi >= ABI_SCOPES {
            scopes.set(Scope::AbstractUnixSocket, restrictions.unix_sockets);
            scopes.set(Scope::Signal, restrictions.signals);
        }
        let abi = ABI::from(abi as i32);
        let mut handled = AccessFs::from_all(abi);
        if !restrictions.unix_sockets {
            handled.remove(AccessFs::ResolveUnix);
        }
        let mut ports = BitFlags::EMPTY;
        if restrictions.network {
            ports = AccessNet::from_all(abi);
        }
        Ok(Self {
            created: create(handled, scopes, ports).map_err(SandboxError::CreateRuleset)?,
            handled,
            handled_for_files: handled & AccessFs::from_file(abi),
        })
    }

    /// A ruleset that restricts only `handled`, and signals if `signals` is set.
    fn handling(handled: Rights, abi: u32, signals: bool) -> Result<Self, SandboxError> {
        let mut scopes = BitFlags::EMPTY;
        scopes.set(Scope::Signal, signals && abi >= ABI_SCOPES);
        let abi = ABI::from(abi as i32);
        let handled = handled & AccessFs::from_all(abi);
        let created = create(handled, scopes, BitFlags::EMPTY);
        Ok(Self {
            created: created.map_err(SandboxError::CreateRuleset)?,
            handled,
            handled_for_files: handled & AccessFs::from_file(abi),
        })
    }

    /// The ruleset that the command shares with its own broker, if it has one.
    pub(super) fn shared(plan: &Plan) -> Result<Option<Self>, SandboxError> {
        let (Some(own), Some(broker)) = (plan.own_broker(), &plan.broker) else {
            return Ok(None);
        };
        let mut restrictions = Restrictions::of(plan);
        // A broker that is the parent wakes the launcher when the command continues.
        restrictions.signals &= own.position != Position::Parent;
        let mut ruleset = Self::new(plan.kernel.abi, restrictions)?;
        ruleset.allow_grant(plan, |granted| brokers_rights(granted, broker))?;
        Ok(Some(ruleset))
    }

    pub(super) fn for_command(plan: &Plan) -> Result<Self, SandboxError> {
        let restrictions = Restrictions::of(plan);
        let mut ruleset = if plan.own_broker().is_some() {
            // The shared ruleset restricts everything else.
            let writing = rights_for(Operation::Write);
            Self::handling(writing, plan.kernel.abi, restrictions.signals)?
        } else {
            Self::new(plan.kernel.abi, restrictions)?
        };
        ruleset.allow_grant(plan, |granted| commands_rights(granted, plan))?;
        for dir in plan.broker.iter().flat_map(|broker| &broker.bounds.free) {
            ruleset.allow_if_present(dir, rights_for(Operation::Write) & !AccessFs::MakeSock)?;
        }
        Ok(ruleset)
    }

    /// A ruleset under which a socket can be made only in `dir` or beneath it.
    pub fn for_binding_in(dir: impl AsFd) -> Result<Self, SandboxError> {
        let making = Rights::from(AccessFs::MakeSock);
        let mut ruleset = Self::handling(making, ABI::V1 as u32, false)?;
        ruleset.add_rule(dir, making)?;
        Ok(ruleset)
    }

    /// A ruleset under which files can be written only beneath `marked`, and moved anywhere.
    pub fn marking<'p>(marked: impl Iterator<Item = &'p Path>) -> Result<OwnedFd, SandboxError> {
        let mark = Rights::from(AccessFs::WriteFile);
        let mut ruleset =
            Self::handling(mark | AccessFs::Refer, landlock_abi().unwrap_or(1), false)?;
        ruleset.allow_if_present(Path::new("/"), AccessFs::Refer.into())?;
        for path in marked {
            ruleset.allow_if_present(path, mark)?;
        }
        ruleset.into_descriptor()
    }

    fn allow_grant(
        &mut self,
        plan: &Plan,
        rights_on: impl Fn(&GrantedPath) -> Rights,
    ) -> Result<(), SandboxError> {
        for rule in plan.grant.rules.iter() {
            let granted = rule.granted();
            // Mounts replace the terminals, and the host's own must then have no rule.
            let is_terminals =
                granted.access == Access::Device && rule.path() == Path::new(TERMINALS);
            if is_terminals && plan.mounts.is_some() {
                continue;
            }
            match self.allow(rule.target(), rights_on(granted)) {
                Err(SandboxError::Reopen { cause, .. })
                    if rule.may_vanish() && is_change(&cause) => {}
                allowed => allowed?,
            }
        }
        for descriptor in &plan.descriptors {
            self.allow_reopening(descriptor);
        }
        Ok(())
    }

    /// Allows the file systems that the mounts have just made, but no writing in those that are
    /// `withheld`, since that right would reach the grants that are carried into them.
    pub(super) fn allow_new_file_systems(
        &mut self,
        mounts: &MountPlan,
        withheld: &[OsText],
    ) -> Result<(), SandboxError> {
        let rights_of = |access: Access| rights_where(|operation| access.allows(operation));
        for dir in &mounts.replaced_dirs {
            let is_withheld = withheld.iter().any(|each| **each == **dir);
            let access = if is_withheld {
                Access::Read
            } else {
                Access::Write
            };
            self.allow_if_present(dir, rights_of(access))?;
        }
        for cover in mounts.covers.values() {
            for file in cover.files.keys() {
                self.allow_if_present(file, rights_of(Access::Read) & self.handled_for_files)?;
            }
            for dir in &cover.listed {
                self.allow_if_present(dir, rights_of(Access::List))?;
            }
        }
        for (path, overlay) in &mounts.overlays {
            let rights = match overlay.kind {
                MountKind::Substitute(_) => rights_of(Access::Read) & self.handled_for_files,
                MountKind::Redirect(_) => rights_of(Access::Write),
                _ => continue,
            };
            self.allow_if_present(path, rights)?;
        }
        self.allow_if_present(Path::new(TERMINALS), rights_of(Access::Device))?;
        // `ttyname` searches /dev, in which there is now nothing of other programs' to list.
        self.allow_if_present(Path::new("/dev"), rights_of(Access::List))
    }

    /// Allows a helper to read `found`, but not to run it.
    pub fn allow_reading(&mut self, found: &Resolved) -> Result<(), SandboxError> {
        self.allow(
            found,
            rights_for(Operation::Read) | rights_for(Operation::List),
        )
    }

    /// Allows a helper to make, write and replace regular files beneath `dir`.
    pub fn allow_saving_files(&mut self, dir: &Resolved) -> Result<(), SandboxError> {
        let rights = make_bitflags!(AccessFs::{MakeReg | WriteFile | Truncate | RemoveFile});
        self.allow(dir, rights)
    }

    /// Allows a helper to make directories beneath `dir`, and to remove empty ones.
    pub fn allow_empty_dirs(&mut self, dir: &Resolved) -> Result<(), SandboxError> {
        self.allow(dir, AccessFs::MakeDir | AccessFs::RemoveDir)
    }

    /// Each path is opened and closed in turn, so that any number of grants fits under any limit on
    /// descriptors.
    fn allow(&mut self, target: &Resolved, mut rights: Rights) -> Result<(), SandboxError> {
        if !rights.intersects(self.handled) {
            return Ok(());
        }
        let handle = target.reopen().map_err(|cause| SandboxError::Reopen {
            path: target.path.as_path().into(),
            cause: cause.into(),
        })?;
        // What did not exist when it was checked is a directory that the launcher has made since.
        if target.exists() && !target.is_dir() {
            rights &= self.handled_for_files;
        }
        self.add_rule(handle, rights)
    }

    fn allow_if_present(&mut self, path: &Path, rights: Rights) -> Result<(), SandboxError> {
        match open_exact(path) {
            Ok(handle) => self.add_rule(handle, rights),
            Err(_) => Ok(()),
        }
    }

    /// `>/dev/stderr` opens the caller's file or terminal anew.
    fn allow_reopening(&mut self, descriptor: &KeptDescriptor) {
        let kind = descriptor.inode.kind;
        if kind != FileKind::Regular && kind != FileKind::CharDevice {
            return;
        }
        let is_open = descriptor.readable || descriptor.writable;
        let mut rights = Rights::EMPTY;
        rights.set(AccessFs::ReadFile, descriptor.readable);
        rights.set(
            AccessFs::WriteFile | AccessFs::Truncate,
            descriptor.writable,
        );
        rights.set(AccessFs::IoctlDev, is_open && kind == FileKind::CharDevice);
        // A memfd has no place in the tree. Landlock takes no rule for it, and needs none.
        let _ = self.add_rule(descriptor.fd, rights);
    }

    fn add_rule(&mut self, handle: impl AsFd, rights: Rights) -> Result<(), SandboxError> {
        let rights = rights & self.handled;
        if !rights.is_empty() {
            let rule = PathBeneath::new(handle, rights);
            (&mut self.created)
                .add_rule(rule)
                .map_err(SandboxError::AddRule)?;
        }
        Ok(())
    }

    /// Puts the ruleset in force for this process, and sets no_new_privs.
    pub fn restrict(self) -> Result<(), SandboxError> {
        let status = self
            .created
            .restrict_self()
            .map_err(SandboxError::Restrict)?;
        if status.ruleset != RulesetStatus::FullyEnforced || !status.no_new_privs {
            return Err(SandboxError::PartlyRestricted);
        }
        Ok(())
    }

    /// Puts the ruleset in force, and in the same call tells an outer launch's broker the `bounds`
    /// within which it is to act for this process from now on.
    pub(super) fn restrict_announcing(self, bounds: &Bounds) -> Result<(), SandboxError> {
        let descriptor = self.into_descriptor()?;
        let announce = || -> io::Result<()> {
            let note = serde_json::to_vec(bounds)?;
            Ok(on_behalf::restrict_self(descriptor.as_fd(), &note)?)
        };
        announce().map_err(SandboxError::Announce)
    }

    fn into_descriptor(self) -> Result<OwnedFd, SandboxError> {
        let descriptor: Option<OwnedFd> = self.created.into();
        descriptor.ok_or(SandboxError::PartlyRestricted)
    }
}

fn create(
    files: Rights,
    scopes: BitFlags<Scope>,
    ports: BitFlags<AccessNet>,
) -> Result<RulesetCreated, RulesetError> {
    // The crate's default would drop, in silence, whatever the kernel turns out to lack.
    let mut ruleset = landlock::Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(files)?;
    if !scopes.is_empty() {
        ruleset = ruleset.scope(scopes)?;
    }
    if !ports.is_empty() {
        ruleset = ruleset.handle_access(ports)?;
    }
    ruleset.create()
}
