//! The hosts that the user has saved, which may change while the proxy runs.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread;
use std::time::Duration;

use super::dial::Destination;
use crate::helper::lock;
use crate::model::{Change, HostPattern, Saved, SavedChange, SavedHostRules};
use crate::state::journal;

/// The longest that a connection outlives the removal of its host. A new connection waits for no
/// interval, because the journal is read before each decision too.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub type ChangeLog<'a> = &'a (dyn Fn(&SavedChange) -> io::Result<()> + Sync);

pub struct SavedHosts<'a> {
    rules: &'a SavedHostRules,
    log: ChangeLog<'a>,
    state: Mutex<State>,
}

struct State {
    saved: Vec<Saved>,
    journal: Option<journal::Reader>,
    /// The clients that only a saved host has let through.
    clients: Vec<(Destination, Weak<TcpStream>)>,
}

impl<'a> SavedHosts<'a> {
    pub fn new(
        rules: &'a SavedHostRules,
        journal: Option<journal::Reader>,
        log: ChangeLog<'a>,
    ) -> Self {
        let state = Mutex::new(State {
            saved: rules.at_launch.clone(),
            journal,
            clients: Vec::new(),
        });
        Self { rules, log, state }
    }

    /// Those of `rules`, for good.
    #[cfg(test)]
    pub fn fixed(rules: &'a SavedHostRules) -> Self {
        Self::new(rules, None, &|_| Ok(()))
    }

    pub fn all(&self) -> Vec<HostPattern> {
        hosts_of(&self.up_to_date().saved).cloned().collect()
    }

    pub fn pattern_that_allows(&self, destination: &Destination) -> Option<HostPattern> {
        pattern_among(&self.up_to_date().saved, destination).cloned()
    }

    /// Has `client` disconnected as soon as no saved host allows `destination`.
    pub fn watch(&self, client: &Arc<TcpStream>, destination: &Destination) {
        let entry = (destination.clone(), Arc::downgrade(client));
        self.up_to_date().clients.push(entry);
    }

    pub fn follow_forever(&self) -> ! {
        loop {
            thread::sleep(CHECK_INTERVAL);
            self.up_to_date().disconnect_unallowed();
        }
    }

    fn up_to_date(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        match state.journal.as_mut().map(journal::Reader::new_changes) {
            Some(Ok(changes)) => {
                for change in changes {
                    self.apply(change, &mut state.saved);
                }
            }
            // Any of the hosts may have been removed.
            Some(Err(_)) => state.saved.clear(),
            None => {}
        }
        state
    }

    /// A host is added only if that can be recorded. It is removed either way.
    fn apply(&self, change: SavedChange, saved: &mut Vec<Saved>) {
        if !self.rules.is_affected_by(&change) {
            return;
        }
        match (change.change, saved.contains(&change.saved)) {
            (Change::Added, false) => {
                if (self.log)(&change).is_ok() {
                    saved.push(change.saved);
                }
            }
            (Change::Removed, true) => {
                saved.retain(|each| *each != change.saved);
                let _ = (self.log)(&change);
            }
            (Change::Added, true) | (Change::Removed, false) => {}
        }
    }
}

impl State {
    fn disconnect_unallowed(&mut self) {
        self.clients.retain(|(destination, client)| {
            let Some(client) = client.upgrade() else {
                return false;
            };
            let is_allowed = pattern_among(&self.saved, destination).is_some();
            if !is_allowed {
                let _ = client.shutdown(Shutdown::Both);
            }
            is_allowed
        });
    }
}

fn hosts_of(saved: &[Saved]) -> impl Iterator<Item = &HostPattern> {
    saved.iter().filter_map(|each| each.allowance.host())
}

fn pattern_among<'s>(saved: &'s [Saved], destination: &Destination) -> Option<&'s HostPattern> {
    let Destination { host, port } = destination;
    // A port on loopback is one service, by whichever name it is asked for.
    hosts_of(saved).find(|pattern| {
        pattern.allows(host, *port)
            || (host.is_localhost() && pattern.loopback_ports().contains(port))
    })
}
