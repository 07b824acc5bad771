//! Looking for marked processes, in a way that one which keeps forking cannot outrun.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;

use super::mark::Mark;
use super::process_table::{
    check_pid_namespace, has_gone, has_no_thread_left, last_pid, listed_lock_limit, listed_pids,
    parse_pid, pid_max, proc_hides_processes, read_about, rest_of_line,
};
use super::{Process, RunningError};
use crate::state::Store;
use crate::sys::queries::{self, Limit};

/// A round takes microseconds, so even a busy machine soon has one in which no process ends.
const MAX_ROUNDS: usize = 10_000;
const UNKNOWN_NAME: &str = "?";

/// Live processes of launches that used any of `stores`, by pid. If there are none, then none was
/// alive at some moment of this call, so none is left to start another.
pub fn processes_of(stores: &[Store]) -> Result<Vec<Process>, RunningError> {
    check_pid_namespace()?;
    let pid_max = pid_max()?;
    let mut search = Search::default();
    for store in stores {
        search.marks.extend(Mark::of(store)?);
    }

    let mut examined_up_to = last_pid()?;
    // A child has its pid a moment before it can be seen. If the first pass misses both such a
    // child and its parent, the parent has ended, so the second pass can see the child.
    for _ in 0..2 {
        if proc_hides_processes()? {
            search.examine(1..pid_max)?;
        } else {
            search.examine(listed_pids()?)?;
        }
    }
    // A process that forks and exits stays ahead of any listing, but pids are given out in order.
    for _ in 0..MAX_ROUNDS {
        let latest = last_pid()?;
        let round = search.examine(pids_given_out(examined_up_to, latest, pid_max))?;
        if round == Round::Conclusive || !search.found.is_empty() {
            return Ok(search.found.into_values().collect());
        }
        examined_up_to = latest;
    }
    Err(RunningError::TooFast)
}

#[derive(Default)]
struct Search {
    marks: Vec<Mark>,
    found: BTreeMap<u32, Process>,
}

#[derive(PartialEq)]
enum Round {
    Conclusive,
    /// A process that may have had a mark has ended, and may have left a child.
    SomeEnded,
}

enum Sighting {
    Marked(Process),
    Unrelated,
    Ended,
}

impl Search {
    fn examine(&mut self, pids: impl IntoIterator<Item = u32>) -> Result<Round, RunningError> {
        let mut round = Round::Conclusive;
        for pid in pids {
            match self.look_at(pid)? {
                Sighting::Marked(process) => {
                    self.found.insert(process.pid, process);
                }
                Sighting::Unrelated => {}
                Sighting::Ended => round = Round::SomeEnded,
            }
        }
        Ok(round)
    }

    /// `pid` may also be the id of a thread.
    fn look_at(&self, pid: u32) -> Result<Sighting, RunningError> {
        // The system call answers even if /proc hides the process, but only for the same user and
        // group.
        let limit = match queries::lock_limit(pid) {
            Ok(limit) => Some(limit),
            Err(Errno::ESRCH) => return Ok(Sighting::Ended),
            Err(_) => listed_lock_limit(pid)?,
        };
        match limit {
            Some(limit) if self.is_marked(limit) => look_at_marked(pid),
            None if has_gone(pid) => Ok(Sighting::Ended),
            _ => Ok(Sighting::Unrelated),
        }
    }

    fn is_marked(&self, limit: Limit) -> bool {
        self.marks.iter().any(|mark| mark.matches(limit))
    }
}

fn look_at_marked(pid: u32) -> Result<Sighting, RunningError> {
    let status = read_about(pid, "status")?;
    let field = |name: &str| rest_of_line(&status, &format!("{name}:\t"));
    if has_no_thread_left(&status) || has_gone(pid) {
        return Ok(Sighting::Ended);
    }
    // Under a low hard limit, an unconfined process can have the same limit by chance.
    if field("NoNewPrivs") == Some(b"0") {
        return Ok(Sighting::Unrelated);
    }
    let name = field("Name").unwrap_or(UNKNOWN_NAME.as_bytes());
    Ok(Sighting::Marked(Process {
        pid: field("Tgid").and_then(parse_pid).unwrap_or(pid),
        name: OsStr::from_bytes(name).into(),
    }))
}

/// The pids after `previous`, up to and including `latest`. They start again after `pid_max`.
fn pids_given_out(previous: u32, latest: u32, pid_max: u32) -> impl Iterator<Item = u32> {
    if latest >= previous {
        (previous + 1..latest + 1).chain(0..0)
    } else {
        (previous + 1..pid_max).chain(1..latest + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pids_are_followed_round_the_end_of_their_range() {
        let given_out = |previous, latest| Vec::from_iter(pids_given_out(previous, latest, 10));
        assert!(given_out(4, 4).is_empty());
        assert_eq!(given_out(4, 6), [5, 6]);
        assert_eq!(given_out(7, 2), [8, 9, 1, 2]);
    }
}
