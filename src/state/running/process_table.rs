//! What the kernel says about the machine's processes.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::errno::Errno;
use nix::sys::resource::RLIM_INFINITY;

use super::RunningError;
use crate::sys::queries::{self, Limit};

/// Each ends with the pid that was given out last. Not every kernel has the first, and a container
/// may imitate the second.
const LAST_PID_FILES: [&str; 2] = ["/proc/sys/kernel/ns_last_pid", "/proc/loadavg"];
const PID_MAX_FILE: &str = "/proc/sys/kernel/pid_max";

pub fn has_gone(pid: u32) -> bool {
    matches!(queries::lock_limit(pid), Err(Errno::ESRCH))
}

/// When a living process began, in ticks since the machine did.
pub fn start_time(pid: u32) -> Option<u64> {
    /// The fields are counted from the one after the program's name, which may hold any byte.
    const FIELD: usize = 19;
    let stat = read_about(pid, "stat").ok()?;
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields = Vec::from_iter(after_name.split_whitespace());
    let has_ended = fields.first() == Some(&"Z");
    fields.get(FIELD).filter(|_| !has_ended)?.parse().ok()
}

pub fn check_pid_namespace() -> Result<(), RunningError> {
    let link = "/proc/self";
    let own_entry = fs::read_link(link).map_err(|cause| unreadable(link, cause))?;
    if parse_pid(own_entry.as_os_str().as_bytes()) != Some(std::process::id()) {
        return Err(RunningError::ForeignProc);
    }
    Ok(())
}

/// With `hidepid`, /proc leaves out the user's own processes that forbid debugging.
pub fn proc_hides_processes() -> Result<bool, RunningError> {
    let file = "/proc/self/mounts";
    let mounts = fs::read(file).map_err(|cause| unreadable(file, cause))?;
    for line in String::from_utf8_lossy(&mounts).lines() {
        if line.contains(" /proc proc ") && line.contains(",hidepid=") {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn listed_pids() -> Result<Vec<u32>, RunningError> {
    let dir = "/proc";
    let mut pids = Vec::new();
    for entry in fs::read_dir(dir).map_err(|cause| unreadable(dir, cause))? {
        let entry = entry.map_err(|cause| unreadable(dir, cause))?;
        pids.extend(parse_pid(entry.file_name().as_bytes()));
    }
    Ok(pids)
}

pub fn last_pid() -> Result<u32, RunningError> {
    let [preferred, other] = LAST_PID_FILES;
    last_number_in(preferred).or_else(|_| last_number_in(other))
}

/// Every pid is below this number.
pub fn pid_max() -> Result<u32, RunningError> {
    last_number_in(PID_MAX_FILE)
}

fn last_number_in(file: &str) -> Result<u32, RunningError> {
    let text = fs::read_to_string(file).map_err(|cause| unreadable(file, cause))?;
    let last_word = text.split_whitespace().next_back().unwrap_or_default();
    parse_pid(last_word.as_bytes()).ok_or_else(|| unreadable(file, io::ErrorKind::InvalidData))
}

/// A file in /proc/PID. It is empty if the process has gone, or if /proc hides it.
pub fn read_about(pid: u32, name: &str) -> Result<Vec<u8>, RunningError> {
    let file = PathBuf::from(format!("/proc/{pid}/{name}"));
    match fs::read(&file) {
        Ok(text) => Ok(text),
        Err(cause) => match cause.raw_os_error() {
            Some(libc::ENOENT | libc::ESRCH | libc::EPERM | libc::EACCES) => Ok(Vec::new()),
            _ => Err(unreadable(file, cause)),
        },
    }
}

/// The `RLIMIT_LOCKS` that /proc shows for a process, whoever owns it.
pub fn listed_lock_limit(pid: u32) -> Result<Option<Limit>, RunningError> {
    Ok(parse_lock_limit(&read_about(pid, "limits")?))
}

fn parse_lock_limit(limits: &[u8]) -> Option<Limit> {
    let columns = str::from_utf8(rest_of_line(limits, "Max file locks")?).ok()?;
    let mut values = columns.split_whitespace().map(|word| match word {
        "unlimited" => Some(RLIM_INFINITY),
        number => number.parse().ok(),
    });
    let soft = values.next()??;
    let hard = values.next()??;
    Some(Limit { soft, hard })
}

/// The kernel escapes a newline in a process's name, so a name cannot pass for another line.
pub fn rest_of_line<'a>(text: &'a [u8], start: &str) -> Option<&'a [u8]> {
    let mut lines = text.split(|&byte| byte == b'\n');
    lines.find_map(|line| line.strip_prefix(start.as_bytes()))
}

/// The first thread of a process stays as a zombie while the others run.
pub fn has_no_thread_left(status: &[u8]) -> bool {
    let is_zombie = rest_of_line(status, "State:\t").is_some_and(|state| state.starts_with(b"Z"));
    is_zombie && rest_of_line(status, "Threads:\t") == Some(b"1")
}

pub fn parse_pid(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}

fn unreadable(path: impl AsRef<Path>, cause: impl Into<io::Error>) -> RunningError {
    RunningError::Unreadable {
        path: path.as_ref().into(),
        cause: cause.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn proc_and_the_system_call_give_the_same_limit() {
        let pid = std::process::id();
        let from_proc = listed_lock_limit(pid).unwrap();
        assert_eq!(from_proc, Some(queries::lock_limit(pid).unwrap()));
    }
}
