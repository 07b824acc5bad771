//! The launcher's own exit statuses. They are the ones that `env` and `timeout` use.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The command was ended because its time was up.
pub const TIMED_OUT: u8 = 124;
/// The launcher refused, or failed, before the command started.
pub const REFUSED: u8 = 125;
/// The command exists, but cannot be run.
pub const NOT_EXECUTABLE: u8 = 126;
/// The command, or its interpreter, was not found.
pub const NOT_FOUND: u8 = 127;

/// The status by which a shell reports a command that `signal` has ended.
pub fn of_signal(signal: i32) -> u8 {
    128 + signal as u8
}

pub fn as_a_shell_reports(ended: ExitStatus) -> u8 {
    if let Some(code) = ended.code() {
        return code as u8;
    }
    ended.signal().map_or(REFUSED, of_signal)
}
