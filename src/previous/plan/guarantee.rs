//! What a launch promises, and whether this host can keep each promise.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::previous::error::{Result, refuse};
use crate::previous::fs::within;
use crate::previous::grant::protect::Protected;
use crate::previous::grant::{Access, Grant};
use crate::previous::policy::Policy;
use crate::previous::policy::schema::Mode;
use crate::previous::sandbox::host::{Host, is_mount_point};
use crate::previous::text::show;

/// The first Landlock ABI that handles each of these.
pub const ABI_TRUNCATE: u32 = 3;
pub const ABI_SCOPES: u32 = 6;
pub const ABI_SOCKETS: u32 = 9;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Guarantee {
    Files,
    Metadata,
    Protect,
    Sockets,
    Signals,
    Ipc,
    Terminal,
    Privileges,
    Network,
}

impl Guarantee {
    /// All but `network`, which is only there when the network is closed.
    pub const DEFAULT: [Self; 8] = [
        Self::Files,
        Self::Metadata,
        Self::Protect,
        Self::Sockets,
        Self::Signals,
        Self::Ipc,
        Self::Terminal,
        Self::Privileges,
    ];
}

impl std::fmt::Display for Guarantee {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub enforced: bool,
    pub detail: String,
}

/// The sandbox is built from this table, so what is reported and what is applied cannot differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Guarantees(pub BTreeMap<Guarantee, Status>);

impl Guarantees {
    pub fn holds(&self, guarantee: Guarantee) -> bool {
        self.0.get(&guarantee).is_some_and(|status| status.enforced)
    }

    /// Refuses if something required cannot hold. Otherwise also returns the line that names the
    /// defaults that this host lacks.
    pub fn assess(
        host: &Host,
        policy: &Policy,
        network: Mode,
        grant: &Grant,
        outer: Option<&Report>,
    ) -> Result<(Self, Option<String>)> {
        if policy.without.contains(&Guarantee::Files) {
            refuse!(
                "the `files` guarantee is always required; grant more with --read or --write instead"
            );
        }
        let listed = Guarantee::DEFAULT
            .into_iter()
            .chain((network != Mode::Open).then_some(Guarantee::Network));
        let (mut table, mut lacking) = (BTreeMap::new(), Vec::new());
        for name in listed {
            let waived = policy.without.contains(&name);
            let (enforced, detail) = match outer.and_then(|outer| inherited(name, grant, outer)) {
                _ if waived => (false, "waived by --without".into()),
                Some(inherited) => inherited,
                None => means(name, host, network),
            };
            if !enforced && !waived {
                lacking.push(name.to_string());
            }
            table.insert(name, Status { enforced, detail });
        }
        let lacking = lacking.join(", ");
        if policy.strict && !lacking.is_empty() {
            refuse!(
                "strict mode requires what this host cannot enforce: {lacking}; see `inbounds doctor`, or waive each with --without"
            );
        }
        for (name, by) in &policy.require {
            match table.get(name) {
                Some(status) if status.enforced => {}
                _ if policy.without.contains(name) => {
                    refuse!("{by} requires `{name}`, which --without waives; leave one out")
                }
                // The outer launch met this policy's demand, and a delegate only narrows it.
                _ if outer.is_some_and(|outer| {
                    outer.policies.contains(by) && outer.guarantees.holds(*name)
                }) => {}
                Some(status) => refuse!(
                    "{by} requires `{name}`, which {}; see `inbounds doctor`",
                    status.detail
                ),
                None => refuse!(
                    "{by} requires `{name}`, but the network is open; add --net none or --allow-host"
                ),
            }
        }
        let line = (!lacking.is_empty())
            .then(|| format!("not enforced on this host: {lacking} (see `inbounds doctor`)"));
        Ok((Self(table), line))
    }
}

/// A nested launch can mount nothing, but the outer launch's mounts may be all that it needs.
fn inherited(name: Guarantee, grant: &Grant, outer: &Report) -> Option<(bool, String)> {
    let covered = |own: &Protected| {
        let mut above = outer
            .protected
            .iter()
            .filter(|shield| within(&own.target.path, &shield.path));
        // A mount is lost when its file is replaced from outside.
        above.any(|shield| shield.hidden >= own.hidden && is_mount_point(&shield.path))
    };
    let mut writable = outer
        .grants
        .iter()
        .filter(|granted| granted.access == Access::Write);
    let enough = match name {
        _ if !outer.guarantees.holds(name) => return None,
        Guarantee::Metadata => writable.all(|granted| grant.rules.can_write(&granted.path)),
        Guarantee::Protect => grant.protection.paths.values().all(covered),
        _ => return None,
    };
    let detail = if enough {
        "the outer launch's mounts"
    } else {
        "holds only for the outer launch's grant"
    };
    Some((enough, detail.into()))
}

/// A waiver turns a guarantee off on every host, so it says what it takes from another option or policy.
pub fn overridden(policy: &Policy, grant: &Grant) -> impl Iterator<Item = String> {
    let waived = |name| policy.without.contains(&name);
    let asked = grant
        .protection
        .paths
        .values()
        .filter(|_| waived(Guarantee::Protect))
        .find(|own| !own.is_default());
    let protect = asked.map(|own| {
        format!(
            "{}: {} is not protected, because `protect` is waived",
            own.origin,
            show(&own.target.path)
        )
    });
    let opened = waived(Guarantee::Network) && policy.network.mode != Mode::Open;
    protect
        .into_iter()
        .chain(opened.then(|| "a policy closes the network, but `network` is waived".into()))
}

/// Whether `host` can enforce a guarantee, and how or why not.
pub fn means(name: Guarantee, host: &Host, network: Mode) -> (bool, String) {
    let (abi, mounts) = (host.abi, host.namespaces.usable());
    let how = match name {
        Guarantee::Files if abi < ABI_TRUNCATE => {
            return (true, format!("Landlock ABI {abi}; seccomp for truncation"));
        }
        Guarantee::Files => return (true, format!("Landlock ABI {abi}")),
        Guarantee::Metadata | Guarantee::Protect if !mounts => {
            return (
                false,
                format!("needs a mount namespace ({})", host.namespaces),
            );
        }
        Guarantee::Metadata => "read-only mounts",
        Guarantee::Protect => "bind mounts, parents pinned",
        Guarantee::Sockets if abi < ABI_SOCKETS => {
            "seccomp refuses all Unix sockets but socket pairs"
        }
        Guarantee::Signals if abi < ABI_SCOPES => {
            return (
                false,
                format!("needs Landlock ABI 6 (Linux 6.12), not {abi}"),
            );
        }
        Guarantee::Sockets | Guarantee::Signals => "Landlock",
        Guarantee::Ipc if mounts => "IPC namespace; seccomp for keyrings",
        Guarantee::Ipc => "seccomp; /dev/shm is shared",
        Guarantee::Terminal if mounts => "seccomp; private /dev/pts",
        Guarantee::Terminal => "seccomp; /dev/pts is shared",
        Guarantee::Privileges => "no capabilities, no_new_privs, seccomp",
        Guarantee::Network if network == Mode::None => "seccomp",
        Guarantee::Network => "network namespace and proxy",
    };
    (true, how.to_owned())
}
