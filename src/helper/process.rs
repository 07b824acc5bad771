//! Starting a helper, confining it, and tying its life to the launch.
//!
//! ```text
//! launcher                        helper
//! start()                  ---->  leaves the session, and closes what it inherited
//! enters the namespaces
//! Starting::complete()     ---->  takes the descriptors, and confines itself
//!                          <----  says that it is ready, or why it is not
//! restricts itself, execs         serves, until the launcher's pid ends
//! ```

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::thread;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::base::resolve::Resolved;
use crate::host::KernelError;
use crate::host::kernel::landlock_abi;
use crate::model::NetworkMode;
use crate::sandbox::SandboxError;
use crate::sandbox::landlock::{Restrictions, Ruleset};
use crate::sandbox::seccomp::Filter;
use crate::state::journal::JournalError;
use crate::sys::{capabilities, descriptors, process};

/// A helper's whole answer when it is confined and ready. No reason for a failure holds a NUL.
const READY: [u8; 1] = [0];
const USUAL_DESCRIPTOR_LIMIT: u64 = 1024;

pub trait Helper {
    /// What messages call it.
    const NAME: &str;
    /// It is not ended with the launch, because it must finish what it has begun.
    const ENDS_BY_ITSELF: bool = false;

    /// Every descriptor that this value holds or uses. All others are closed in the helper.
    fn kept_descriptors(&self) -> Vec<RawFd>;

    /// Does what needs none of the launcher's descriptors, while the launcher enters its namespaces.
    /// This runs in the helper's process, before that is confined.
    fn begin(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// Takes the descriptors that the launcher has sent. This runs in the helper's process, before
    /// that is confined, and returns what the process may still do afterwards.
    fn prepare(&mut self, received: Vec<OwnedFd>) -> io::Result<Confinement>;

    /// A pipe whose other end must be closed too, besides the command's ending, for the helper to end.
    fn take_tether(&mut self) -> Option<OwnedFd> {
        None
    }

    fn serve(self) -> !;
}

/// What a helper may do. It can never run a program or make a Unix socket.
pub struct Confinement {
    pub readable: Vec<Resolved>,
    pub writable: Vec<Resolved>,
    /// Beneath these it can make directories, and remove empty ones.
    pub holds_locks: Vec<Resolved>,
    /// `None` leaves it no Internet sockets. Otherwise it has the host's network.
    pub network: NetworkMode,
}

impl Confinement {
    /// For a helper that opens no file for writing.
    pub fn reading(readable: Vec<Resolved>, network: NetworkMode) -> Self {
        Self {
            readable,
            writable: Vec::new(),
            holds_locks: Vec::new(),
            network,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum HelperError {
    #[error("cannot start the {name}: {cause}")]
    Spawn {
        name: &'static str,
        cause: io::Error,
    },
    #[error("the {name} did not start: {cause}")]
    Channel {
        name: &'static str,
        cause: io::Error,
    },
    /// `reason` is a [`Failure`] in the helper's process, as text.
    #[error("the {name} did not start: {reason}")]
    Failed { name: &'static str, reason: String },
    #[error("the proxy cannot follow changes to your saved hosts: {0}")]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

/// What went wrong in the helper's own process.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot detach: {0}")]
    Detach(io::Error),
    #[error("cannot set itself up: {0}")]
    Begin(io::Error),
    #[error("cannot receive its descriptors: {0}")]
    Receive(io::Error),
    #[error("cannot use its descriptors: {0}")]
    Prepare(io::Error),
    #[error("cannot forbid debugging: {0}")]
    Dumpable(Errno),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

/// A helper that is waiting for the launcher's descriptors.
#[must_use = "the command must not start before its helper is confined"]
pub struct Starting {
    name: &'static str,
    channel: UnixStream,
}

/// Starts `helper` in a process of its own. It stays in the namespaces that the launcher has now.
///
/// It ends early if the other end of `leash` tells it to.
pub fn start<H: Helper>(helper: H, leash: Option<&UnixStream>) -> Result<Starting, HelperError> {
    let name = H::NAME;
    match spawn(helper, leash) {
        Ok(channel) => Ok(Starting { name, channel }),
        Err(cause) => Err(HelperError::Spawn { name, cause }),
    }
}

impl Starting {
    pub fn new(name: &'static str, channel: UnixStream) -> Self {
        Self { name, channel }
    }

    /// Sends `descriptors` to the helper, and waits until it is confined and ready.
    pub fn complete(mut self, descriptors: &[BorrowedFd]) -> Result<(), HelperError> {
        let name = self.name;
        match self.exchange(descriptors) {
            Ok(answer) if answer == READY => Ok(()),
            Ok(answer) => {
                let reason = String::from_utf8_lossy(&answer).into_owned();
                Err(HelperError::Failed { name, reason })
            }
            Err(cause) => Err(HelperError::Channel { name, cause }),
        }
    }

    fn exchange(&mut self, descriptors: &[BorrowedFd]) -> io::Result<Vec<u8>> {
        for &descriptor in descriptors {
            descriptors::send(&self.channel, descriptor)?;
        }
        self.channel.shutdown(Shutdown::Write)?;
        let mut answer = Vec::new();
        self.channel.read_to_end(&mut answer)?;
        Ok(answer)
    }
}

/// Returns the launcher's end of the channel.
fn spawn(helper: impl Helper, leash: Option<&UnixStream>) -> io::Result<UnixStream> {
    let (launchers_end, helpers_end) = UnixStream::pair()?;
    let life = Life {
        launcher: process::own_pidfd()?,
        leash: leash.map(UnixStream::try_clone).transpose()?,
    };
    let mut keep = helper.kept_descriptors();
    keep.extend([helpers_end.as_raw_fd(), life.launcher.as_raw_fd()]);
    keep.extend(life.leash.as_ref().map(UnixStream::as_raw_fd));
    // This moves `helpers_end` into the closure, which the launcher drops unused. So only the
    // helper holds that end, and the launcher reads the end of the channel when the helper closes
    // it.
    process::spawn_detached(&keep, |detached| run(helper, detached, helpers_end, life))?;
    Ok(launchers_end)
}

/// The helper's process, from its start to its end.
fn run(mut helper: impl Helper, detached: io::Result<()>, channel: UnixStream, life: Life) {
    let detached = detached.map_err(Failure::Detach);
    let ready = detached.and_then(|()| get_ready(&mut helper, &channel, life));
    if report_readiness(channel, ready).is_some() {
        helper.serve();
    }
}

/// Tells the launcher whether the helper is ready. It returns the value only if the launch goes on.
pub fn report_readiness<T>(mut channel: UnixStream, ready: Result<T, Failure>) -> Option<T> {
    match ready {
        Ok(value) => channel.write_all(&READY).is_ok().then_some(value),
        Err(failure) => {
            // If the launcher has gone, there is nobody to tell.
            let _ = channel.write_all(failure.to_string().as_bytes());
            None
        }
    }
}

fn get_ready<H: Helper>(helper: &mut H, channel: &UnixStream, life: Life) -> Result<(), Failure> {
    // The descriptors are taken either way, so that the launcher hears of a failure as such.
    let begun = helper.begin();
    let mut received = Vec::new();
    while let Some(descriptor) = descriptors::receive(channel).map_err(Failure::Receive)? {
        received.push(descriptor);
    }
    begun.map_err(Failure::Begin)?;
    let confinement = helper.prepare(received).map_err(Failure::Prepare)?;
    confine(&confinement)?;
    if H::ENDS_BY_ITSELF {
        return Ok(());
    }
    // The thread starts after the confinement, so that it is confined too.
    let tether = helper.take_tether();
    let watcher = thread::Builder::new().spawn(move || life.exit_at_its_end(tether));
    watcher.map_err(Failure::Thread)?;
    Ok(())
}

fn confine(confinement: &Confinement) -> Result<(), Failure> {
    let restrictions = Restrictions {
        unix_sockets: true,
        signals: true,
        network: confinement.network == NetworkMode::None,
    };
    let mut ruleset = Ruleset::new(landlock_abi()?, restrictions)?;
    for found in &confinement.readable {
        ruleset.allow_reading(found)?;
    }
    for dir in &confinement.writable {
        ruleset.allow_reading(dir)?;
        ruleset.allow_saving_files(dir)?;
    }
    for dir in confinement.writable.iter().chain(&confinement.holds_locks) {
        ruleset.allow_empty_dirs(dir)?;
    }
    apply(ruleset, &Filter::for_helper(confinement.network))
}

/// Leaves a launcher that stays as the command's ancestor nothing but its signals.
pub fn confine_waiting_launcher() -> Result<(), Failure> {
    let restrictions = Restrictions {
        unix_sockets: true,
        signals: false,
        network: true,
    };
    let ruleset = Ruleset::new(landlock_abi()?, restrictions)?;
    apply(ruleset, &Filter::for_waiting_launcher())
}

fn apply(ruleset: Ruleset, filter: &Filter) -> Result<(), Failure> {
    capabilities::drop_all().map_err(SandboxError::Capabilities)?;
    // Its memory holds the caller's whole environment: no core dump, and no debugger.
    prctl::set_dumpable(false).map_err(Failure::Dumpable)?;
    ruleset.restrict()?;
    Ok(filter.install()?)
}

/// What a helper's life depends on.
struct Life {
    launcher: OwnedFd,
    leash: Option<UnixStream>,
}

impl Life {
    /// Ends this process when the launcher, or the command that it has become, has ended, and nothing
    /// holds the other end of `tether`. The leash ends it without either.
    fn exit_at_its_end(self, tether: Option<OwnedFd>) {
        let leash = self.leash.as_ref().map(UnixStream::as_fd);
        for awaited in [self.launcher].into_iter().chain(tether) {
            let sources = leash.into_iter().chain([awaited.as_fd()]);
            let mut ended = Vec::from_iter(sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)));
            while poll(&mut ended, PollTimeout::NONE).is_err() {}
        }
        process::exit_at_once();
    }
}

/// Raises this process's limit on descriptors as far as it may, and returns the limit.
pub fn raise_descriptor_limit() -> u64 {
    let usual = (USUAL_DESCRIPTOR_LIMIT, USUAL_DESCRIPTOR_LIMIT);
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or(usual);
    match setrlimit(Resource::RLIMIT_NOFILE, hard, hard) {
        Ok(()) => hard,
        Err(_) => soft,
    }
}
