//! The lines that a launch prints before the command starts.

use std::ffi::OsStr;
use std::os::fd::RawFd;
use std::path::PathBuf;

use super::{AgentCommand, Brokering, guarantees};
use crate::base::text::show;
use crate::grant::{Grant, Inputs};
use crate::host::descriptors::is_left_behind;
use crate::model::{Guarantee, Guarantees, NetworkMode, Position, ProtectedPath};
use crate::policy::Policy;

pub fn collect(inputs: &Inputs, grant: &Grant, command: &AgentCommand) -> Vec<String> {
    let mut notices = inputs.policy.notices.clone();
    notices.extend_from_slice(&grant.notices);
    notices.extend_from_slice(&command.notices);

    if let Some(gap) = &grant.protection.gap {
        notices.push(format!("a repository there would not be protected: {gap}"));
    }
    notices.extend(undone_by_waivers(&inputs.policy, grant));

    if inputs.store.dir().is_none() {
        let notice = "neither HOME nor /tmp is writable, so there is no cache and no record for \
                      `review`";
        notices.push(notice.to_owned());
    }
    for number in command
        .argv
        .iter()
        .filter_map(|word| descriptor_named_by(word))
    {
        if is_left_behind(number, &inputs.options.keep_fd) {
            notices.push(format!(
                "an argument names descriptor {number}, which is closed for the command; add \
                 --keep-fd {number}"
            ));
        }
    }
    notices.dedup();
    notices
}

/// What the user can do little about, and needs to hear only once: what the host lacks, and what a
/// default costs.
pub fn given_once(
    inputs: &Inputs,
    grant: &Grant,
    guarantees: &Guarantees,
    broker: &Brokering,
    enforced: &[ProtectedPath],
) -> Vec<String> {
    let mut notices = Vec::new();
    let mut lacking = guarantees::lacking(guarantees, &inputs.policy);
    // What the outer launch enforces binds a nested one too. An orchestrator's has named the rest.
    if let Some(outer) = &inputs.caller.outer {
        let is_delegate = outer.orchestrator.is_some();
        lacking.retain(|&guarantee| !is_delegate && !outer.guarantees.holds(guarantee));
    }
    if !lacking.is_empty() {
        let names = guarantees::list(&lacking);
        let can_ask = broker
            .position
            .is_ok_and(|position| position != Position::Outer);
        let hint = if can_ask { "add --strict, or " } else { "" };
        notices.push(format!(
            "not enforced on this host: {names} ({hint}see `inbounds doctor`)"
        ));
    }
    notices.extend(broker.notice());
    notices.extend_from_slice(&grant.settings.advice);
    notices.extend(cost_notice(&grant.protection.costs.by_default, enforced));
    notices
}

/// What the protections that the user has asked for do to git.
pub fn about_protection(grant: &Grant, enforced: &[ProtectedPath]) -> Vec<String> {
    let mut notices = Vec::from_iter(cost_notice(&grant.protection.costs.asked, enforced));
    if let Some(cost) = cost_notice(&grant.protection.costs.until_accepted, enforced) {
        notices.push(format!(
            "{cost}, or accept the new repository with `inbounds review --accept`"
        ));
    }
    if enforced.iter().any(|path| path.hidden) {
        notices.extend(grant.protection.costs.of_hiding.clone());
    }
    notices
}

/// `tracked` holds the paths that git may have to change.
fn cost_notice(tracked: &[PathBuf], enforced: &[ProtectedPath]) -> Option<String> {
    let is_read_only = |path: &&PathBuf| enforced.iter().any(|each| each.covers(path));
    let mut read_only = tracked.iter().filter(is_read_only);
    let first = show(read_only.next()?);
    let subject = match read_only.count() {
        0 => format!("{first} is"),
        others => format!("{first} and {others} more are"),
    };
    Some(format!(
        "{subject} read-only, so a checkout, merge, rebase or stash cannot update that, and \
         `git commit -a` would then revert the change; run those outside"
    ))
}

/// A waiver turns a guarantee off on every host, so the user hears what it takes from another
/// option or policy.
fn undone_by_waivers(policy: &Policy, grant: &Grant) -> Vec<String> {
    let mut notices = Vec::new();
    if policy.waives(Guarantee::Protect)
        && let Some(asked) = grant
            .protection
            .iter()
            .find(|path| !path.origin.is_default())
    {
        notices.push(format!(
            "{}: {} is not protected, because `protect` is waived",
            asked.origin,
            show(&asked.target.path)
        ));
    }
    if policy.waives(Guarantee::Network) && policy.network.mode != NetworkMode::Open {
        notices.push("a policy closes the network, but `network` is waived".to_owned());
    }
    notices
}

/// The descriptor that an argument names, as one made by a shell's `<(...)` does.
fn descriptor_named_by(word: &OsStr) -> Option<RawFd> {
    let path = word.to_str()?.rsplit('=').next()?;
    let number = path
        .strip_prefix("/dev/fd/")
        .or_else(|| path.strip_prefix("/proc/self/fd/"))?;
    number.parse().ok()
}
