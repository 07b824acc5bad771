//! Questions to the kernel that change nothing.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::Pid;

/// A launch's seccomp filter answers `acct` with this error. No kernel does, so the answer tells a
/// launcher that it is inside another launch.
pub const INSIDE_A_LAUNCH: Errno = Errno::EDOM;

/// Whether this process is under any seccomp filter, such as a container's.
pub fn has_seccomp_filter() -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) > 0 }
}

/// Whether this process is under the seccomp filter of a launch.
pub fn is_inside_a_launch() -> bool {
    if !has_seccomp_filter() {
        return false;
    }
    let invalid_address = 1usize;
    // SAFETY: the kernel checks the address, so the call can only fail.
    let result = unsafe { libc::syscall(libc::SYS_acct, invalid_address) };
    Errno::result(result) == Err(INSIDE_A_LAUNCH)
}

/// The kernel's Landlock ABI. The kernel itself is asked, since securityfs is often not mounted.
pub fn landlock_abi() -> nix::Result<u32> {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag the call takes a null pointer and size 0, and only returns a number.
    let result = unsafe {
        libc::syscall(
            libc::SYS_landlock_create_ruleset,
            0usize,
            0usize,
            ASK_VERSION,
        )
    };
    Ok(Errno::result(result)? as u32)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub soft: u64,
    pub hard: u64,
}

/// The `RLIMIT_LOCKS` of a process or thread.
pub fn lock_limit(pid: u32) -> nix::Result<Limit> {
    limit(
        Pid::from_raw(pid as libc::pid_t),
        libc::RLIMIT_LOCKS as libc::c_int,
    )
}

/// A limit of a process or thread.
pub fn limit(pid: Pid, resource: libc::c_int) -> nix::Result<Limit> {
    let mut values = [0u64; 2];
    // SAFETY: there is no new limit to read, and `values` has the layout of the old one.
    let result = unsafe {
        libc::syscall(
            libc::SYS_prlimit64,
            pid.as_raw(),
            resource,
            0usize,
            values.as_mut_ptr(),
        )
    };
    Errno::result(result)?;
    let [soft, hard] = values;
    Ok(Limit { soft, hard })
}

/// Succeeds if the kernel lets this process inspect `thread`, as a debugger would. Yama has no say
/// in that, and Landlock allows it only for a thread that is under all of this one's rulesets.
pub fn check_right_to_inspect(thread: Pid) -> nix::Result<()> {
    let (mut address, mut length) = (0usize, 0usize);
    let (call, id) = (libc::SYS_get_robust_list, thread.as_raw());
    // SAFETY: the call writes one word to each of the two places.
    Errno::result(unsafe { libc::syscall(call, id, &raw mut address, &raw mut length) }).map(drop)
}

/// Whether `thread` is one of this process's own.
pub fn is_own_thread(thread: Pid) -> bool {
    const NO_SIGNAL: libc::c_int = 0;
    let (call, process) = (libc::SYS_tgkill, std::process::id());
    // SAFETY: the call takes no pointer, and sends nothing.
    let result = unsafe { libc::syscall(call, process, thread.as_raw(), NO_SIGNAL) };
    Errno::result(result) != Err(Errno::ESRCH)
}

pub fn is_mount_point(path: &Path) -> bool {
    let Ok(path) = CString::new(path.as_os_str().as_bytes()) else {
        return false;
    };
    // SAFETY: `statx` is plain data, for which all zeros is valid.
    let mut found: libc::statx = unsafe { std::mem::zeroed() };
    let flags = libc::AT_SYMLINK_NOFOLLOW;
    // SAFETY: the path is a C string, and `found` is what the call writes.
    let result = unsafe { libc::statx(libc::AT_FDCWD, path.as_ptr(), flags, 0, &mut found) };
    result == 0 && found.stx_attributes & libc::STATX_ATTR_MOUNT_ROOT as u64 != 0
}

/// The path that this program was started by, before any link was followed.
pub fn executed_path() -> Option<PathBuf> {
    // SAFETY: the call takes no pointer.
    let address = unsafe { libc::getauxval(libc::AT_EXECFN) } as *const libc::c_char;
    // SAFETY: the kernel has put a C string there, which lasts as long as the process.
    let path = (!address.is_null()).then(|| unsafe { CStr::from_ptr(address) })?;
    Some(OsStr::from_bytes(path.to_bytes()).into())
}
