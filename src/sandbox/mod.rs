//! Turns a plan into the state of this process, and then into the command.
//!
//! There are three stages: [`isolate`], [`Isolated::restrict`] and [`Enforced::exec`]. Each
//! consumes the one before, so the command cannot start until every restriction is in force. The
//! launcher has one thread throughout, so everything done here holds for the whole process.

mod covers;
mod error;
pub mod landlock;
mod mounts;
mod scratch;
pub mod seccomp;

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use caps::Capability;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::unistd::{execvpe, fchdir};
use tracing::debug;

use crate::base::files::open_exact;
use crate::base::text::{say, show};
use crate::host::Namespaces;
use crate::host::descriptors::KeptDescriptor;
use crate::model::Guarantee;
use crate::plan::Plan;
use crate::plan::mounts::MountPlan;
use crate::state::running::Mark;
use crate::sys::namespaces::{self, NewNamespaces};
use crate::sys::{capabilities, descriptors};
pub use error::SandboxError;
use landlock::Ruleset;
use seccomp::Filter;

/// This process is in the launch's namespaces, if it has any, but is not yet restricted.
pub struct Isolated<'a> {
    plan: &'a Plan,
    /// The ruleset that the launch's own broker has too, until it is in force.
    shared: Option<Ruleset>,
    ruleset: Ruleset,
    mark: Option<Mark>,
}

/// Proof that every restriction of a plan is in force on this process. Nothing else can start the
/// command.
pub struct Enforced<'a> {
    plan: &'a Plan,
    /// It receives the calls that the filter traps, and is for the launch's own broker.
    listener: Option<OwnedFd>,
}

pub fn isolate(plan: &Plan) -> Result<Isolated<'_>, SandboxError> {
    // A nested launch keeps the outer launch's mark, since that launch has the review record.
    let mark = if plan.caller.is_nested() {
        None
    } else {
        // This looks at the state directory, which the mounts may hide.
        Mark::of(&plan.store)?
    };
    // The ruleset is built before the mounts, because a rule binds an inode and not a path.
    debug!("building the Landlock ruleset");
    trace_rules(plan);
    let mut shared = Ruleset::shared(plan)?;
    let mut ruleset = Ruleset::for_command(plan)?;
    if let Some(mount_plan) = &plan.mounts {
        let has_kept_dir = make_kept_dir(plan, mount_plan);
        debug!("entering namespaces");
        namespaces::enter(new_namespaces(plan)).map_err(SandboxError::Namespaces)?;
        debug!("mounting");
        mounts::apply(mount_plan, has_kept_dir)?;
        if let Some(shared) = &mut shared {
            shared.allow_new_file_systems(mount_plan, &[])?;
        }
        let withheld = plan.broker.as_ref().map(|broker| &*broker.bounds.withheld);
        ruleset.allow_new_file_systems(mount_plan, withheld.unwrap_or_default())?;
    }
    Ok(Isolated {
        plan,
        shared,
        ruleset,
        mark,
    })
}

/// Returns whether there is one. A disk that a command has filled must not stop later launches.
fn make_kept_dir(plan: &Plan, mounts: &MountPlan) -> bool {
    let Some(kept) = &mounts.kept else {
        return false;
    };
    let made = plan.store.make_kept_tmp(&kept.dir);
    if let Err(cause) = &made {
        let dir = show(&kept.dir);
        say(&format!(
            "cannot make {dir}, so /tmp is lost when this launch ends: {cause}"
        ));
    }
    made.is_ok()
}

fn trace_rules(plan: &Plan) {
    for rule in plan.grant.rules.iter() {
        let granted = rule.granted();
        tracing::trace!("{} {} ({})", granted.access, granted.path, granted.source);
    }
}

fn new_namespaces(plan: &Plan) -> NewNamespaces {
    NewNamespaces {
        user: plan.kernel.namespaces == Namespaces::ThroughUserNamespace,
        ipc: plan.holds(Guarantee::Ipc),
        network: plan.proxy.is_some() && plan.kernel.has_network_namespace,
    }
}

impl<'a> Isolated<'a> {
    /// Puts in force what the broker is to inherit: the shared ruleset, and the loss of every
    /// capability that it does not need. It does nothing the second time.
    pub fn restrict_to_grant(&mut self) -> Result<(), SandboxError> {
        let (Some(shared), Some(broker)) = (self.shared.take(), &self.plan.broker) else {
            return Ok(());
        };
        let kept = broker
            .needs_capability
            .then_some(Capability::CAP_SYS_PTRACE);
        capabilities::drop_all_but(kept).map_err(SandboxError::Capabilities)?;
        shared.restrict()
    }

    pub fn restrict(mut self) -> Result<Enforced<'a>, SandboxError> {
        let plan = self.plan;
        self.restrict_to_grant()?;
        debug!("dropping capabilities");
        capabilities::drop_all().map_err(SandboxError::Capabilities)?;
        // This comes after the mounts, which the old directory would lead past, and is done without
        // capabilities, so that a directory which the command cannot enter is refused now.
        enter_start_dir(plan).map_err(|cause| SandboxError::StartDir {
            path: plan.start_dir.path.as_path().into(),
            cause,
        })?;
        debug!("applying Landlock");
        match &plan.broker {
            Some(broker) if plan.own_broker().is_none() => {
                self.ruleset.restrict_announcing(&broker.bounds)?;
            }
            _ => self.ruleset.restrict()?,
        }
        if let Some(mark) = self.mark {
            mark.apply().map_err(SandboxError::Mark)?;
        }
        debug!("applying seccomp");
        let filter = Filter::for_command(plan);
        let mut listener = None;
        if plan.own_broker().is_some() {
            listener = Some(filter.install_with_listener()?);
        } else {
            filter.install()?;
        }
        debug!("closing descriptors");
        keep_only(&plan.descriptors).map_err(SandboxError::Descriptors)?;
        Ok(Enforced { plan, listener })
    }
}

fn enter_start_dir(plan: &Plan) -> io::Result<()> {
    let dir = &plan.start_dir;
    let opened = match &plan.mounts {
        Some(mounts) if mounts.covers(&dir.path) => open_exact(&dir.path)?,
        _ => dir.reopen()?,
    };
    Ok(fchdir(opened)?)
}

/// The other descriptors stay open until exec, since the audit log is among them.
fn keep_only(kept: &[KeptDescriptor]) -> io::Result<()> {
    descriptors::close_others_on_exec()?;
    for descriptor in kept {
        fcntl(descriptor.fd, FcntlArg::F_SETFD(FdFlag::empty()))?;
    }
    Ok(())
}

impl Enforced<'_> {
    /// Until the broker has this, a trapped call would wait for ever.
    pub fn take_listener(&mut self) -> Option<OwnedFd> {
        self.listener.take()
    }

    /// Becomes the command, with the same pid, terminal, signal mask and signal dispositions.
    pub fn exec(self, program: &Path) -> Result<Infallible, SandboxError> {
        let mut argv = Vec::new();
        for word in &self.plan.argv {
            argv.push(c_string(word.clone())?);
        }
        let mut env = Vec::new();
        for (name, value) in &self.plan.env {
            env.push(c_string([name.as_os_str(), value].join(OsStr::new("=")))?);
        }
        debug!("exec {}", show(program));
        let Err(errno) = execvpe(&c_string(program.into())?, &argv, &env);
        Err(SandboxError::from_exec(program, errno))
    }
}

fn c_string(text: OsString) -> Result<CString, SandboxError> {
    Ok(CString::new(text.into_vec())?)
}
