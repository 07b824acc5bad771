//! The order of the layers.

use super::catalog::{self, BUILT_IN, Group};
use super::layering::Layering;
use super::{AuditLog, Ceiling, Policy, PolicyError, PolicyFile, Scope};
use crate::host::Caller;
use crate::model::{CredentialsMode, Guarantee, Options};
use crate::state::{Store, Trust, journal};

impl Policy {
    /// The policy of a launch. `of_command` is that of the agent or orchestrator which it runs.
    ///
    /// `named_logs` receives the audit logs that the layers name, even if a later layer has a
    /// mistake. The refusal for that mistake is logged in them.
    pub fn load(
        options: &Options,
        of_command: Option<&PolicyFile>,
        scope: Scope,
        named_logs: &mut Vec<AuditLog>,
    ) -> Result<Self, PolicyError> {
        let credentials = foreseen_credentials(options, scope.caller);
        let store = &scope.store.with_credentials(credentials);
        let scope = Scope {
            store,
            credentials,
            ..scope
        };
        let first = Self::load_once(options, of_command, scope, None, named_logs)?;
        let ceiling = &first.ceiling;
        let store = &first.own_store(scope);
        let credentials = first.credentials.mode;
        let is_as_foreseen = store.has_dirs_of(scope.store) && credentials == scope.credentials;
        if is_as_foreseen && ceiling.roots.is_none() && ceiling.drop_env.is_empty() {
            return Ok(first);
        }
        // The layers are read again, because a later one changes what an earlier one means. A
        // policy may choose other private directories or keep credentials outside, and a ceiling
        // limits what variables do.
        let scope = Scope {
            store,
            credentials,
            ..scope
        };
        let mut policy = Self::load_once(options, of_command, scope, Some(ceiling), named_logs)?;
        policy.read_only |= first.read_only;
        policy.separate_caches |= first.separate_caches;
        policy.credentials.mode = credentials;
        Ok(policy)
    }

    fn load_once(
        options: &Options,
        of_command: Option<&PolicyFile>,
        scope: Scope,
        known_ceiling: Option<&Ceiling>,
        named_logs: &mut Vec<AuditLog>,
    ) -> Result<Self, PolicyError> {
        let mut layering = Layering::new(scope);
        layering.known_ceiling = known_ceiling;
        let outcome = layering.add_every_layer(options, of_command);
        named_logs.clone_from(&layering.policy.logs);
        outcome.map(|()| layering.policy)
    }

    /// What one file says, with the files that it includes.
    pub fn of_file(file: &PolicyFile, scope: Scope) -> Result<Self, PolicyError> {
        let mut layering = Layering::new(scope);
        layering.add(file)?;
        if layering.policy.ceiling.roots.is_none() {
            return Ok(layering.policy);
        }
        let mut again = Layering::new(scope);
        again.known_ceiling = Some(&layering.policy.ceiling);
        again.add(file)?;
        Ok(again.policy)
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

/// Where the credentials will be, unless a policy says otherwise.
fn foreseen_credentials(options: &Options, caller: &Caller) -> CredentialsMode {
    match &caller.outer {
        Some(outer) if outer.guarantees.holds(Guarantee::Credentials) => CredentialsMode::Outside,
        _ => options.credentials.unwrap_or_default(),
    }
}

impl Layering<'_> {
    fn add_every_layer(
        &mut self,
        options: &Options,
        of_command: Option<&PolicyFile>,
    ) -> Result<(), PolicyError> {
        let caller = self.scope.caller;
        self.add_orchestrators_variables();
        for built_in in BUILT_IN
            .iter()
            .filter(|policy| policy.group == Group::Always)
        {
            self.add(&PolicyFile::built_in(built_in)?)?;
        }
        if let Some(file) = of_command {
            self.add(file)?;
        }
        if let Some(system) = catalog::system_file()? {
            self.add(&system)?;
        }
        self.is_ceiling_final = true;
        self.policy.network.journal_length = journal::length(self.scope.store);
        if let Some(user) = catalog::user_file(caller)? {
            self.add(&user)?;
        }
        for name in &options.policy {
            self.add(&catalog::chosen(name, caller)?)?;
        }
        self.add_projects()?;
        self.add_options(options)?;
        self.check_checkpoint_is_whole()?;
        self.check_nothing_is_unprotected()
    }
}
