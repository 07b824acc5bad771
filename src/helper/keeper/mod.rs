//! The keeper: the helper that reads and refreshes saved logins.
//!
//! A refresh has to write in the agent's real home, which the proxy must not be able to do, since it
//! reads whatever the command sends. The keeper hears only from the proxy, and only which login is
//! wanted. It ends after the proxy, so that a refresh which is under way is still saved.

mod locks;
mod refresh;
mod renewal;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::SigSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::process::{self, Confinement, Helper, HelperError, Starting};
use super::proxy::resolver_paths;
use crate::base::resolve::existing;
use crate::model::{NetworkMode, Upstream};
use crate::plan::credentials::Interception;
use crate::sys::process::exit_at_once;
use refresh::Refresher;
use renewal::Renewal;

const NAME: &str = "keeper";
/// A save that has failed is tried again this often.
const MILLISECONDS_BETWEEN_SAVES: u16 = 1000;

#[derive(Serialize, Deserialize)]
struct Question {
    login: usize,
    /// An access token that a server has just turned down.
    rejected: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Token {
    pub value: String,
    pub was_refreshed: bool,
}

/// One end of the line between the proxy and the keeper. Each message is a line of JSON.
pub struct KeeperLine(BufReader<UnixStream>);

impl KeeperLine {
    /// The login's present access token. It waits while the keeper refreshes that.
    pub fn ask(&mut self, login: usize, rejected: Option<&str>) -> io::Result<Token> {
        let rejected = rejected.map(str::to_owned);
        self.send(&Question { login, rejected })?;
        self.receive::<Result<Token, String>>()?
            .map_err(io::Error::other)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.get_ref().as_raw_fd()
    }

    /// Waits a moment for the other end to speak or to go.
    fn stays_silent(&self) -> bool {
        let line = PollFd::new(self.0.get_ref().as_fd(), PollFlags::POLLIN);
        poll(&mut [line], MILLISECONDS_BETWEEN_SAVES) == Ok(0)
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        self.0.get_mut().write_all(line.as_bytes())
    }

    fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        // The parser's own message could quote a token.
        serde_json::from_str(&line).map_err(|_| io::Error::other("the keeper has ended"))
    }
}

/// Returns the keeper, which is yet to be confined, and the proxy's end of the line.
pub fn start(
    plan: &Interception,
    upstream: &Upstream,
) -> Result<(Starting, KeeperLine), HelperError> {
    let cannot_start = |cause| HelperError::Spawn { name: NAME, cause };
    let (proxys_end, keepers_end) = UnixStream::pair().map_err(cannot_start)?;
    let keeper = process::start(
        Keeper {
            plan,
            upstream,
            line: KeeperLine(BufReader::new(keepers_end)),
            refresher: None,
        },
        None,
    )?;
    Ok((keeper, KeeperLine(BufReader::new(proxys_end))))
}

struct Keeper<'a> {
    plan: &'a Interception,
    upstream: &'a Upstream,
    line: KeeperLine,
    refresher: Option<Refresher<'a>>,
}

impl Helper for Keeper<'_> {
    const NAME: &'static str = NAME;
    const ENDS_BY_ITSELF: bool = true;

    fn kept_descriptors(&self) -> Vec<RawFd> {
        vec![self.line.descriptor()]
    }

    fn prepare(&mut self, _received: Vec<OwnedFd>) -> io::Result<Confinement> {
        // A service manager signals every process at once, perhaps between a reply and its save.
        SigSet::all().thread_block()?;
        self.refresher = Some(Refresher::new(self.plan, self.upstream)?);
        let mut confinement = Confinement::reading(resolver_paths(), NetworkMode::Allowlist);
        for login in &self.plan.logins {
            let dirs = [login.dir(), &login.home];
            confinement
                .writable
                .extend(dirs.into_iter().filter_map(existing));
            for lock in login.lock_paths(&login.refresh.lock_dirs) {
                confinement
                    .holds_locks
                    .extend(lock.parent().and_then(existing));
            }
        }
        Ok(confinement)
    }

    fn serve(mut self) -> ! {
        let mut renewals = Vec::from_iter(self.plan.logins.iter().map(Renewal::new));
        while let Some(refresher) = &self.refresher
            && let Ok(Question { login, rejected }) = self.line.receive()
            && let Some(renewal) = renewals.get_mut(login)
        {
            let answer = renewal.token(rejected.as_deref(), refresher);
            // If the proxy has gone, the next question fails too.
            let _ = self.line.send(&answer.map_err(|error| error.to_string()));
            while renewals.iter().any(Renewal::has_unsaved) && self.line.stays_silent() {
                renewals.iter_mut().for_each(Renewal::try_to_save);
            }
        }
        for renewal in &mut renewals {
            renewal.try_to_save();
        }
        exit_at_once()
    }
}
