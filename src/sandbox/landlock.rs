//! A plan's rules, as a Landlock ruleset.

use std::os::fd::AsFd;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
    make_bitflags,
};

use super::SandboxError;
use crate::base::files::open_exact;
use crate::base::resolve::{FileKind, Resolved};
use crate::base::text::show;
use crate::host::descriptors::KeptDescriptor;
use crate::model::{ABI_SCOPES, Access, Guarantee, NetworkMode, Operation};
use crate::plan::Plan;
use crate::plan::mounts::MountPlan;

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

/// What a ruleset restricts besides files, as far as its ABI can.
#[derive(Clone, Copy)]
pub struct Restrictions {
    pub unix_sockets: bool,
    pub signals: bool,
    pub network: bool,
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

    pub(super) fn for_command(plan: &Plan) -> Result<Self, SandboxError> {
        let restrictions = Restrictions {
            unix_sockets: plan.holds(Guarantee::Sockets),
            signals: plan.holds(Guarantee::Signals),
            network: plan.report.network.mode == NetworkMode::None,
        };
        let mut ruleset = Self::new(plan.kernel.abi, restrictions)?;
        for rule in plan.grant.rules.iter() {
            let granted = rule.granted();
            tracing::trace!(
                "{} {} ({})",
                granted.access,
                show(rule.path()),
                granted.source
            );
            // Mounts replace the terminals, and the host's own must then have no rule.
            let is_terminals =
                granted.access == Access::Device && rule.path() == Path::new(TERMINALS);
            if is_terminals && plan.mounts.is_some() {
                continue;
            }
            ruleset.allow(
                rule.target(),
                rights_where(|operation| granted.allows(operation)),
            )?;
        }
        for descriptor in &plan.descriptors {
            ruleset.allow_reopening(descriptor);
        }
        Ok(ruleset)
    }

    /// Allows the file systems that the mounts have just made.
    pub(super) fn allow_new_file_systems(
        &mut self,
        mounts: &MountPlan,
    ) -> Result<(), SandboxError> {
        for dir in &mounts.replaced_dirs {
            self.allow_if_present(dir, Access::Write)?;
        }
        self.allow_if_present(Path::new(TERMINALS), Access::Device)?;
        // `ttyname` searches /dev, in which there is now nothing of other programs' to list.
        self.allow_if_present(Path::new("/dev"), Access::List)
    }

    /// Allows a helper to read `found`, but not to run it.
    pub fn allow_reading(&mut self, found: &Resolved) -> Result<(), SandboxError> {
        self.allow(
            found,
            rights_for(Operation::Read) | rights_for(Operation::List),
        )
    }

    /// Each path is opened and closed in turn, so that any number of grants fits under any limit on
    /// descriptors.
    fn allow(&mut self, target: &Resolved, mut rights: Rights) -> Result<(), SandboxError> {
        let handle = target.reopen().map_err(|cause| SandboxError::Reopen {
            path: target.path.as_path().into(),
            cause,
        })?;
        // What did not exist when it was checked is a directory that the launcher has made since.
        if target.exists() && !target.is_dir() {
            rights &= self.handled_for_files;
        }
        self.add_rule(handle, rights)
    }

    fn allow_if_present(&mut self, dir: &Path, access: Access) -> Result<(), SandboxError> {
        match open_exact(dir) {
            Ok(handle) => self.add_rule(handle, rights_where(|operation| access.allows(operation))),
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
