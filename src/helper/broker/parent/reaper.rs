//! The broker as the parent of the command, and of every process that loses its own.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::{Pid, getppid};

use super::news::{News, has_ended};
use crate::helper::broker::launch::Setup;
use crate::helper::process::Failure;
use crate::sys::signals::wait_for_child;

#[derive(Clone, Copy)]
pub struct Family {
    pub launcher: Pid,
    pub command: Pid,
}

/// Returns when no process of the launch is left.
pub fn run(setup: Setup, family: Family, to_launcher: UnixStream, detached: io::Result<()>) {
    let _ = News::Started(family.command).send(&to_launcher);
    // The launcher answers once it has confined itself.
    let so_far = detached.and_then(|()| (&to_launcher).read_exact(&mut [0]));
    let broker = setup.serve(family.command, so_far.map_err(Failure::Detach));

    let to_launcher = Arc::new(to_launcher);
    let is_running = Arc::new(AtomicBool::new(true));
    if end_command_with_launcher(family.command, &to_launcher, &is_running).is_err() {
        let _ = kill(family.command, Signal::SIGKILL);
    }
    while let Ok((child, status)) = wait_for_child(0) {
        if child == family.command && is_running.load(Ordering::SeqCst) {
            is_running.store(!has_ended(status), Ordering::SeqCst);
            tell_launcher(family.launcher, &to_launcher, status);
        }
    }
    if let Some(broker) = broker {
        broker.system_v.remove_all();
    }
}

/// The launcher can pass on every signal but the one that kills it.
fn end_command_with_launcher(
    command: Pid,
    to_launcher: &Arc<UnixStream>,
    is_running: &Arc<AtomicBool>,
) -> io::Result<()> {
    let (to_launcher, is_running) = (Arc::clone(to_launcher), Arc::clone(is_running));
    thread::Builder::new().spawn(move || {
        // The launcher sends nothing more, so this returns when it has ended.
        let _ = (&*to_launcher).read_to_end(&mut Vec::new());
        if is_running.load(Ordering::SeqCst) {
            let _ = kill(command, Signal::SIGKILL);
        }
    })?;
    Ok(())
}

fn tell_launcher(launcher: Pid, to_launcher: &UnixStream, status: libc::c_int) {
    let news = if has_ended(status) && !has_children() {
        News::EndedLast(status)
    } else {
        News::Changed(status)
    };
    // The launcher stops when the command does, and must go on when that does.
    if news.send(to_launcher).is_ok() && !libc::WIFSTOPPED(status) && getppid() == launcher {
        let _ = kill(launcher, Signal::SIGCONT);
    }
}

fn has_children() -> bool {
    let only_looking = WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    let flags = WaitPidFlag::WEXITED | WaitPidFlag::__WALL | only_looking;
    waitid(Id::All, flags) != Err(Errno::ECHILD)
}
