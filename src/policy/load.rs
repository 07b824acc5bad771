//! The order of the layers.

use super::catalog::{self, BUILT_IN, Group};
use super::layering::Layering;
use super::{AuditLog, Policy, PolicyError, PolicyFile, Scope};
use crate::host::Caller;
use crate::model::Options;
use crate::state::{Store, Trust};

impl Policy {
    /// The policy of a launch. `agent` is the policy of the command, if that is a known agent.
    ///
    /// `named_logs` receives the audit logs that the layers name, even if a later layer has a
    /// mistake. The refusal for that mistake is logged in them.
    pub fn load(
        options: &Options,
        agent: Option<&PolicyFile>,
        scope: Scope,
        named_logs: &mut Vec<AuditLog>,
    ) -> Result<Self, PolicyError> {
        let policy = Self::load_once(options, agent, scope, named_logs)?;
        if !policy.read_only {
            return Ok(policy);
        }
        // A read-only launch has other private directories, and any layer may have named those.
        let store = &scope.store.for_read_only();
        let policy = Self::load_once(options, agent, Scope { store, ..scope }, named_logs)?;
        Ok(Self {
            read_only: true,
            ..policy
        })
    }

    fn load_once(
        options: &Options,
        agent: Option<&PolicyFile>,
        scope: Scope,
        named_logs: &mut Vec<AuditLog>,
    ) -> Result<Self, PolicyError> {
        let mut layering = Layering::new(scope);
        let outcome = layering.add_every_layer(options, agent);
        named_logs.clone_from(&layering.policy.logs);
        outcome.map(|()| layering.policy)
    }

    /// What one file says, with the files that it includes.
    pub fn of_file(file: &PolicyFile, scope: Scope) -> Result<Self, PolicyError> {
        let mut layering = Layering::new(scope);
        layering.add(file)?;
        Ok(layering.policy)
    }

    /// What one file says for every workspace. Its `[workspace]` sections are left out.
    pub fn of_file_anywhere(
        file: &PolicyFile,
        caller: &Caller,
        store: &Store,
    ) -> Result<Self, PolicyError> {
        let trust = Trust::without_history(store);
        Self::of_file(file, Scope::new(caller, store, &trust, None))
    }
}

impl Layering<'_> {
    fn add_every_layer(
        &mut self,
        options: &Options,
        agent: Option<&PolicyFile>,
    ) -> Result<(), PolicyError> {
        let caller = self.scope.caller;
        for built_in in BUILT_IN
            .iter()
            .filter(|policy| policy.group == Group::Always)
        {
            self.add(&PolicyFile::built_in(built_in)?)?;
        }
        if let Some(agent) = agent {
            self.add(agent)?;
        }
        if let Some(system) = catalog::system_file()? {
            self.add(&system)?;
        }
        if let Some(user) = catalog::user_file(caller)? {
            self.add(&user)?;
        }
        for name in &options.policy {
            self.add(&catalog::chosen(name, caller)?)?;
        }
        self.add_projects()?;
        self.add_options(options)
    }
}
