//! A client of an orchestrator runs what its server tells it to. So it must have nothing that the
//! server's launch lacks, whichever options that launch was given.

use std::path::{Path, PathBuf};

use super::{IfMissing, NetworkPolicy, Orchestration, PathPattern, Policy, Requirement};
use crate::base::examine::Unexamined;
use crate::model::{Duty, Guarantee, Layer, NetworkMode, Origin, Report, Source};
use crate::state::{Server, Store};

/// A client gets these of the caller's variables, and those that a policy or an option passes.
const TERMINAL_VARIABLES: [&str; 13] = [
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TERMINFO*",
    "COLORTERM",
    "NO_COLOR",
    "TZ",
    "LANG",
    "LANGUAGE",
    "LC_*",
];

pub struct Client {
    pub start_dir: PathBuf,
    pub server: Option<Box<Server>>,
}

impl Client {
    pub fn find(
        orchestration: &Orchestration,
        start_dir: &Path,
        store: &Store,
    ) -> Result<Self, Unexamined> {
        Ok(Self {
            server: store
                .find_server(&orchestration.name, orchestration.port, start_dir)?
                .map(Box::new),
            start_dir: start_dir.to_owned(),
        })
    }

    /// Without a server, this is the workspace that one would have if it were started here.
    pub fn servers_workspace(&self) -> &Path {
        let server = self.server.as_ref();
        let workspace = server.and_then(|server| server.report.cwd.as_deref());
        workspace.unwrap_or(&self.start_dir)
    }

    /// Takes from `policy` what the server's launch does not have. `Limits` holds it to that
    /// launch's paths.
    pub fn restrict(&self, policy: &mut Policy) {
        policy.env.allowlist = true;
        policy.env.pass.extend(TERMINAL_VARIABLES.map(String::from));
        policy.credentials.described.clear();
        self.restrict_network(policy);
        if let Some(server) = &self.server {
            // The private directories are set up already, and are in use.
            policy.placements.clear();
            policy.settings.clear();
            take_over_restrictions(&server.report, policy);
        }
    }

    fn restrict_network(&self, policy: &mut Policy) {
        let Some(Orchestration { name, port, .. }) = &policy.orchestration else {
            return;
        };
        let may_have_port = policy.network.mode != NetworkMode::None;
        policy.network = NetworkPolicy {
            mode: NetworkMode::None,
            journal_length: policy.network.journal_length,
            ..NetworkPolicy::default()
        };
        let Some(port) = port.filter(|_| may_have_port) else {
            return;
        };
        match self.why_port_is_not_the_servers(port) {
            Some(reason) => {
                let notice = format!("this client of {name} has no network, since {reason}");
                policy.notices.push(notice);
            }
            None => {
                policy.network.mode = NetworkMode::Allowlist;
                policy.network.ports.push(port);
            }
        }
    }

    /// Whatever else listens on the port may be unconfined.
    fn why_port_is_not_the_servers(&self, port: u16) -> Option<String> {
        let server = self.server.as_ref();
        let Some(server) = server.filter(|each| each.is_running() && each.port == Some(port))
        else {
            return Some(format!(
                "no confined server is running for port {port}; start one with `inbounds` in front"
            ));
        };
        let reason = match server.report.network.mode {
            NetworkMode::Open => return None,
            NetworkMode::Allowlist if server.report.broker_does(Duty::Network) => return None,
            NetworkMode::Allowlist => {
                "its server has a loopback interface of its own; give the server --no-namespaces"
            }
            NetworkMode::None => "its server has none",
        };
        Some(reason.to_owned())
    }
}

fn take_over_restrictions(server: &Report, policy: &mut Policy) {
    let by = Source::Option("the server's launch".into());
    // The client goes without what has been added to a policy since the server started.
    for request in &mut policy.requests {
        if request.origin.layer != Layer::Flag && request.if_missing == IfMissing::Refuse {
            request.if_missing = IfMissing::Skip;
        }
    }
    for guarantee in Guarantee::defaults() {
        if server.guarantees.holds(guarantee) {
            let by = by.clone();
            policy.require.push(Requirement { guarantee, by });
        }
    }
    // The defaults lie in the workspace and in agents' homes, which a client does not have.
    for protected in server
        .protected
        .iter()
        .filter(|each| !each.source.is_default())
    {
        let patterns = if protected.hidden {
            &mut policy.hide
        } else {
            &mut policy.protect
        };
        patterns.push(PathPattern {
            pattern: protected.path.to_path_buf(),
            base: None,
            origin: Origin::new(Layer::Named, by.clone()),
        });
    }
}
