//! The rows of `doctor` that say how each guarantee is held on this host, or how to get it.

use super::{add_row, remedy};
use crate::cli::output::Output;
use crate::host::Kernel;
use crate::host::broker::NoBroker;
use crate::host::sockets;
use crate::model::{
    ABI_SCOPES, ABI_SOCKETS, BrokerMode, Duties, Duty, Guarantee, NetworkMode, Position, Report,
    Status,
};
use crate::plan::Brokering;
use crate::plan::guarantees::on_host;

pub struct Host<'a> {
    pub kernel: Kernel,
    pub position: Result<Position, NoBroker>,
    pub outer: Option<&'a Report>,
    /// The remedy for a guarantee that needs namespaces.
    pub for_namespaces: &'a str,
}

impl Host<'_> {
    pub fn add_guarantees(&self, output: &mut Output) {
        for guarantee in Guarantee::defaults() {
            self.add_default(output, guarantee);
        }
        // Every host that can launch can close the network.
        let closed = Status::enforced("seccomp, with --net none");
        add_status(output, Guarantee::Network.name(), &closed, "");
        add_status(
            output,
            "allowlists",
            &self.allowlists(),
            self.for_namespaces,
        );
        let name = Guarantee::Credentials.name();
        add_status(
            output,
            name,
            &credentials(),
            "load the kernel module tcp_diag",
        );
    }

    fn add_default(&self, output: &mut Output, guarantee: Guarantee) {
        let status_with = |asked: &[Duty]| {
            let broker = self.broker_with(asked);
            on_host(guarantee, &self.kernel, &broker, NetworkMode::Open)
        };
        let remedy = match guarantee {
            Guarantee::Signals => remedy::FOR_SIGNALS,
            _ => self.for_namespaces,
        };
        let by_default = status_with(&[]);
        if by_default.enforced {
            return add_status(output, guarantee.name(), &by_default, remedy);
        }
        let when_required = status_with(&[Duty::Signals, Duty::Metadata, Duty::Writes]);
        if !when_required.enforced {
            return add_status(output, guarantee.name(), &when_required, remedy);
        }
        let how = format!("ask  {}", when_required.detail);
        add_row(output, guarantee.name(), &how);
        let ask = format!("     remedy: add --strict or --require {guarantee}, or {remedy}");
        add_row(output, "", &ask);
    }

    fn allowlists(&self) -> Status {
        let has_namespace = self.kernel.has_network_namespace;
        let broker = self.broker_with(if has_namespace { &[] } else { &[Duty::Network] });
        match broker.obstacle_to(Duty::Network) {
            Some(obstacle) if !has_namespace => Status::not_enforced(format!(
                "needs a network namespace ({}) or the broker ({obstacle})",
                self.kernel.why_no_network_namespace()
            )),
            _ => on_host(
                Guarantee::Network,
                &self.kernel,
                &broker,
                NetworkMode::Allowlist,
            ),
        }
    }

    /// The broker of a launch that asks for these duties, besides those that it has by default.
    fn broker_with(&self, asked: &[Duty]) -> Brokering {
        let mut wanted = Duties::from_iter(asked.iter().copied());
        if self.kernel.abi < ABI_SOCKETS {
            wanted.extend([Duty::Sockets, Duty::SystemV]);
            wanted.extend((self.kernel.abi >= ABI_SCOPES).then_some(Duty::Priorities));
        }
        match self.outer {
            Some(outer) if self.position.is_ok() => {
                Brokering::nested(wanted, BrokerMode::Auto, outer)
            }
            _ => Brokering::doing(wanted, self.position),
        }
    }
}

/// The proxy must be able to tell whose a socket is.
fn credentials() -> Status {
    match sockets::listeners_on(1) {
        Ok(_) => Status::enforced("placeholders, with --credentials outside"),
        Err(errno) => Status::not_enforced(format!("needs sock_diag ({errno:?})")),
    }
}

fn add_status(output: &mut Output, name: &str, status: &Status, remedy: &str) {
    if status.enforced {
        add_row(output, name, &format!("yes  {}", status.detail));
    } else {
        add_row(output, name, &format!("NO   {}", status.detail));
        add_row(output, "", &format!("     remedy: {remedy}"));
    }
}
