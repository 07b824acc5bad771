//! Ending every process of a run.
//!
//! Looking through /proc only decides whom to ask first and whom to name. What shows that none is left
//! is that the supervisor has no child, since every orphan becomes one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::helper::parent::Reaper;
use crate::state::running::{Mark, Process, family};

/// How long processes have between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(3);
/// How long the broker then has to clean up after them, and to end by itself.
const TIME_FOR_BROKER: Duration = Duration::from_secs(1);
/// How long the supervisor goes on killing, before it reports that something is left.
const PATIENCE: Duration = Duration::from_secs(20);
/// How long it chases new processes between two looks at all of them.
const CHASE: Duration = Duration::from_millis(50);
const MAX_ROUNDS_OF_STOPPING: usize = 20;

pub struct Leftovers {
    /// How many processes the supervisor has ended.
    pub ended: usize,
    /// Those of them that it could see, by their pids.
    pub named: Vec<Process>,
    /// How many were still there in the end.
    pub left: usize,
}

/// `mark` is that of the command's processes. Without one, every descendant is taken for such.
pub fn end_all(reaper: &mut Reaper, mark: Option<Mark>, has_broker: bool) -> Leftovers {
    let mut ending = Ending {
        reaper,
        mark,
        signalled: BTreeMap::new(),
    };
    let mut unseen = 0;
    let mut left = 0;
    let is_done = ending.has_ended_within(Duration::ZERO)
        || ending.ask_to_end()
        || ending.kill_commands_processes();
    if !is_done {
        let killed_before = ending.reaper.children_killed();
        if !ending.kill_every_child() {
            left = family::descendants().unwrap_or_default().len().max(1);
        }
        let killed = ending.reaper.children_killed() - killed_before;
        unseen = killed.saturating_sub(has_broker.into());
    }
    Leftovers {
        ended: ending.signalled.len() + unseen,
        named: ending.signalled.into_values().collect(),
        left,
    }
}

/// Each step returns whether no process is left after it.
struct Ending<'r> {
    reaper: &'r mut Reaper,
    mark: Option<Mark>,
    signalled: BTreeMap<u32, Process>,
}

impl Ending<'_> {
    fn has_ended_within(&mut self, time: Duration) -> bool {
        self.reaper.wait_for_all(Some(Instant::now() + time))
    }

    fn ask_to_end(&mut self) -> bool {
        for pid in self.commands_processes() {
            self.send_if_marked(pid, Signal::SIGTERM);
            // A stopped process could not act on it.
            self.send_if_marked(pid, Signal::SIGCONT);
        }
        self.has_ended_within(GRACE)
    }

    /// They are stopped first, so that none is replaced as fast as the others are killed.
    fn kill_commands_processes(&mut self) -> bool {
        let mut stopped = Vec::new();
        for _ in 0..MAX_ROUNDS_OF_STOPPING {
            let found = self.commands_processes();
            if found == stopped {
                break;
            }
            for &pid in &found {
                self.send_if_marked(pid, Signal::SIGSTOP);
            }
            stopped = found;
        }
        for pid in stopped {
            self.send_if_marked(pid, Signal::SIGKILL);
        }
        self.has_ended_within(TIME_FOR_BROKER)
    }

    /// This is for a process that /proc hides, or that forks and exits faster than it can be found.
    fn kill_every_child(&mut self) -> bool {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            for pid in family::children().unwrap_or_default() {
                send(pid, Signal::SIGKILL);
            }
            let round = Instant::now();
            while round.elapsed() < CHASE {
                for pid in family::newest_children().into_iter().flatten() {
                    send(pid, Signal::SIGKILL);
                }
                if self.has_ended_within(Duration::ZERO) {
                    return true;
                }
            }
        }
        false
    }

    /// What cannot be listed is left to the last step.
    fn commands_processes(&mut self) -> Vec<u32> {
        let mut pids = Vec::new();
        for process in family::descendants().unwrap_or_default() {
            if self.is_marked(process.pid) {
                pids.push(process.pid);
                self.signalled.entry(process.pid).or_insert(process);
            }
        }
        pids
    }

    fn is_marked(&self, pid: u32) -> bool {
        self.mark.is_none_or(|mark| mark.is_on(pid))
    }

    /// A descendant that is no child may have ended since it was listed, and left its pid to another.
    fn send_if_marked(&self, pid: u32, signal: Signal) {
        if self.is_marked(pid) {
            send(pid, signal);
        }
    }
}

/// It may have ended already.
fn send(pid: u32, signal: Signal) {
    let _ = kill(Pid::from_raw(pid as libc::pid_t), signal);
}
