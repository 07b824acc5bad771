//! Putting the terminal back as it was, for a command that was ended before it could.

use std::fs::File;
use std::os::fd::{AsRawFd, RawFd};

use nix::errno::Errno;
use nix::sys::signal::killpg;
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};

pub struct Terminal {
    device: File,
    settings: Termios,
}

impl Terminal {
    /// `None` unless this process is in the foreground of a terminal.
    pub fn note() -> Option<Self> {
        let device = File::open("/dev/tty").ok()?;
        let settings = tcgetattr(&device).ok()?;
        (tcgetpgrp(&device) == Ok(getpgrp())).then_some(Self { device, settings })
    }

    pub fn descriptor(&self) -> RawFd {
        self.device.as_raw_fd()
    }

    /// A shell inside may have taken the foreground. If the user's own has it, nothing is changed.
    pub fn restore(&self) {
        let Ok(foreground) = tcgetpgrp(&self.device) else {
            return;
        };
        if foreground == getpgrp() || killpg(foreground, None) == Err(Errno::ESRCH) {
            let _ = tcsetpgrp(&self.device, getpgrp());
            let _ = tcsetattr(&self.device, SetArg::TCSANOW, &self.settings);
        }
    }
}
