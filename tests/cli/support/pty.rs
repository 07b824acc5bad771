//! A command on a terminal that the test makes.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::Instant;

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{PtyMaster, posix_openpt, ptsname_r, unlockpt};

use super::run::TIMEOUT;
use super::{Cmd, Out, Running};

pub struct Pty {
    pub running: Running,
    /// The terminal's device, under /dev/pts.
    pub path: PathBuf,
    master: PtyMaster,
    screen: String,
    /// How much of `screen` earlier calls of `expect` have passed.
    seen: usize,
}

impl Pty {
    pub(super) fn start(owner: u32, cmd: Cmd) -> Pty {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        unlockpt(&master).unwrap();
        set_size(&master, 80, 24);
        let path = PathBuf::from(ptsname_r(&master).unwrap());
        std::os::unix::fs::chown(&path, Some(owner), None).unwrap();
        let terminal = File::options()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOCTTY)
            .open(&path)
            .unwrap();
        let mut command = cmd.command();
        command.stdin(terminal.try_clone().unwrap());
        command.stdout(terminal.try_clone().unwrap());
        command.stderr(terminal);
        Pty {
            running: cmd.start(command),
            path,
            master,
            screen: String::new(),
            seen: 0,
        }
    }

    pub fn send(&mut self, keys: &str) {
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        set_size(&self.master, columns, rows);
    }

    /// Waits for this text to appear after whatever was expected last.
    #[track_caller]
    pub fn expect(&mut self, text: &str) {
        let start = Instant::now();
        loop {
            if let Some(at) = self.screen[self.seen..].find(text) {
                self.seen += at + text.len();
                return;
            }
            assert!(
                self.read(start),
                "no {text:?} on the terminal:\n{}",
                self.screen
            );
        }
    }

    /// Waits for the end. All that the terminal showed is `stdout`, without carriage returns.
    pub fn wait(mut self) -> Out {
        let start = Instant::now();
        while self.read(start) {}
        let mut out = self.running.wait();
        out.stdout = self.screen;
        out
    }

    /// False once the terminal is closed or the time is up.
    fn read(&mut self, start: Instant) -> bool {
        let mut master = [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)];
        if poll(&mut master, 100u8) == Ok(1) {
            let mut buffer = [0; 4096];
            let Ok(count @ 1..) = self.master.read(&mut buffer) else {
                return false;
            };
            self.screen += &String::from_utf8_lossy(&buffer[..count]).replace('\r', "");
        }
        start.elapsed() < TIMEOUT
    }
}

#[allow(unsafe_code)]
fn set_size(master: &PtyMaster, ws_col: u16, ws_row: u16) {
    let size = libc::winsize {
        ws_row,
        ws_col,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the request reads one `winsize`, which outlives the call.
    let answer = unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCSWINSZ, &raw const size) };
    assert_eq!(answer, 0);
}
