//! Reading the many spellings of each call into one value. Memory is read here and never again.

use std::ffi::{CString, OsString};
use std::os::fd::RawFd;
use std::os::unix::ffi::OsStringExt;

use libc::{AT_EMPTY_PATH, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, c_int};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use nix::sys::time::TimeSpec;

use crate::helper::broker::call::Call;
use crate::helper::broker::lookup::{Held, LastLink, Lookup, Named};

/// The kernel's own limit on the value of an extended attribute.
const MAX_ATTRIBUTE_BYTES: u64 = 64 << 10;

/// An existing file that a call is about.
pub enum Subject {
    Descriptor(RawFd),
    Path(Named, LastLink),
}

impl Subject {
    pub fn open(&self, call: &Call) -> nix::Result<Held> {
        match self {
            Self::Descriptor(number) => Lookup::new(call).descriptor(*number),
            Self::Path(named, last) => Lookup::new(call).file(named, *last),
        }
    }
}

pub enum WriteCall {
    Open(Named, OFlag, Mode),
    MakeDir(Named, Mode),
    /// The mode includes the kind of file.
    MakeNode(Named, libc::mode_t),
    /// The link's text comes first.
    Symlink(OsString, Named),
    /// With the flags of `unlinkat`.
    Remove(Named, c_int),
    /// With the flags of `renameat2`.
    Rename(Named, Named, u32),
    Link(Subject, Named),
    Truncate(Subject, i64),
}

impl WriteCall {
    pub fn read(call: &Call) -> nix::Result<Option<Self>> {
        Ok(Some(match call.number() {
            libc::SYS_openat => Self::Open(at(call, 0)?, open_flags(call, 2), mode(call, 3)),
            libc::SYS_mkdirat => Self::MakeDir(at(call, 0)?, mode(call, 2)),
            libc::SYS_mknodat => Self::MakeNode(at(call, 0)?, call.int(2) as libc::mode_t),
            libc::SYS_symlinkat => Self::Symlink(call.text(0)?, at(call, 1)?),
            libc::SYS_unlinkat => Self::Remove(at(call, 0)?, call.int(2)),
            libc::SYS_renameat => Self::Rename(at(call, 0)?, at(call, 2)?, 0),
            libc::SYS_renameat2 => Self::Rename(at(call, 0)?, at(call, 2)?, call.int(4) as u32),
            libc::SYS_linkat => Self::Link(source_of_link(call)?, at(call, 2)?),
            libc::SYS_truncate => Self::Truncate(followed(call)?, call.word(1) as i64),
            _ => return Self::read_older(call),
        }))
    }

    #[cfg(target_arch = "x86_64")]
    fn read_older(call: &Call) -> nix::Result<Option<Self>> {
        let as_creat = OFlag::O_CREAT | OFlag::O_WRONLY | OFlag::O_TRUNC;
        Ok(Some(match call.number() {
            libc::SYS_open => Self::Open(plain(call, 0)?, open_flags(call, 1), mode(call, 2)),
            libc::SYS_creat => Self::Open(plain(call, 0)?, as_creat, mode(call, 1)),
            libc::SYS_mkdir => Self::MakeDir(plain(call, 0)?, mode(call, 1)),
            libc::SYS_mknod => Self::MakeNode(plain(call, 0)?, call.int(1) as libc::mode_t),
            libc::SYS_symlink => Self::Symlink(call.text(0)?, plain(call, 1)?),
            libc::SYS_unlink => Self::Remove(plain(call, 0)?, 0),
            libc::SYS_rmdir => Self::Remove(plain(call, 0)?, libc::AT_REMOVEDIR),
            libc::SYS_rename => Self::Rename(plain(call, 0)?, plain(call, 1)?, 0),
            libc::SYS_link => Self::Link(unfollowed(call)?, plain(call, 1)?),
            _ => return Ok(None),
        }))
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn read_older(_: &Call) -> nix::Result<Option<Self>> {
        Ok(None)
    }
}

pub struct MetadataCall {
    pub subject: Subject,
    pub change: Change,
}

pub enum Change {
    Mode(Mode),
    /// A user and a group. The largest id leaves either as it is.
    Owner(u32, u32),
    /// The times of the last access and of the last change.
    Times([TimeSpec; 2]),
    /// A name, a value and the flags of `setxattr`.
    SetAttribute(CString, Vec<u8>, c_int),
    RemoveAttribute(CString),
}

impl MetadataCall {
    pub fn read(call: &Call) -> nix::Result<Option<Self>> {
        let (subject, change) = match call.number() {
            libc::SYS_fchmod => (descriptor(call)?, Change::Mode(mode(call, 1))),
            libc::SYS_fchmodat => (flagged(call, 0)?, Change::Mode(mode(call, 2))),
            libc::SYS_fchmodat2 => (flagged(call, call.int(3))?, Change::Mode(mode(call, 2))),
            libc::SYS_fchown => (descriptor(call)?, owner(call, 1)),
            libc::SYS_fchownat => (flagged(call, call.int(4))?, owner(call, 2)),
            libc::SYS_utimensat => (timed(call, call.int(3))?, times(call, 2, 1)?),
            libc::SYS_setxattr => (followed(call)?, new_attribute(call)?),
            libc::SYS_lsetxattr => (unfollowed(call)?, new_attribute(call)?),
            libc::SYS_fsetxattr => (descriptor(call)?, new_attribute(call)?),
            libc::SYS_removexattr => (followed(call)?, old_attribute(call)?),
            libc::SYS_lremovexattr => (unfollowed(call)?, old_attribute(call)?),
            libc::SYS_fremovexattr => (descriptor(call)?, old_attribute(call)?),
            _ => return Self::read_older(call),
        };
        Ok(Some(Self { subject, change }))
    }

    #[cfg(target_arch = "x86_64")]
    fn read_older(call: &Call) -> nix::Result<Option<Self>> {
        const MICROSECOND: i64 = 1000;
        let (subject, change) = match call.number() {
            libc::SYS_chmod => (followed(call)?, Change::Mode(mode(call, 1))),
            libc::SYS_chown => (followed(call)?, owner(call, 1)),
            libc::SYS_lchown => (unfollowed(call)?, owner(call, 1)),
            libc::SYS_utimes => (followed(call)?, times(call, 1, MICROSECOND)?),
            libc::SYS_futimesat => (timed(call, 0)?, times(call, 2, MICROSECOND)?),
            libc::SYS_utime => {
                let seconds = numbers_at::<2>(call, 1)?;
                let exact = seconds.map(|pair| pair.map(|each| TimeSpec::new(each, 0)));
                (followed(call)?, Change::Times(exact.unwrap_or(NOW)))
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { subject, change }))
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn read_older(_: &Call) -> nix::Result<Option<Self>> {
        Ok(None)
    }
}

/// A descriptor at `index`, and a path after it.
fn at(call: &Call, index: usize) -> nix::Result<Named> {
    Ok(Named {
        start: call.int(index),
        path: call.text(index + 1)?,
    })
}

fn plain(call: &Call, index: usize) -> nix::Result<Named> {
    Ok(Named {
        start: libc::AT_FDCWD,
        path: call.text(index)?,
    })
}

fn followed(call: &Call) -> nix::Result<Subject> {
    Ok(Subject::Path(plain(call, 0)?, LastLink::Followed))
}

fn unfollowed(call: &Call) -> nix::Result<Subject> {
    Ok(Subject::Path(plain(call, 0)?, LastLink::Kept))
}

fn descriptor(call: &Call) -> nix::Result<Subject> {
    if call.int(0) < 0 {
        return Err(Errno::EBADF);
    }
    Ok(Subject::Descriptor(call.int(0)))
}

/// A descriptor and a path, with the `AT_` flags that say how to take them.
fn flagged(call: &Call, flags: c_int) -> nix::Result<Subject> {
    if flags & !(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW) != 0 {
        return Err(Errno::EINVAL);
    }
    let named = at(call, 0)?;
    Ok(if named.path.is_empty() && flags & AT_EMPTY_PATH != 0 {
        Subject::Descriptor(named.start)
    } else if flags & AT_SYMLINK_NOFOLLOW != 0 {
        Subject::Path(named, LastLink::Kept)
    } else {
        Subject::Path(named, LastLink::Followed)
    })
}

/// `linkat` has the opposite flag for following a link.
fn source_of_link(call: &Call) -> nix::Result<Subject> {
    let flags = call.int(4);
    if flags & AT_SYMLINK_FOLLOW != 0 {
        return flagged(call, flags & !AT_SYMLINK_FOLLOW);
    }
    flagged(call, flags | AT_SYMLINK_NOFOLLOW)
}

/// The calls that set times take a null path to mean the descriptor.
fn timed(call: &Call, flags: c_int) -> nix::Result<Subject> {
    if call.word(1) == 0 {
        return descriptor(call);
    }
    flagged(call, flags)
}

fn open_flags(call: &Call, index: usize) -> OFlag {
    OFlag::from_bits_retain(call.int(index))
}

fn mode(call: &Call, index: usize) -> Mode {
    Mode::from_bits_truncate(call.int(index) as libc::mode_t)
}

fn owner(call: &Call, index: usize) -> Change {
    Change::Owner(call.int(index) as u32, call.int(index + 1) as u32)
}

const NOW: [TimeSpec; 2] = [TimeSpec::UTIME_NOW; 2];

/// Two times, each in seconds and in parts of a second that are `unit` nanoseconds long.
fn times(call: &Call, index: usize, unit: i64) -> nix::Result<Change> {
    let Some([accessed, accessed_parts, changed, changed_parts]) = numbers_at(call, index)? else {
        return Ok(Change::Times(NOW));
    };
    Ok(Change::Times([
        TimeSpec::new(accessed, accessed_parts.saturating_mul(unit)),
        TimeSpec::new(changed, changed_parts.saturating_mul(unit)),
    ]))
}

/// The `long` numbers that an argument points to, unless it is null.
fn numbers_at<const N: usize>(call: &Call, index: usize) -> nix::Result<Option<[i64; N]>> {
    if call.word(index) == 0 {
        return Ok(None);
    }
    let bytes = call.bytes_at(call.word(index), N * size_of::<i64>())?;
    let (words, _) = bytes.as_chunks();
    Ok(Some(std::array::from_fn(|n| i64::from_ne_bytes(words[n]))))
}

fn new_attribute(call: &Call) -> nix::Result<Change> {
    if call.word(3) > MAX_ATTRIBUTE_BYTES {
        return Err(Errno::E2BIG);
    }
    let value = call.bytes_at(call.word(2), call.word(3) as usize)?;
    Ok(Change::SetAttribute(
        attribute_name(call)?,
        value,
        call.int(4),
    ))
}

fn old_attribute(call: &Call) -> nix::Result<Change> {
    Ok(Change::RemoveAttribute(attribute_name(call)?))
}

fn attribute_name(call: &Call) -> nix::Result<CString> {
    CString::new(call.text(1)?.into_vec()).map_err(|_| Errno::EINVAL)
}
