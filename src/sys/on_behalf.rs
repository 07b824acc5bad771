//! The calls that the broker makes for the command, and for which `nix` has no wrapper.

use std::ffi::CStr;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use libc::c_int;
use nix::NixPath;
use nix::errno::Errno;
use nix::unistd::Pid;

use super::descriptors;
use super::queries::Limit;

/// Unlike `nix`, this can send a real-time signal.
pub fn send_signal(process: Pid, signal: c_int) -> nix::Result<()> {
    // SAFETY: the call takes no pointer.
    Errno::result(unsafe { libc::kill(process.as_raw(), signal) }).map(drop)
}

/// Sets a limit of the process that `thread` belongs to.
pub fn set_limit(thread: Pid, resource: c_int, limit: Limit) -> nix::Result<()> {
    let values = [limit.soft, limit.hard];
    let (call, id) = (libc::SYS_prlimit64, thread.as_raw());
    // SAFETY: `values` has the layout of a new limit, and the old one is not asked for.
    Errno::result(unsafe { libc::syscall(call, id, resource, values.as_ptr(), 0usize) }).map(drop)
}

/// Reads an extended attribute into `value`, and returns its length. If `value` is empty, it only
/// returns the length.
pub fn get_attribute(path: &str, name: &CStr, value: &mut [u8]) -> nix::Result<usize> {
    let (start, room) = (value.as_mut_ptr().cast(), value.len());
    // SAFETY: both are C strings, and the kernel writes no more than `room` bytes.
    let length = path
        .with_nix_path(|path| unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), start, room) });
    Ok(Errno::result(length?)? as usize)
}

pub fn set_attribute(path: &str, name: &CStr, value: &[u8], flags: c_int) -> nix::Result<()> {
    let (start, length) = (value.as_ptr().cast(), value.len());
    // SAFETY: both are C strings, and the kernel reads `length` bytes.
    let result = path.with_nix_path(|path| unsafe {
        libc::setxattr(path.as_ptr(), name.as_ptr(), start, length, flags)
    });
    Errno::result(result?).map(drop)
}

pub fn remove_attribute(path: &str, name: &CStr) -> nix::Result<()> {
    // SAFETY: both are C strings.
    let result =
        path.with_nix_path(|path| unsafe { libc::removexattr(path.as_ptr(), name.as_ptr()) });
    Errno::result(result?).map(drop)
}

/// Makes a Landlock ruleset from the bytes of a `landlock_ruleset_attr`, which the kernel checks.
pub fn create_ruleset(attributes: &[u8]) -> nix::Result<OwnedFd> {
    let (start, length) = (attributes.as_ptr(), attributes.len());
    // SAFETY: the kernel reads `length` bytes, and returns a new descriptor.
    unsafe {
        let result = libc::syscall(libc::SYS_landlock_create_ruleset, start, length, 0);
        descriptors::take_ownership(result)
    }
}

/// In the first spare register of `landlock_restrict_self`, this says that the next two hold the
/// address and the length of a note for the broker. The kernel ignores all three.
pub const HAS_NOTE: u64 = u64::from_be_bytes(*b"inbounds");

/// Puts `ruleset` in force for the calling thread, and shows `note` to a broker that traps the call.
pub fn restrict_self(ruleset: BorrowedFd, note: &[u8]) -> nix::Result<()> {
    let (call, ruleset) = (libc::SYS_landlock_restrict_self, ruleset.as_raw_fd());
    // SAFETY: the kernel reads no memory for this call.
    let result = unsafe { libc::syscall(call, ruleset, 0, HAS_NOTE, note.as_ptr(), note.len()) };
    Errno::result(result).map(drop)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SystemVKind {
    Memory,
    Semaphores,
    Queue,
}

/// Makes a System V object that has no key. `size` counts its bytes, or its semaphores.
pub fn create_system_v(kind: SystemVKind, size: usize, flags: c_int) -> nix::Result<c_int> {
    let key = libc::IPC_PRIVATE;
    // SAFETY: none of these calls takes a pointer.
    Errno::result(unsafe {
        match kind {
            SystemVKind::Memory => libc::shmget(key, size, flags),
            SystemVKind::Semaphores => libc::semget(key, size as c_int, flags),
            SystemVKind::Queue => libc::msgget(key, flags),
        }
    })
}

pub fn remove_system_v(kind: SystemVKind, id: c_int) -> nix::Result<()> {
    // SAFETY: with this command, none of these calls reads or writes memory.
    let result = unsafe {
        match kind {
            SystemVKind::Memory => libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()),
            SystemVKind::Semaphores => libc::semctl(id, 0, libc::IPC_RMID),
            SystemVKind::Queue => libc::msgctl(id, libc::IPC_RMID, std::ptr::null_mut()),
        }
    };
    Errno::result(result).map(drop)
}

/// The process that made a segment of System V memory.
pub fn maker_of_segment(id: c_int) -> nix::Result<Pid> {
    // SAFETY: the structure holds only integers, for which all zeros is valid.
    let mut found: libc::shmid_ds = unsafe { std::mem::zeroed() };
    // SAFETY: this command writes one `shmid_ds`.
    Errno::result(unsafe { libc::shmctl(id, libc::IPC_STAT, &raw mut found) })?;
    Ok(Pid::from_raw(found.shm_cpid))
}
