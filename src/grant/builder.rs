//! A grant while it is being built. The other files of this folder each add some methods to it.

use std::path::{Path, PathBuf};

use super::admit::{Candidate, Checks, Purpose};
use super::{Blocked, GrantError, Inputs, Refusal, Rules, Substitute};
use crate::agent::Workspace;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, Resolver, existing};
use crate::host::Caller;
use crate::model::{Access, Layer, Origin, Source};
use crate::policy::{Limits, Policy};
use crate::state::{PrivateDir, Store, Trust};

pub struct Builder<'a> {
    pub policy: &'a Policy,
    pub caller: &'a Caller,
    pub store: &'a Store,
    pub workspace: Option<&'a Workspace>,
    pub resolver: Resolver,
    pub blocked: Blocked,
    pub limits: Limits,
    pub trust: Trust,
    pub read_only: bool,

    pub rules: Rules,
    pub substitutes: Vec<Substitute>,
    /// The writable directories that the user chose.
    pub roots: Vec<PathBuf>,
    /// The project directories that are only readable.
    pub read_only_roots: Vec<PathBuf>,
    /// What the command line names as input only. It is protected if a writable grant holds it.
    pub inputs_to_keep: Vec<(Resolved, Origin)>,
    pub notices: Vec<String>,
}

impl<'a> Builder<'a> {
    pub fn new(inputs: &'a Inputs, workspace: Option<&'a Workspace>, mut trust: Trust) -> Self {
        let Inputs {
            policy,
            caller,
            store,
            ..
        } = inputs;
        let resolver = Resolver::default();
        for request in policy
            .requests
            .iter()
            .filter(|request| request.origin.is_agent())
        {
            if let Some(state) = resolver.existing(&request.path) {
                trust.add_agent_state(state.path);
            }
        }
        let mut limits = Limits::new(&policy.ceiling, caller);
        if let Some(client) = &inputs.client
            && let Some(server) = &client.server
        {
            limits.add_server(&server.report);
        }
        let mut rules = Rules::none();
        rules.add_links(&caller.home_links);
        Self {
            policy,
            caller,
            store,
            workspace,
            blocked: Blocked::new(policy, caller, store, &resolver),
            read_only: policy.read_only || limits.forces_read_only(),
            resolver,
            limits,
            trust,
            rules,
            substitutes: Vec::new(),
            roots: Vec::new(),
            read_only_roots: Vec::new(),
            inputs_to_keep: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn checks(&self) -> Checks<'_> {
        Checks {
            blocked: &self.blocked,
            limits: &self.limits,
            trust: &self.trust,
            rules: &self.rules,
        }
    }

    /// Grants `candidate`, if it is admitted.
    pub fn grant(&mut self, candidate: Candidate) -> Result<(), Refusal> {
        let admitted = self.checks().admit(candidate)?;
        for rule in &admitted {
            if rule.granted().is_chosen_for_writing() && rule.target().is_dir() {
                self.roots.push(rule.path().to_owned());
            }
        }
        self.rules.insert(admitted, &mut self.trust);
        Ok(())
    }

    /// Grants reading of something that the launcher has worked out by itself. Nobody has asked for
    /// it, so it is left out in silence if it is not admitted.
    pub fn derive(&mut self, found: &Resolved, source: Source) {
        if self.rules.can_read(&found.path) {
            self.rules.add_links(&found.links);
            return;
        }
        // The public part of /etc is granted already, and root must not be led to the rest.
        if !found.is_file_or_dir() || within(&found.path, Path::new("/etc")) {
            return;
        }
        let granted = self.grant(Candidate {
            target: found.clone(),
            access: Access::Read,
            origin: Origin::new(Layer::BuiltIn, source),
            purpose: Purpose::Derived,
        });
        if let Err(refusal) = granted {
            tracing::debug!("{refusal}");
        }
    }

    pub fn grant_private_dirs(&mut self) -> Result<(), GrantError> {
        let has_logins = !self.policy.credentials.are_outside();
        let agents = self.policy.agents().filter(|_| has_logins);
        let logins = agents.map(PrivateDir::Login);
        // A client's server may have been kept from the usual cache.
        let cache = self
            .policy
            .client_of()
            .is_none()
            .then_some(PrivateDir::Cache);
        for which in cache.into_iter().chain([PrivateDir::State]).chain(logins) {
            if let Some(dir) = self.store.private_dir(which) {
                self.grant(Candidate::of_launcher(
                    Resolved::unchecked(dir),
                    Access::Write,
                ))?;
            }
        }
        Ok(())
    }

    /// A rule on a file is lost when the file is replaced, as resolv.conf is on every change of
    /// network. So its directory is granted, if that is known to hold nothing but a resolver's
    /// files.
    pub fn grant_name_resolver(&mut self) {
        let Some(file) = self.resolver.existing(Path::new("/etc/resolv.conf")) else {
            return;
        };
        let dir = file.path.parent().filter(|dir| is_resolvers_own(dir));
        let target = dir.and_then(existing).unwrap_or(file);
        self.derive(&target, Source::Launcher);
    }
}

fn is_resolvers_own(dir: &Path) -> bool {
    const IN_RUN: [&str; 6] = [
        "systemd/resolve",
        "NetworkManager",
        "resolvconf",
        "connman",
        "netconfig",
        "host/monitor",
    ];
    let in_run = dir.strip_prefix("/run");
    in_run.is_ok_and(|name| IN_RUN.iter().any(|known| name == *known))
}
