//! The proxy's process: it stays in the host's network, and is handed listeners from the command's.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::unistd::{self, ForkResult};

use super::{descriptors, host, landlock, privileges, seccomp, sys};
use crate::previous::audit::Audit;
use crate::previous::error::{Context, Result};
use crate::previous::fs;
use crate::previous::plan::network::Egress;
use crate::previous::proxy::{self, Door};

/// What looking up a name reads.
const RESOLVER: &str = "/etc/resolv.conf /etc/hosts /etc/nsswitch.conf /etc/host.conf /etc/gai.conf /etc/ld.so.cache \
                        /usr/lib /usr/lib64 /lib /lib64";

pub struct Proxy<'a> {
    channel: UnixStream,
    egress: &'a Egress,
}

pub fn start<'a>(egress: &'a Egress, audit: &Audit) -> Result<Proxy<'a>> {
    let describe = || "cannot start the proxy";
    let (channel, theirs) = UnixStream::pair().context(describe)?;
    let launcher = sys::own_pidfd().context(describe)?;
    // SAFETY: there is one thread, so the child may do anything.
    match unsafe { unistd::fork() }.context(describe)? {
        ForkResult::Parent { child } => drop(nix::sys::wait::waitpid(child, None)),
        ForkResult::Child => {
            // Forked again, so that the command has no child that it did not start.
            // SAFETY: as above.
            if let Ok(ForkResult::Child) = unsafe { unistd::fork() } {
                let Err(error) = serve(egress, audit, &theirs, launcher);
                let _ = (&theirs).write_all(error.to_string().as_bytes());
            }
            exit();
        }
    }
    Ok(Proxy { channel, egress })
}

impl Proxy<'_> {
    /// Listens on the new network's loopback, and waits until the proxy is confined and ready.
    pub fn connect(mut self) -> Result<()> {
        let mut hand_over = || {
            for &port in self.egress.forwarded.iter().chain([&self.egress.port]) {
                let v6 = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).ok();
                for listener in [TcpListener::bind((Ipv4Addr::LOCALHOST, port))?]
                    .into_iter()
                    .chain(v6)
                {
                    let rights = [ControlMessage::ScmRights(&[listener.as_raw_fd()])];
                    sendmsg::<()>(
                        self.channel.as_raw_fd(),
                        &[IoSlice::new(&[0])],
                        &rights,
                        MsgFlags::MSG_NOSIGNAL,
                        None,
                    )?;
                }
            }
            self.channel.shutdown(std::net::Shutdown::Write)?;
            let mut answer = String::new();
            self.channel.read_to_string(&mut answer)?;
            if answer == "ready" {
                Ok(())
            } else {
                Err(io::Error::other(answer))
            }
        };
        hand_over().context(|| "the proxy did not start")
    }
}

fn serve(
    egress: &Egress,
    audit: &Audit,
    mut channel: &UnixStream,
    launcher: OwnedFd,
) -> Result<std::convert::Infallible> {
    let keep: Vec<_> = audit
        .descriptors()
        .chain([channel.as_raw_fd(), launcher.as_raw_fd()])
        .collect();
    detach(&keep).context(|| "cannot detach")?;
    let doors = receive(channel, egress.port).context(|| "cannot receive listeners")?;

    confine()?;

    let watch = move || {
        while poll(
            &mut [PollFd::new(launcher.as_fd(), PollFlags::POLLIN)],
            PollTimeout::NONE,
        )
        .is_err()
        {}
        exit();
    };
    std::thread::Builder::new()
        .spawn(watch)
        .context(|| "cannot start a thread")?;
    channel
        .write_all(b"ready")
        .and_then(|()| channel.shutdown(std::net::Shutdown::Both))
        .context(|| "cannot answer")?;
    proxy::serve(&egress.rules, doors, &|decision| audit.proxy(decision))
}

fn confine() -> Result<()> {
    let mut ruleset = landlock::Ruleset::empty(host::landlock_abi()?, true, true, false)?;
    // These files are replaced when the network changes, and a rule on a file would not follow. So
    // their directory is granted, except /etc to root, who would read its secrets too.
    let follows = |dir: &&Path| {
        *dir != Path::new("/") && (*dir != Path::new("/etc") || !unistd::geteuid().is_root())
    };
    for found in RESOLVER
        .split(' ')
        .filter_map(|path| fs::existing(path.as_ref()))
    {
        let dir = found
            .path
            .parent()
            .filter(|_| found.is_file())
            .filter(follows)
            .and_then(fs::existing);
        ruleset.allow_reading(dir.as_ref().unwrap_or(&found))?;
    }
    privileges::drop_all().context(|| "cannot drop capabilities")?;
    // Its memory holds the caller's whole environment: no core dump, and no debugger.
    nix::sys::prctl::set_dumpable(false).context(|| "cannot forbid debugging")?;
    ruleset.restrict()?;
    seccomp::apply(&seccomp::Filter::for_proxy()).context(|| "cannot install seccomp")
}

/// Leaves the terminal's session, and lets go of the caller's directory and pipes.
fn detach(keep: &[i32]) -> io::Result<()> {
    unistd::setsid()?;
    unistd::chdir("/")?;
    // A vanished peer or an overgrown log fails one connection, not all of them.
    for ignored in [Signal::SIGPIPE, Signal::SIGXFSZ] {
        // SAFETY: ignoring a signal installs no handler.
        unsafe { signal(ignored, SigHandler::SigIgn) }?;
    }
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null)
        .and(unistd::dup2_stdout(&null))
        .and(unistd::dup2_stderr(&null))?;
    drop(null);
    for number in descriptors::open_numbers()?
        .into_iter()
        .filter(|number| !keep.contains(number))
    {
        // SAFETY: whatever owned it in the launcher is never used or dropped in this process.
        unsafe { libc::close(number) };
    }
    Ok(())
}

fn receive(channel: &UnixStream, proxy_port: u16) -> io::Result<Vec<Door>> {
    let mut doors = Vec::new();
    loop {
        let (mut byte, mut space) = ([0], nix::cmsg_space!(i32));
        let mut data = [IoSliceMut::new(&mut byte)];
        let message = recvmsg::<()>(
            channel.as_raw_fd(),
            &mut data,
            Some(&mut space),
            MsgFlags::MSG_CMSG_CLOEXEC,
        )?;
        let Some(ControlMessageOwned::ScmRights(numbers)) = message.cmsgs()?.next() else {
            return Ok(doors);
        };
        for number in numbers {
            // SAFETY: the kernel has just made this descriptor for us.
            let listener = unsafe { TcpListener::from_raw_fd(number) };
            let port = listener.local_addr()?.port();
            doors.push(if port == proxy_port {
                Door::Proxy(listener)
            } else {
                Door::Port(listener, port)
            });
        }
    }
}

fn exit() -> ! {
    // SAFETY: ends the process at once, running none of the launcher's clean-up.
    unsafe { libc::_exit(0) }
}
