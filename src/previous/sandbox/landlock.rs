//! The plan's rules, as a Landlock ruleset.

use std::os::fd::AsFd;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetStatus, Scope, make_bitflags,
};

use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs::{self, Kind};
use crate::previous::grant::Access;
use crate::previous::plan::Plan;
use crate::previous::plan::guarantee::{ABI_SCOPES, Guarantee};
use crate::previous::plan::mounts::Layout;
use crate::previous::policy::schema::Mode;
use crate::previous::text::show;

type Rights = BitFlags<AccessFs>;

const READ: Rights = make_bitflags!(AccessFs::{ReadFile | ReadDir | Execute});
const DEVICE: Rights =
    make_bitflags!(AccessFs::{ReadFile | ReadDir | WriteFile | Truncate | IoctlDev});
/// Not the making of devices, and not reaching sockets.
const WRITE: Rights = make_bitflags!(AccessFs::{
    ReadFile | ReadDir | Execute | WriteFile | Truncate | RemoveDir | RemoveFile
        | MakeDir | MakeReg | MakeSock | MakeFifo | MakeSym | Refer
});

pub struct Ruleset {
    created: RulesetCreated,
    abi: ABI,
    handled: Rights,
}

impl Ruleset {
    /// Denies all file access that `abi` can, and whichever of the other three are set.
    pub fn empty(abi: u32, sockets: bool, signals: bool, no_network: bool) -> Result<Self> {
        let mut scopes = BitFlags::EMPTY;
        scopes.set(Scope::AbstractUnixSocket, sockets && abi >= ABI_SCOPES);
        scopes.set(Scope::Signal, signals && abi >= ABI_SCOPES);
        let abi = ABI::from(abi as i32);
        let mut handled = AccessFs::from_all(abi);
        handled.set(
            AccessFs::ResolveUnix,
            sockets && handled.contains(AccessFs::ResolveUnix),
        );
        let ports = if no_network {
            AccessNet::from_all(abi)
        } else {
            BitFlags::EMPTY
        };
        let create = || {
            // The default would drop, in silence, whatever the kernel turns out to lack.
            let mut ruleset = landlock::Ruleset::default()
                .set_compatibility(CompatLevel::HardRequirement)
                .handle_access(handled)?;
            if !scopes.is_empty() {
                ruleset = ruleset.scope(scopes)?;
            }
            if !ports.is_empty() {
                ruleset = ruleset.handle_access(ports)?;
            }
            ruleset.create()
        };
        Ok(Self {
            created: create().context(|| "cannot create a Landlock ruleset")?,
            abi,
            handled,
        })
    }

    pub fn new(plan: &Plan) -> Result<Self> {
        let (sockets, signals) = (
            plan.holds(Guarantee::Sockets),
            plan.holds(Guarantee::Signals),
        );
        let mut ruleset = Self::empty(
            plan.host.abi,
            sockets,
            signals,
            plan.report.network.mode == Mode::None,
        )?;
        // One descriptor at a time, so that any number of grants fits under any limit.
        for rule in plan.grant.rules.iter() {
            let path = &rule.target.path;
            tracing::trace!("{:?} {} ({})", rule.access, show(path), rule.source);
            let rights = match rule.access {
                // The mount layer replaces it, and a rule on the original is not wanted.
                Access::Device if plan.layout.is_some() && path == Path::new("/dev/pts") => {
                    continue;
                }
                Access::Write if rule.chosen => WRITE | AccessFs::ResolveUnix,
                Access::Write => WRITE,
                Access::Read => READ,
                Access::Device => DEVICE,
                Access::Socket => AccessFs::ResolveUnix.into(),
                Access::List => AccessFs::ReadDir.into(),
            };
            let handle = rule
                .target
                .reopen()
                .context(|| format!("cannot grant {}", show(path)))?;
            ruleset.allow(
                handle,
                rights,
                rule.target.is_dir() || rule.target.inode.is_none(),
            )?;
        }
        // `>/dev/stderr` opens the caller's file or terminal anew.
        for fd in plan
            .descriptors
            .iter()
            .filter(|fd| [Kind::FILE, Kind::CHAR_DEVICE].contains(&fd.inode.kind))
        {
            let mut rights = Rights::EMPTY;
            rights.set(AccessFs::ReadFile, fd.readable);
            rights.set(AccessFs::WriteFile | AccessFs::Truncate, fd.writable);
            rights.set(
                AccessFs::IoctlDev,
                fd.inode.kind == Kind::CHAR_DEVICE && (fd.readable || fd.writable),
            );
            // A memfd has no place in the tree; Landlock takes no rule for it and needs none.
            let _ = ruleset.allow(fd, rights, false);
        }
        Ok(ruleset)
    }

    /// Adds the file systems that the mount layer has just made.
    pub fn add_private(&mut self, layout: &Layout) -> Result<()> {
        let dirs = layout.private.iter().map(|dir| (dir.as_path(), WRITE));
        // `ttyname` searches /dev, in which there is now nothing of other programs' to list.
        for (dir, rights) in dirs.chain([
            ("/dev/pts".as_ref(), DEVICE),
            ("/dev".as_ref(), AccessFs::ReadDir.into()),
        ]) {
            fs::open_exact(dir).map_or(Ok(()), |dir| self.allow(dir, rights, true))?;
        }
        Ok(())
    }

    pub fn allow_reading(&mut self, found: &fs::Resolved) -> Result<()> {
        self.allow(
            found.reopen().context(|| show(&found.path))?,
            READ & !AccessFs::Execute,
            found.is_dir(),
        )
    }

    fn allow(&mut self, handle: impl AsFd, rights: Rights, is_dir: bool) -> Result<()> {
        let rights = rights
            & self.handled
            & if is_dir {
                Rights::ALL
            } else {
                AccessFs::from_file(self.abi)
            };
        if !rights.is_empty() {
            (&mut self.created)
                .add_rule(PathBeneath::new(handle, rights))
                .context(|| "cannot add a Landlock rule")?;
        }
        Ok(())
    }

    /// Also sets no_new_privs.
    pub fn restrict(self) -> Result<()> {
        let status = self
            .created
            .restrict_self()
            .context(|| "cannot apply Landlock (it nests 16 deep at most)")?;
        if status.ruleset != RulesetStatus::FullyEnforced || !status.no_new_privs {
            refuse!("the kernel applied only part of the Landlock ruleset; please report this");
        }
        Ok(())
    }
}
