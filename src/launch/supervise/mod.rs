//! The supervisor: it gives a run an end, and says how that went.
//!
//! It is the reaper of `helper/parent/`, so every process of the run is its descendant, whatever
//! session that has founded. It stays outside the sandbox, where the `signals` guarantee keeps the
//! command from reaching it, and where it can review the workspace as the user would.

mod leftovers;
mod summary;

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Instant;

use nix::sys::prctl;
use nix::unistd::{dup2_stderr, geteuid};

use super::audit::{Audit, RefusedLog};
use crate::base::status;
use crate::helper::parent::{self, Reaper, Role};
use crate::helper::{DecisionLog, Failure, HelperError, Leash, Starting, report_readiness};
use crate::host::Caller;
use crate::model::{ReviewOutcome, RunEnd, Supervision};
use crate::plan::Plan;
use crate::state::running::{self, Mark};
use crate::sys::capabilities;
use summary::Summary;

const NAME: &str = "supervisor";

/// Reviews a workspace as `inbounds review` does.
pub type Reviewer = fn(&Caller, &Path) -> ReviewOutcome;

/// What a launch has by the time that it is supervised.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub plan: &'a Plan,
    pub audit: &'a Audit,
    pub checkpoint: Option<u64>,
    pub reviewer: Reviewer,
}

struct Supervisor<'a> {
    run: Run<'a>,
    supervision: Supervision,
    /// It tells the command's processes from the broker's.
    mark: Option<Mark>,
    refused: Option<RefusedLog>,
    leash: Leash,
    stderr: OwnedFd,
}

/// If the plan has a supervisor, this returns only in that one's child, once it is ready.
pub fn start(run: Run, leash: Option<Leash>) -> Result<(), HelperError> {
    let Some((supervision, leash)) = run.plan.report.supervision.zip(leash) else {
        return Ok(());
    };
    // Only this process can wait for that child.
    run.plan.kernel.wait_for_rehearsal();
    let channel = Supervisor::new(run, supervision, leash).and_then(Supervisor::stay_behind);
    let channel = channel.map_err(|cause| HelperError::Spawn { name: NAME, cause })?;
    Starting::new(NAME, channel).complete(&[])
}

impl<'a> Supervisor<'a> {
    fn new(run: Run<'a>, supervision: Supervision, leash: Leash) -> io::Result<Self> {
        running::check_pid_namespace().map_err(io::Error::other)?;
        let mut mark = None;
        // A nested launch has no broker of its own, and no mark.
        if !run.plan.caller.is_nested() {
            mark = Mark::of(&run.plan.store).map_err(io::Error::other)?;
        }
        Ok(Self {
            run,
            supervision,
            mark,
            refused: RefusedLog::open_at_end(run.plan),
            leash,
            stderr: io::stderr().as_fd().try_clone_to_owned()?,
        })
    }

    /// Returns the child's end of the channel on which the supervisor says that it is ready.
    fn stay_behind(self) -> io::Result<UnixStream> {
        let beneath = parent::leave_launcher(Role::Supervisor)?;
        let (childs_end, channel) = UnixStream::pair()?;
        let mut keep = self.run.audit.descriptors();
        keep.extend([channel.as_raw_fd(), self.stderr.as_raw_fd()]);
        keep.push(self.leash.descriptor());
        keep.extend(self.refused.as_ref().map(RefusedLog::descriptor));

        beneath.leave_reaper(keep, |reaper, ready| {
            let ready = ready.map_err(Failure::Detach).and_then(|()| self.prepare());
            // If this has failed, the child refuses the launch, and the run ends with that.
            report_readiness(channel, ready);
            self.supervise(reaper);
        })?;
        Ok(childs_end)
    }

    fn prepare(&self) -> Result<(), Failure> {
        dup2_stderr(&self.stderr).map_err(|errno| Failure::Begin(errno.into()))?;
        // After `--user`, root's capabilities are still permitted.
        if !geteuid().is_root() {
            capabilities::drop_all().map_err(Failure::Begin)?;
        }
        // Its memory holds the caller's whole environment: no core dump, and no debugger.
        prctl::set_dumpable(false).map_err(Failure::Dumpable)
    }

    fn supervise(self, mut reaper: Reaper) {
        let began = Instant::now();
        let deadline = self.supervision.timeout().map(|timeout| began + timeout);
        let raw_status = reaper.wait_for_command(deadline);
        let has_broker = self.run.plan.own_broker().is_some();
        let leftovers = leftovers::end_all(&mut reaper, self.mark, has_broker);
        let duration = began.elapsed();
        self.leash.end_helpers();

        let end = RunEnd {
            status: status::as_a_shell_reports(ExitStatus::from_raw(raw_status)),
            signal: ExitStatus::from_raw(reaper.status().unwrap_or(0)).signal(),
            timed_out: reaper.has_timed_out(),
            duration_ms: duration.as_millis() as u64,
            processes_ended: leftovers.ended,
            processes_left: leftovers.left,
            review: self.run.review(),
        };
        let summary = Summary {
            // The log comes first, since nobody may be reading stderr.
            log_failure: self.run.audit.log_end(&end).err(),
            end: &end,
            timeout: self.supervision.timeout(),
            ended: &leftovers.named,
            refused: self.refused.map(|log| log.refusals_of(reaper.launcher())),
            checkpoint: self.run.checkpoint,
        };
        summary.print(self.run.plan.quiet);
        reaper.end_launcher(raw_status);
    }
}

impl Run<'_> {
    fn review(&self) -> ReviewOutcome {
        let plan = self.plan;
        match plan.workspace() {
            Some(workspace) if !plan.caller.is_nested() => (self.reviewer)(&plan.caller, workspace),
            _ => ReviewOutcome::Skipped,
        }
    }
}
