//! One trapped call, and what can be learnt about the thread that made it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader, IoSliceMut};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use libc::c_int;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::errno_of;
use super::layers::Layer;
use crate::sys::notify::{INTERRUPTED, Listener, Notification, Slot};

/// A text is read in pieces that end at a multiple of this, and so never cross into another page.
const PIECE_BYTES: u64 = 512;

pub struct Call<'a> {
    listener: &'a Listener,
    notification: Notification,
    pub layer: Arc<Layer>,
}

impl<'a> Call<'a> {
    pub fn new(listener: &'a Listener, notification: Notification, layer: Arc<Layer>) -> Self {
        Self {
            listener,
            notification,
            layer,
        }
    }

    pub fn number(&self) -> i64 {
        self.notification.number
    }

    pub fn thread(&self) -> Pid {
        self.notification.thread
    }

    /// An argument that is an address or a size.
    pub fn word(&self, index: usize) -> u64 {
        self.notification.args[index]
    }

    /// An argument that is an `int`, of which the kernel too reads only the low half.
    pub fn int(&self, index: usize) -> c_int {
        self.word(index) as c_int
    }

    /// A copy of `length` bytes at `address`. The handler has limited `length`.
    pub fn bytes_at(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let remote = RemoteIoVec {
            base: address as usize,
            len: length,
        };
        let local = IoSliceMut::new(&mut bytes);
        if process_vm_readv(self.thread(), &mut [local], &[remote])? < length {
            return Err(Errno::EFAULT);
        }
        Ok(bytes)
    }

    /// A copy of the C string that an argument points to.
    pub fn text(&self, index: usize) -> nix::Result<OsString> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let address = self.word(index).wrapping_add(text.len() as u64);
            let piece = self.bytes_at(address, (PIECE_BYTES - address % PIECE_BYTES) as usize)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(text));
            }
        }
        Err(Errno::ENAMETOOLONG)
    }

    /// The path of one of the thread's entries in /proc.
    pub fn proc_path(&self, entry: &str) -> String {
        format!("/proc/{}/{entry}", self.thread())
    }

    /// The process that the thread belongs to.
    pub fn process(&self) -> nix::Result<Pid> {
        let [id] = self.numbers_in("status", ["Tgid"], 10)?;
        Ok(Pid::from_raw(id as libc::pid_t))
    }

    pub fn parent(&self) -> nix::Result<Pid> {
        let [id] = self.numbers_in("status", ["PPid"], 10)?;
        Ok(Pid::from_raw(id as libc::pid_t))
    }

    pub fn umask(&self) -> nix::Result<Mode> {
        let [mask] = self.numbers_in("status", ["Umask"], 8)?;
        Ok(Mode::from_bits_truncate(mask as libc::mode_t))
    }

    /// The flags of one of the thread's descriptors, with `O_CLOEXEC` if it has that.
    pub fn flags_of(&self, descriptor: RawFd) -> nix::Result<OFlag> {
        let [flags] = self.numbers_in(&format!("fdinfo/{descriptor}"), ["flags"], 8)?;
        Ok(OFlag::from_bits_retain(flags as c_int))
    }

    /// A handler that waits calls this now and then, since no signal can end the caller's wait.
    pub fn check_not_interrupted(&self) -> nix::Result<()> {
        let names = ["Threads", "SigPnd", "ShdPnd", "SigBlk"];
        let [threads, for_thread, for_process, blocked] = self.numbers_in("status", names, 16)?;
        let has_signal = |pending: u64| pending & !blocked != 0;
        if has_signal(for_thread) || (has_signal(for_process) && threads == 1) {
            return Err(INTERRUPTED);
        }
        // Another thread may take this signal, and the kernel could then not restart the call.
        if has_signal(for_process) {
            return Err(Errno::EINTR);
        }
        self.check_still_waiting()
    }

    /// The numbers on the lines with these `names`, which are in the order of the file.
    fn numbers_in<const N: usize>(
        &self,
        entry: &str,
        names: [&str; N],
        radix: u32,
    ) -> nix::Result<[u64; N]> {
        let file = File::open(self.proc_path(entry)).map_err(errno_of)?;
        let mut lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let mut numbers = [0; N];
        for (number, name) in numbers.iter_mut().zip(names) {
            let parsed = lines.find_map(|line| {
                let digits = str::from_utf8(&line).ok()?.strip_prefix(name)?;
                u64::from_str_radix(digits.strip_prefix(":\t")?, radix).ok()
            });
            *number = parsed.ok_or(Errno::EIO)?;
        }
        Ok(numbers)
    }

    /// If the caller has been killed, all that was read by its id may have come from another thread.
    pub fn check_still_waiting(&self) -> nix::Result<()> {
        if !self.listener.is_waiting(&self.notification) {
            return Err(Errno::ESRCH);
        }
        Ok(())
    }

    /// Does something for the caller that Landlock has a say in, once all has been read and checked.
    pub fn act<T: Send>(&self, action: impl FnOnce() -> nix::Result<T> + Send) -> nix::Result<T> {
        self.check_still_waiting()?;
        self.layer.under_its_rulesets(action)
    }

    /// Gives the caller a copy of `descriptor`, and returns its number there.
    pub fn give(&self, descriptor: impl AsFd, slot: Slot) -> nix::Result<RawFd> {
        self.listener
            .give(&self.notification, descriptor.as_fd(), slot)
    }
}
