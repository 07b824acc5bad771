//! The order of the layers.

use super::catalog::{self, BUILT_IN, Group};
use super::layering::Layering;
use super::{AuditLog, Policy, PolicyError, PolicyFile, Scope};
use crate::model::Options;

impl Policy {
    /// The policy of a launch. `agent` is the policy of the command, if that is a known agent.
    pub fn load(
        options: &Options,
        agent: Option<&PolicyFile>,
        scope: Scope,
    ) -> Result<Self, PolicyError> {
        let mut layering = Layering::new(scope);
        layering.add_every_layer(options, agent)?;
        if !layering.policy.read_only {
            return Ok(layering.policy);
        }
        // A read-only launch has other private directories, and any layer may have named those.
        let store = &scope.store.for_read_only();
        let mut layering = Layering::new(Scope { store, ..scope });
        layering.add_every_layer(options, agent)?;
        layering.policy.read_only = true;
        Ok(layering.policy)
    }

    /// What one file says, with the files that it includes.
    pub fn of_file(file: &PolicyFile, scope: Scope) -> Result<Self, PolicyError> {
        let mut layering = Layering::new(scope);
        layering.add(file)?;
        Ok(layering.policy)
    }

    /// The audit logs that the layers name, up to the first layer that has a mistake. A launch
    /// that is refused for that mistake is logged in them.
    pub fn logs_despite_errors(
        options: &Options,
        agent: Option<&PolicyFile>,
        scope: Scope,
    ) -> Vec<AuditLog> {
        let mut layering = Layering::new(scope);
        let _ = layering.add_every_layer(options, agent);
        layering.policy.logs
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
