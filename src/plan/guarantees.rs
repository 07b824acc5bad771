//! Which guarantees hold for a launch on this host, and whether that is enough.

use std::collections::BTreeMap;

use super::{Brokering, PlanError};
use crate::base::paths::within;
use crate::grant::{Grant, Inputs, Protected};
use crate::host::Kernel;
use crate::host::broker::NoBroker;
use crate::model::{
    ABI_SCOPES, ABI_SOCKETS, ABI_TRUNCATE, Access, Duty, Guarantee, Guarantees, NetworkMode,
    Report, Status,
};
use crate::policy::{Policy, Requirement};
use crate::sys::queries::is_mount_point;

/// Refuses if something that is required cannot hold.
pub fn assess(
    inputs: &Inputs,
    grant: &Grant,
    kernel: &Kernel,
    broker: &Brokering,
) -> Result<Guarantees, PlanError> {
    let policy = &inputs.policy;
    let outer = inputs.caller.outer.as_ref();
    if policy.waives(Guarantee::Files) {
        return Err(PlanError::FilesWaived);
    }
    if policy.credentials.are_outside()
        && outer.is_some_and(|outer| !outer.guarantees.holds(Guarantee::Credentials))
    {
        return Err(PlanError::CredentialsInOuterLaunch);
    }
    let network = grant.limits.network_mode(policy.network.mode);

    let mut table = BTreeMap::new();
    for guarantee in listed(network, policy) {
        let status = if policy.waives(guarantee) {
            Status::not_enforced("waived by --without")
        } else {
            let own = on_host(guarantee, kernel, broker, network);
            let unless_held = outer.filter(|_| !own.enforced);
            let of_outer = unless_held.and_then(|outer| inherited(guarantee, grant, outer));
            of_outer.unwrap_or(own)
        };
        let status = match &grant.protection.gap {
            Some(gap) if guarantee == Guarantee::Protect && status.enforced => {
                Status::not_enforced(gap.to_string())
            }
            _ => status,
        };
        table.insert(guarantee, status);
    }
    let guarantees = Guarantees(table);

    let lacking = lacking(&guarantees, policy);
    if policy.strict && !lacking.is_empty() {
        return Err(PlanError::StrictUnmet(lacking, broker.failure()));
    }
    for requirement in &policy.require {
        check_requirement(requirement, &guarantees, policy, outer)?;
    }
    check_single_sockets(grant, kernel, broker, &guarantees)?;
    Ok(guarantees)
}

/// The guarantees that a launch reports on.
fn listed(network: NetworkMode, policy: &Policy) -> Vec<Guarantee> {
    let mut listed = Vec::from_iter(Guarantee::defaults());
    if network != NetworkMode::Open {
        listed.push(Guarantee::Network);
    }
    if policy.credentials.are_outside() {
        listed.push(Guarantee::Credentials);
    }
    listed
}

/// Whether a host can enforce `guarantee`, and how or why not.
pub fn on_host(
    guarantee: Guarantee,
    kernel: &Kernel,
    broker: &Brokering,
    network: NetworkMode,
) -> Status {
    let Kernel {
        abi, namespaces, ..
    } = *kernel;
    let has_mounts = namespaces.are_usable();
    let needs_mounts = format!("a mount namespace ({namespaces})");
    match guarantee {
        Guarantee::Files if abi < ABI_TRUNCATE => {
            Status::enforced(format!("Landlock ABI {abi}; seccomp for truncation"))
        }
        Guarantee::Files => Status::enforced(format!("Landlock ABI {abi}")),

        Guarantee::Metadata if has_mounts => Status::enforced("read-only mounts"),
        Guarantee::Metadata => match broker.obstacle_to(Duty::Metadata) {
            None => Status::enforced("the broker; no file's flags can be set"),
            Some(obstacle) => lacks(guarantee, &needs_mounts, obstacle),
        },

        Guarantee::Protect => match (has_mounts, broker.obstacle_to(Duty::Writes)) {
            (true, None) => Status::enforced("bind mounts, and the broker for new names"),
            (true, Some(_)) => Status::enforced("bind mounts, parents pinned"),
            (false, None) => Status::enforced("the broker, for new names too; it hides nothing"),
            (false, Some(obstacle)) => lacks(guarantee, &needs_mounts, obstacle),
        },

        Guarantee::Sockets if broker.does(Duty::Sockets) => {
            Status::enforced("the broker; datagram sockets are refused")
        }
        Guarantee::Sockets if abi < ABI_SOCKETS => {
            Status::enforced("seccomp refuses all Unix sockets but socket pairs")
        }
        Guarantee::Sockets => Status::enforced("Landlock"),

        Guarantee::Signals if abi < ABI_SCOPES => match broker.obstacle_to(Duty::Signals) {
            None => Status::enforced("the broker; not CPU affinity or scheduling class"),
            Some(obstacle) => {
                let needs = format!("Landlock ABI 6 (Linux 6.12), not {abi},");
                lacks(guarantee, &needs, obstacle)
            }
        },
        Guarantee::Signals if broker.does(Duty::Priorities) => {
            Status::enforced("Landlock and the broker; not CPU affinity or scheduling class")
        }
        Guarantee::Signals => {
            Status::enforced("Landlock and seccomp; not CPU affinity or scheduling class")
        }

        Guarantee::Ipc if has_mounts => Status::enforced("IPC namespace; seccomp for keyrings"),
        Guarantee::Ipc if broker.does(Duty::SystemV) => {
            Status::enforced("the broker and seccomp; /dev/shm is shared")
        }
        Guarantee::Ipc => Status::enforced("seccomp; /dev/shm is shared"),

        Guarantee::Terminal if has_mounts => Status::enforced("seccomp; private /dev/pts"),
        Guarantee::Terminal => Status::enforced("seccomp; /dev/pts is shared"),

        Guarantee::Privileges => Status::enforced("no capabilities, no_new_privs, seccomp"),

        Guarantee::Network if network == NetworkMode::None => Status::enforced("seccomp"),
        Guarantee::Network if broker.does(Duty::Network) => {
            Status::enforced("the broker and proxy; local programs can reach the command's ports")
        }
        Guarantee::Network => Status::enforced("network namespace and proxy"),

        Guarantee::Credentials => Status::enforced("placeholders; only the proxy adds real keys"),
    }
}

/// The status of a guarantee for which the kernel `needs` something, and that no broker holds.
fn lacks(guarantee: Guarantee, needs: &str, obstacle: NoBroker) -> Status {
    Status::not_enforced(match obstacle {
        NoBroker::NotAsked => format!("needs {needs} or the broker (add --require {guarantee})"),
        obstacle => format!("needs {needs} or the broker ({obstacle})"),
    })
}

/// A nested launch can mount nothing, but the outer launch's mounts may be all that it needs.
fn inherited(guarantee: Guarantee, grant: &Grant, outer: &Report) -> Option<Status> {
    if !outer.guarantees.holds(guarantee) {
        return None;
    }
    // What the outer launch's broker holds, a nested launch has only by using that broker.
    if !outer.host.namespaces && outer.broker_does(Duty::Metadata) {
        return None;
    }
    let is_enough = match guarantee {
        Guarantee::Metadata => {
            let mut writable = outer
                .grants
                .iter()
                .filter(|granted| granted.access == Access::Write);
            writable.all(|granted| grant.rules.can_write(&granted.path))
        }
        Guarantee::Protect => grant.protection.iter().all(|own| is_mounted_by(outer, own)),
        _ => return None,
    };
    Some(if is_enough {
        Status::enforced("the outer launch's mounts")
    } else {
        Status::not_enforced("holds only for the outer launch's grant")
    })
}

fn is_mounted_by(outer: &Report, own: &Protected) -> bool {
    outer.protected.iter().any(|mounted| {
        within(&own.target.path, &mounted.path)
            && (mounted.hidden || !own.hidden)
            // A mount is lost when its file is replaced from outside.
            && is_mount_point(&mounted.path)
    })
}

/// The guarantees that do not hold although nobody has waived them.
pub(super) fn lacking(guarantees: &Guarantees, policy: &Policy) -> Vec<Guarantee> {
    let mut lacking = Vec::new();
    for (&guarantee, status) in &guarantees.0 {
        if !status.enforced && !policy.waives(guarantee) {
            lacking.push(guarantee);
        }
    }
    lacking
}

/// The names of `guarantees`, for a message.
pub(super) fn list(guarantees: &[Guarantee]) -> String {
    let names: Vec<_> = guarantees
        .iter()
        .map(|guarantee| guarantee.name())
        .collect();
    names.join(", ")
}

fn check_requirement(
    requirement: &Requirement,
    guarantees: &Guarantees,
    policy: &Policy,
    outer: Option<&Report>,
) -> Result<(), PlanError> {
    let guarantee = requirement.guarantee;
    if guarantees.holds(guarantee) {
        return Ok(());
    }
    let by = requirement.by.clone();
    if policy.waives(guarantee) {
        return Err(PlanError::RequiredButWaived { guarantee, by });
    }
    // The outer launch has met this policy's demand, and a nested launch only narrows it.
    if outer.is_some_and(|outer| outer.policies.contains(&by) && outer.guarantees.holds(guarantee))
    {
        return Ok(());
    }
    Err(match guarantees.0.get(&guarantee) {
        Some(status) => PlanError::RequiredButLacking {
            guarantee,
            by,
            detail: status.detail.clone(),
        },
        None => PlanError::RequiredButOpen { guarantee, by },
    })
}

/// Below ABI 9 and without the broker, the choice is between all Unix sockets and none.
fn check_single_sockets(
    grant: &Grant,
    kernel: &Kernel,
    broker: &Brokering,
    guarantees: &Guarantees,
) -> Result<(), PlanError> {
    if kernel.abi >= ABI_SOCKETS || !guarantees.holds(Guarantee::Sockets) {
        return Ok(());
    }
    let Some(obstacle) = broker.obstacle_to(Duty::Sockets) else {
        return Ok(());
    };
    match grant
        .rules
        .iter()
        .find(|rule| rule.access() == Access::Socket)
    {
        Some(rule) => Err(PlanError::SingleSocket {
            asked_by: rule.granted().source.clone(),
            socket: rule.path().into(),
            abi: kernel.abi,
            obstacle,
        }),
        None => Ok(()),
    }
}
