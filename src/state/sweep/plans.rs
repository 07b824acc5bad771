//! Removing old plan files, but none that a running command may still need.
//!
//! A nested launch reads the plan that a variable names, for as long as the outer command runs. No
//! process of the launcher's outlives the start, so the environments in /proc say which are in use.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::Duration;

use nix::sys::sysinfo::sysinfo;
use nix::unistd::geteuid;

use super::{Slice, SweepError, remove_file};
use crate::base::examine::{self, Budget, Entry};
use crate::base::text::split_at_equals;
use crate::model::report::LAUNCH_VARIABLE;
use crate::state::Store;
use crate::state::times::{self, DAY};
use crate::state::tree::RemovalError;

/// How long a plan is kept after the last launch that had it.
const KEEP_PLANS: Duration = DAY.saturating_mul(30);
const MAX_PLANS: usize = 1_000_000;
/// The kernel's limit on process ids.
const MAX_PROCESSES: usize = 1 << 22;

impl Slice<'_> {
    pub(super) fn remove_old_plans(&mut self, workspace: &Store) -> Result<(), SweepError> {
        for plan in plans_of(workspace)? {
            self.looks += 1;
            // Reading /proc takes a while, during which a launch may take the plan up again.
            if is_old(&plan)? && !self.may_be_needed(&plan, workspace)? && is_old(&plan)? {
                self.pay_for_removal(&plan.path)?;
                remove_file(&plan.path)?;
            }
        }
        Ok(())
    }

    /// No variable names a recorder's socket, so any running command may need it.
    fn may_be_needed(&self, plan: &Entry, workspace: &Store) -> Result<bool, SweepError> {
        if plan.kind.is_socket() {
            return self.may_be_running(workspace);
        }
        Ok(self.plans_in_use.may_include(plan))
    }

    pub(super) fn may_be_running(&self, workspace: &Store) -> Result<bool, SweepError> {
        let plans = plans_of(workspace)?;
        Ok(plans.iter().any(|plan| self.plans_in_use.may_include(plan)))
    }

    pub(super) fn pay_for_removal(&self, path: &Path) -> Result<(), RemovalError> {
        self.removals.spend(path).or(Err(RemovalError::Unfinished))
    }
}

fn plans_of(workspace: &Store) -> Result<Vec<Entry>, SweepError> {
    match workspace.reports_dir() {
        Some(dir) => Ok(examine::entries(&dir, &Budget::of(MAX_PLANS))?),
        None => Ok(Vec::new()),
    }
}

fn is_old(plan: &Entry) -> Result<bool, SweepError> {
    let meta = examine::metadata(&plan.path)?;
    let is_launchers = plan.kind.is_file() || plan.kind.is_socket();
    Ok(is_launchers && meta.is_some_and(|meta| !times::is_within(&meta, KEEP_PLANS)))
}

/// The names of the plan files that processes have, which are read when they are first needed.
/// There is no set if that cannot be told.
#[derive(Default)]
pub struct PlansInUse(OnceCell<Option<BTreeSet<OsString>>>);

impl PlansInUse {
    fn may_include(&self, plan: &Entry) -> bool {
        match self.0.get_or_init(named_by_processes) {
            Some(names) => names.contains(plan.name()),
            None => true,
        }
    }
}

fn named_by_processes() -> Option<BTreeSet<OsString>> {
    // A /proc that does not show this process shows no command either.
    fs::metadata("/proc/self/environ").ok()?;
    // A plan's time may be a day behind its last launch.
    let may_have_old_commands = sysinfo().ok()?.uptime() > KEEP_PLANS - DAY;

    let mut names = BTreeSet::new();
    for process in examine::entries(Path::new("/proc"), &Budget::of(MAX_PROCESSES)).ok()? {
        if !process.name().as_bytes().iter().all(u8::is_ascii_digit) {
            continue;
        }
        match fs::read(process.path.join("environ")) {
            Ok(environment) => names.extend(plan_named_in(&environment)),
            // A process can close its environment to other processes.
            Err(_) if may_have_old_commands && may_be_a_command(&process.path) => return None,
            Err(_) => {}
        }
    }
    Some(names)
}

fn plan_named_in(environment: &[u8]) -> Option<OsString> {
    for variable in environment.split(|&byte| byte == 0) {
        if let (name, Some(path)) = split_at_equals(OsStr::from_bytes(variable))
            && name == LAUNCH_VARIABLE
        {
            return Some(Path::new(path).file_name()?.to_owned());
        }
    }
    None
}

/// Whether the process is the user's, and has no_new_privs as every command does.
fn may_be_a_command(process: &Path) -> bool {
    let status = fs::read(process.join("status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    status.contains(&format!("\nUid:\t{}\t", geteuid())) && status.contains("\nNoNewPrivs:\t1")
}
