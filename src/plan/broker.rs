//! What a launch leaves to the broker. The kernel's own mechanism is used wherever there is one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{network, protection};
use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::grant::{Grant, Inputs, Rule};
use crate::host::broker::{NoBroker, yama_is_on};
use crate::host::{Kernel, Namespaces};
use crate::model::{
    ABI_SCOPES, ABI_SOCKETS, Access, AgentDirs, Bounds, BrokerMode, BrokerReport, Duties, Duty,
    FREE_DIR, Guarantee, Position, ProtectedPath, Report, Source,
};

/// The broker that a launch will have, or why it has none.
#[derive(Clone, Debug)]
pub struct Brokering {
    pub position: Result<Position, NoBroker>,
    /// What the launch would have it do.
    wanted: Duties,
    /// What it will do.
    duties: Duties,
}

/// What the sandbox and the broker need to know, beyond the report.
pub struct BrokerPlan {
    pub bounds: Bounds,
    /// The writable grants in which Landlock lets the command put no socket by itself.
    pub socketless: Vec<PathBuf>,
    /// The broker keeps `CAP_SYS_PTRACE`, in the launch's user namespace, in order to pass Yama.
    pub needs_capability: bool,
}

impl Brokering {
    /// `find_position` tries the host. It is called only if there is something for a broker to do.
    pub fn choose(
        inputs: &Inputs,
        grant: &Grant,
        kernel: &Kernel,
        find_position: impl FnOnce() -> Result<Position, NoBroker>,
    ) -> Self {
        let wanted = wanted(inputs, grant, kernel);
        let mode = inputs.policy.broker.mode;
        if let Some(outer) = &inputs.caller.outer {
            return Self::nested(wanted, mode, outer);
        }
        let position = match mode {
            BrokerMode::Never => Err(NoBroker::SwitchedOff),
            // A supervised command no longer leads its process group, which the broker makes up for.
            BrokerMode::Auto if wanted.is_empty() && inputs.policy.supervision.is_none() => {
                Err(NoBroker::NotAsked)
            }
            BrokerMode::Auto | BrokerMode::Always => find_position(),
        };
        let mut brokering = Self::doing(wanted, position);
        if position.is_ok() {
            brokering.add_side_duties(inputs, grant, kernel);
        }
        brokering
    }

    /// A broker that is asked for exactly `wanted`.
    pub fn doing(wanted: Duties, position: Result<Position, NoBroker>) -> Self {
        let duties = match position {
            Ok(_) => wanted.clone(),
            Err(_) => Duties::new(),
        };
        Self {
            position,
            wanted,
            duties,
        }
    }

    /// A process can be under one listener only, so a nested launch shares the outer launch's
    /// broker. It costs nothing more to use all that this one does.
    pub fn nested(wanted: Duties, mode: BrokerMode, outer: &Report) -> Self {
        let Some(broker) = &outer.host.broker else {
            return Self::doing(wanted, Err(NoBroker::Nested));
        };
        let duties = match mode {
            BrokerMode::Never => Duties::new(),
            BrokerMode::Auto | BrokerMode::Always => broker.duties.clone(),
        };
        Self {
            position: Ok(Position::Outer),
            wanted,
            duties,
        }
    }

    /// The duties that start no broker by themselves, and those that others bring with them.
    fn add_side_duties(&mut self, inputs: &Inputs, grant: &Grant, kernel: &Kernel) {
        let policy = &inputs.policy;
        let has_signals = kernel.abi >= ABI_SCOPES || self.does(Duty::Signals);
        if has_signals && !policy.waives(Guarantee::Signals) {
            self.duties.insert(Duty::Priorities);
        }
        if !policy.waives(Guarantee::Ipc) {
            self.duties.insert(Duty::SystemV);
        }
        // A mode is part of what is protected.
        if self.does(Duty::Writes) {
            self.duties.insert(Duty::Metadata);
        }
        // With an allowlist no `connect` may go ahead, and `bind` is a write.
        if self.does(Duty::Network) || self.does(Duty::Writes) {
            self.duties.insert(Duty::Sockets);
        }
        let guards_sockets = self.does(Duty::Sockets) && !policy.waives(Guarantee::Sockets);
        if guards_sockets && !socketless(grant, kernel).is_empty() {
            self.duties.insert(Duty::SocketMoves);
        }
    }

    pub fn does(&self, duty: Duty) -> bool {
        self.duties.contains(&duty)
    }

    /// Why the broker will not do `duty`, if it will not.
    pub fn obstacle_to(&self, duty: Duty) -> Option<NoBroker> {
        match self.position {
            _ if self.does(duty) => None,
            Ok(Position::Outer) if self.duties.is_empty() => Some(NoBroker::SwitchedOff),
            Ok(Position::Outer) | Err(NoBroker::Nested) => Some(NoBroker::Nested),
            Err(obstacle) if self.wanted.contains(&duty) => Some(obstacle),
            _ => Some(NoBroker::NotAsked),
        }
    }

    /// Why there is no broker, although the launch has asked for one.
    pub(super) fn failure(&self) -> Option<NoBroker> {
        let mut obstacles = self.wanted.iter().map(|&duty| self.obstacle_to(duty));
        obstacles.find_map(|obstacle| obstacle)
    }

    pub(super) fn report(&self) -> Option<BrokerReport> {
        Some(BrokerReport {
            position: self.position.ok()?,
            duties: self.duties.clone(),
        })
    }

    /// The line that tells the user of a broker that was needed, and that the host cannot have.
    pub(super) fn notice(&self) -> Option<String> {
        let obstacle = self.position.err()?;
        if matches!(
            obstacle,
            NoBroker::NotAsked | NoBroker::SwitchedOff | NoBroker::Nested
        ) {
            return None;
        }
        let result = if self.wanted.contains(&Duty::Sockets) {
            ", so all Unix sockets are closed"
        } else {
            ""
        };
        Some(format!("the broker cannot run{result}: {obstacle}"))
    }
}

/// The duties for which a launch starts a broker.
fn wanted(inputs: &Inputs, grant: &Grant, kernel: &Kernel) -> Duties {
    let policy = &inputs.policy;
    let has_mounts = kernel.namespaces.are_usable();
    // On any other command than an agent, `read` is meant for delegates, which can mount nothing.
    let is_for_delegates =
        policy.agent_dirs == AgentDirs::Read && inputs.invocation.agent().is_none();
    let asks_for_protection =
        policy.broker.protect || is_for_delegates || protection::needs_broker(grant, kernel);

    let mut wanted = Duties::new();
    let mut want = |duty, guarantee, is_wanted: bool| {
        if is_wanted && !policy.waives(guarantee) {
            wanted.insert(duty);
        }
    };
    want(Duty::Sockets, Guarantee::Sockets, kernel.abi < ABI_SOCKETS);
    want(
        Duty::Network,
        Guarantee::Network,
        network::is_allowlist(policy, &grant.limits) && !kernel.has_network_namespace,
    );
    want(
        Duty::Signals,
        Guarantee::Signals,
        kernel.abi < ABI_SCOPES && policy.requires(Guarantee::Signals),
    );
    want(
        Duty::Metadata,
        Guarantee::Metadata,
        !has_mounts && policy.requires(Guarantee::Metadata),
    );
    want(
        Duty::Writes,
        Guarantee::Protect,
        asks_for_protection || (!has_mounts && policy.requires(Guarantee::Protect)),
    );
    wanted
}

impl BrokerPlan {
    /// `protected` holds the paths that this launch itself protects.
    pub(super) fn new(
        report: &Report,
        protected: &[ProtectedPath],
        grant: &Grant,
        kernel: &Kernel,
    ) -> Option<Self> {
        let position = report.host.broker.as_ref()?.position;
        let protected = if report.broker_does(Duty::Writes) {
            protected.to_vec()
        } else {
            Vec::new()
        };
        let mut grants = report.grants.clone();
        grants.retain(|granted| granted.access == Access::Write);
        // The report does not list a recorder's socket.
        for rule in grant.rules.iter() {
            if rule.access() == Access::Socket {
                grants.push(rule.granted().clone());
            }
        }

        let holds_protected = |dir: &Path| {
            let mut paths = protected.iter();
            paths.any(|each| within(&each.path, dir) || each.covers(dir))
        };
        let mut withheld = Vec::new();
        for granted in &grants {
            if granted.access == Access::Write && holds_protected(&granted.path) {
                withheld.push(OsText::clone(&granted.path));
            }
        }

        let git_dirs = protected.iter().filter(|each| each.source == Source::Git);
        let git_dirs = git_dirs.filter_map(|each| each.path.parent());
        let free: BTreeSet<_> = git_dirs
            .map(|dir| OsText::from(&dir.join(FREE_DIR)))
            .filter(|dir| withheld.iter().any(|top| within(dir, top)) && !holds_protected(dir))
            .filter(|dir| dir.is_dir())
            .collect();

        let guards_sockets =
            report.broker_does(Duty::Sockets) && report.guarantees.holds(Guarantee::Sockets);
        let mut guarantees = Vec::from(Guarantee::ALL);
        guarantees.retain(|&guarantee| report.guarantees.holds(guarantee));
        Some(Self {
            socketless: if guards_sockets {
                socketless(grant, kernel)
            } else {
                Vec::new()
            },
            needs_capability: position == Position::Beside
                && kernel.namespaces == Namespaces::ThroughUserNamespace
                && yama_is_on(),
            bounds: Bounds {
                guarantees,
                grants,
                protected,
                withheld,
                free: Vec::from_iter(free),
                shared_cache: report.host.shared_cache.clone(),
                shares_system_v: !kernel.namespaces.are_usable(),
            },
        })
    }
}

/// The broker connects to any socket in a directory that the user chose for writing. So the command
/// must not move a socket there from another writable grant, such as /dev/shm. Landlock refuses
/// that by itself from ABI 9, and mounts do if the two grants are mounts of their own.
fn socketless(grant: &Grant, kernel: &Kernel) -> Vec<PathBuf> {
    let writable = || {
        let rules = grant.rules.iter();
        rules.filter(|rule| rule.access() == Access::Write)
    };
    // What does not exist yet is a directory that the launcher will make.
    let is_dir = |rule: &Rule| rule.target().is_dir() || !rule.target().exists();
    let is_chosen = |rule: &Rule| rule.granted().is_chosen_for_writing() && is_dir(rule);
    let holds_chosen = |outer: &Rule| {
        writable().any(|inner| is_chosen(inner) && within(inner.path(), outer.path()))
    };
    let shares_a_mount = !kernel.namespaces.are_usable()
        || writable().any(|rule| !is_chosen(rule) && holds_chosen(rule));
    if kernel.abi >= ABI_SOCKETS || !shares_a_mount {
        return Vec::new();
    }
    // Rights add up along a path, so a grant around or within such a directory must lack it too.
    let is_in_chosen = |inner: &Rule| {
        writable().any(|outer| is_chosen(outer) && within(inner.path(), outer.path()))
    };
    writable()
        .filter(|rule| holds_chosen(rule) || is_in_chosen(rule))
        .map(|rule| rule.path().to_owned())
        .collect()
}
