//! The caller's descriptors that the command inherits.

use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, RawFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use crate::base::resolve::{FileKind, Inode};
use crate::sys::descriptors::{FIRST_NON_STANDARD, of_caller};

#[derive(Debug, thiserror::Error)]
pub enum DescriptorError {
    #[error("--keep-fd {0}: that descriptor is not open; open it, or leave the option out")]
    NotOpen(RawFd),
    #[error(
        "descriptor {0} is a directory, which would lead past the read-only mounts; grant its \
         path instead"
    )]
    Directory(RawFd),
    #[error("descriptor {number}: {cause}")]
    Unusable { number: RawFd, cause: io::Error },
}

pub struct KeptDescriptor {
    pub fd: BorrowedFd<'static>,
    pub inode: Inode,
    pub readable: bool,
    pub writable: bool,
}

/// Standard input, output and error, if they are open, and the descriptors that `--keep-fd` names.
pub fn kept(named: &[RawFd]) -> Result<Vec<KeptDescriptor>, DescriptorError> {
    let mut kept = Vec::new();
    for number in (0..FIRST_NON_STANDARD).chain(named.iter().copied()) {
        let Some(fd) = of_caller(number) else {
            if named.contains(&number) {
                return Err(DescriptorError::NotOpen(number));
            }
            continue;
        };
        let descriptor =
            examine(fd).map_err(|cause| DescriptorError::Unusable { number, cause })?;
        if descriptor.inode.kind == FileKind::Dir {
            return Err(DescriptorError::Directory(number));
        }
        kept.push(descriptor);
    }
    Ok(kept)
}

/// Whether the caller passed a descriptor of this number, and the command will not have it.
pub fn is_left_behind(number: RawFd, named: &[RawFd]) -> bool {
    number >= FIRST_NON_STANDARD && !named.contains(&number) && of_caller(number).is_some()
}

fn examine(fd: BorrowedFd<'static>) -> io::Result<KeptDescriptor> {
    let flags = OFlag::from_bits_retain(fcntl(fd, FcntlArg::F_GETFL)?);
    let mode = flags & OFlag::O_ACCMODE;
    let is_handle = flags.contains(OFlag::O_PATH);
    let meta = File::from(fd.try_clone_to_owned()?).metadata()?;
    Ok(KeptDescriptor {
        fd,
        inode: Inode::from(&meta),
        readable: !is_handle && (mode == OFlag::O_RDONLY || mode == OFlag::O_RDWR),
        writable: !is_handle && (mode == OFlag::O_WRONLY || mode == OFlag::O_RDWR),
    })
}
