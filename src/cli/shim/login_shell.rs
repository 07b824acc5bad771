//! Asking the user's login shell for its PATH. Orchestrators start such shells, in tmux for one.

use std::ffi::{OsStr, OsString};
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, User};

use crate::base::files::{SMALL_FILE, read_opened};
use crate::host::Caller;
use crate::sys::process::start_in_own_session;

const PATIENCE: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(5);
/// Start-up files may print anything, so the answer has a mark. Every shell reads this alike.
const QUESTION: &str = "echo; /usr/bin/env echo inbounds-path; /usr/bin/env printenv PATH";
const MARK: &[u8] = b"inbounds-path";

pub fn path(caller: &Caller) -> io::Result<OsString> {
    let shell = shell_of(caller);
    // A dash before its name makes any shell a login shell.
    let mut name = OsString::from("-");
    name.push(shell.file_name().unwrap_or_default());

    // A daemon that a start-up file starts would keep a pipe open.
    let mut answer = tempfile::tempfile()?;
    let mut command = Command::new(shell);
    command
        .arg0(name)
        .args(["-i", "-c", QUESTION])
        // Hooks such as direnv's run what they find in the current directory.
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(answer.try_clone()?)
        .stderr(Stdio::null());
    // An interactive shell would otherwise take over the terminal.
    wait_for(start_in_own_session(&mut command)?)?;

    answer.rewind()?;
    let printed = read_opened(&answer, SMALL_FILE)?;
    let lines = printed.split(|&byte| byte == b'\n');
    match lines.skip_while(|line| !line.ends_with(MARK)).nth(1) {
        Some(path) => Ok(OsStr::from_bytes(path).to_owned()),
        None => Err(io::Error::other("it printed none")),
    }
}

fn shell_of(caller: &Caller) -> PathBuf {
    let of_account = || Some(User::from_uid(caller.uid).ok()??.shell);
    let chosen = caller.env.path("SHELL").map(Path::to_owned);
    chosen
        .or_else(of_account)
        .unwrap_or_else(|| "/bin/sh".into())
}

fn wait_for(mut shell: Child) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while shell.try_wait()?.is_none() {
        if Instant::now() > deadline {
            killpg(Pid::from_raw(shell.id() as libc::pid_t), Signal::SIGKILL)?;
            shell.wait()?;
            return Err(io::ErrorKind::TimedOut.into());
        }
        std::thread::sleep(PAUSE);
    }
    Ok(())
}
