//! A client of an orchestrator runs what its server tells it to. So it must have nothing that the
//! server's launch lacks, whichever options that launch was given.

use std::path::{Path, PathBuf};

use super::{Orchestration, PathPattern, Policy, Requirement};
use crate::base::examine::Unexamined;
use crate::model::{Guarantee, Layer, NetworkMode, Origin, Report, Source};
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
    pub server: Option<Server>,
}

impl Client {
    pub fn find(
        orchestration: &Orchestration,
        start_dir: &Path,
        store: &Store,
    ) -> Result<Self, Unexamined> {
        Ok(Self {
            server: store.find_server(&orchestration.name, orchestration.port, start_dir)?,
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
        self.restrict_network(policy);
        if let Some(server) = &self.server {
            // The private directories are set up already, and are in use.
            policy.placements.clear();
            policy.settings.clear();
            take_over_restrictions(&server.report, policy);
        }
    }

    /// What listens on the port while no confined server runs is unconfined.
    fn restrict_network(&self, policy: &mut Policy) {
        let Some(Orchestration { name, port, .. }) = &policy.orchestration else {
            return;
        };
        let running = self.server.as_ref().filter(|server| server.is_running());
        if running.is_none() {
            policy.notices.push(format!(
                "no confined server of {name} is running, so this client has no network; start the \
                 server with `inbounds` in front"
            ));
        }
        let is_reachable =
            running.is_some_and(|server| server.report.network.mode != NetworkMode::None);
        let network = &mut policy.network;
        match port.filter(|_| is_reachable) {
            Some(port) => {
                network.mode = network.mode.max(NetworkMode::Allowlist);
                network.ports.push(port);
            }
            None => network.mode = NetworkMode::None,
        }
    }
}

fn take_over_restrictions(server: &Report, policy: &mut Policy) {
    let by = Source::Option("the server's launch".into());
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
