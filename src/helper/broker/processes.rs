//! Signals, limits and priorities. Each call names its target in a register, so it can go ahead.

use std::collections::BTreeSet;

use libc::c_int;
use nix::errno::Errno;
use nix::unistd::{Pid, getpgid};

use super::call::Call;
use super::layers::{Layer, Layers};
use super::{DONE, GO_AHEAD, Outcome};
use crate::model::Guarantee;
use crate::state::running::listed_pids;
use crate::sys::on_behalf;

/// How often to look for members that were forked while a group was being signalled.
const MAX_ROUNDS: usize = 8;

/// `None` if the call is about something else.
pub fn decide(call: &Call, layers: &Layers) -> Option<Outcome> {
    let target = match call.number() {
        libc::SYS_kill if call.int(0) <= 0 => return Some(signal_many(call, layers)),
        libc::SYS_kill
        | libc::SYS_tkill
        | libc::SYS_rt_sigqueueinfo
        | libc::SYS_prlimit64
        | libc::SYS_sched_setattr => call.int(0),
        libc::SYS_tgkill
        | libc::SYS_rt_tgsigqueueinfo
        | libc::SYS_setpriority
        | libc::SYS_ioprio_set => call.int(1),
        // This is F_SETOWN, which takes 0 to mean that nobody owns the file.
        libc::SYS_fcntl if call.int(2) == 0 => return Some(GO_AHEAD),
        libc::SYS_fcntl => call.int(2),
        _ => return None,
    };
    Some(reach(call, layers, Pid::from_raw(target)).and(GO_AHEAD))
}

/// Succeeds if `target` is inside each launch around the caller that holds `signals`.
fn reach(call: &Call, layers: &Layers, target: Pid) -> nix::Result<()> {
    reach_within(call.layer.guardian_of(Guarantee::Signals), layers, target)
}

fn reach_within(guardian: Option<&Layer>, layers: &Layers, target: Pid) -> nix::Result<()> {
    if target.as_raw() <= 0 {
        return Err(Errno::EPERM);
    }
    let layer = layers.of_any(target)?;
    if guardian.is_some_and(|guardian| !layer.is_within(guardian)) {
        return Err(Errno::EPERM);
    }
    Ok(())
}

/// `kill` for the caller's own process group, for another, or for every process.
fn signal_many(call: &Call, layers: &Layers) -> Outcome {
    let group = match call.int(0) {
        -1 => None,
        // The caller could join another group before the call went ahead.
        0 => Some(getpgid(Some(call.thread()))?),
        negated => {
            let leader = Pid::from_raw(negated.checked_neg().ok_or(Errno::ESRCH)?);
            if has_led_only_insiders(call, layers, leader) {
                return GO_AHEAD;
            }
            Some(leader)
        }
    };
    let caller = call.process()?;
    call.check_still_waiting()?;
    signal_each(call, layers, call.int(1), |process| match group {
        Some(group) => getpgid(Some(process)) == Ok(group),
        None => process != caller,
    })
}

/// A group that was founded inside has no other members, unless one joins of its own accord.
fn has_led_only_insiders(call: &Call, layers: &Layers, leader: Pid) -> bool {
    let mut chain = call.layer.chain();
    reach(call, layers, leader).is_ok() && chain.all(|layer| layer.first_process != leader)
}

/// The broker sends these itself, so their receivers see it as the sender.
fn signal_each(
    call: &Call,
    layers: &Layers,
    signal: c_int,
    is_meant: impl Fn(Pid) -> bool,
) -> Outcome {
    // Another program's ruleset may keep its signals in, which the kernel cannot check here.
    let guardians = [
        call.layer.guardian_of(Guarantee::Signals),
        call.layer.foreign(),
    ];
    let mut seen = BTreeSet::new();
    let mut outcome = Err(Errno::ESRCH);
    for _ in 0..MAX_ROUNDS {
        let listed = listed_pids().map_err(|_| Errno::EIO)?;
        let processes = listed
            .into_iter()
            .map(|id| Pid::from_raw(id as libc::pid_t));
        let new: Vec<_> = processes
            .filter(|&process| !seen.contains(&process) && is_meant(process))
            .collect();
        for &process in &new {
            let sent = guardians
                .iter()
                .try_for_each(|&guardian| reach_within(guardian, layers, process))
                .and_then(|()| on_behalf::send_signal(process, signal));
            outcome = outcome.or(sent.and(DONE));
        }
        // A process that a handler starts in answer to the signal must not get it too.
        if new.is_empty() || !matches!(signal, libc::SIGKILL | libc::SIGSTOP) {
            break;
        }
        seen.extend(new);
    }
    outcome
}
