//! The descendants of this process, for a supervisor that is to end them.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;

use super::process_table::{
    has_no_thread_left, last_pid, listed_pids, parse_pid, pid_max, proc_hides_processes,
    read_about, rest_of_line,
};
use super::{Process, RunningError};

/// How many of the pids that were given out last are taken for recent.
const RECENT_PIDS: u32 = 64;

/// The living descendants that /proc shows, each after its parent.
pub fn descendants() -> Result<Vec<Process>, RunningError> {
    let mut by_parent: HashMap<u32, Vec<Process>> = HashMap::new();
    for pid in listed_pids()? {
        if let Some((parent, process)) = living(pid)? {
            by_parent.entry(parent).or_default().push(process);
        }
    }
    let mut found = by_parent.remove(&std::process::id()).unwrap_or_default();
    let mut searched = 0;
    while let Some(process) = found.get(searched) {
        let children = by_parent.remove(&process.pid);
        found.extend(children.into_iter().flatten());
        searched += 1;
    }
    Ok(found)
}

/// A process with the pid of its parent.
fn living(pid: u32) -> Result<Option<(u32, Process)>, RunningError> {
    let status = read_about(pid, "status")?;
    let field = |name: &str| rest_of_line(&status, &format!("{name}:\t"));
    if has_no_thread_left(&status) {
        return Ok(None);
    }
    let name = OsStr::from_bytes(field("Name").unwrap_or_default()).into();
    let parent = field("PPid").and_then(parse_pid);
    Ok(parent.map(|parent| (parent, Process { pid, name })))
}

/// Every child, also one that /proc hides.
pub fn children() -> Result<Vec<u32>, RunningError> {
    if proc_hides_processes()? {
        return Ok((1..pid_max()?).filter(|&pid| is_child(pid)).collect());
    }
    let mut pids = listed_pids()?;
    pids.retain(|&pid| is_child(pid));
    Ok(pids)
}

/// The newest children first. This is quick enough to catch one that keeps forking and exiting.
pub fn newest_children() -> Result<impl Iterator<Item = u32>, RunningError> {
    let last = last_pid()?;
    let recent = last.saturating_sub(RECENT_PIDS).max(1)..=last;
    Ok(recent.rev().filter(|&pid| is_child(pid)))
}

/// No other process can get the pid of a child until this process has waited for it.
pub fn is_child(pid: u32) -> bool {
    let only_looking = WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::__WALL | only_looking;
    waitid(Id::Pid(Pid::from_raw(pid as libc::pid_t)), flags) != Err(Errno::ECHILD)
}
