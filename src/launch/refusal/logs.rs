//! Which logs a refusal is written to, when there is no plan that has checked them.

use std::path::{Path, PathBuf};

use crate::agent::Invocation;
use crate::base::resolve::resolve;
use crate::host::Caller;
use crate::launch::Error;
use crate::model::{Access, Layer, Request};
use crate::plan::PlanError;
use crate::policy::{AuditLog, Policy, catalog};
use crate::state::{Reliance, Store, Trust};
use crate::sys::capabilities::as_caller;

/// The logs that no command can have redirected, resolved and each listed once.
///
/// The launch may have ended before it read any policy, so this looks for more than are `named`.
pub fn to_write(
    mut named: Vec<AuditLog>,
    request: &Request,
    caller: &Caller,
    error: &Error,
) -> Vec<AuditLog> {
    named.extend(logs_of_configuration(caller));
    if let Ok(Some(log)) = AuditLog::from_options(&request.options, caller) {
        named.push(log);
    }
    // A log that the command could write is left alone, unless the administrator chose it.
    if let Error::Plan(PlanError::LogExposed(exposed)) = error {
        named.retain(|log| log.layer == Layer::System || log.path != **exposed);
    }
    if named.is_empty() {
        return named;
    }

    let links = LinkCheck::new(request, caller);
    let mut checked: Vec<AuditLog> = Vec::new();
    for log in named {
        if let Some(path) = links.follow(&log.path) {
            log.add_once(path, &mut checked);
        }
    }
    checked
}

/// The logs of the system's and the user's policy, each of which is read even if the other is
/// broken.
fn logs_of_configuration(caller: &Caller) -> Vec<AuditLog> {
    let store = &Store::find(caller, None);
    let mut logs = Vec::new();
    for file in [catalog::system_file(), catalog::user_file(caller)] {
        if let Ok(Some(file)) = file
            && let Ok(policy) = Policy::of_file_anywhere(&file, caller, store)
        {
            logs.extend(policy.logs);
        }
    }
    logs
}

/// What is known of the links that a command could have planted.
struct LinkCheck {
    trust: Trust,
    reliance: Reliance,
}

impl LinkCheck {
    fn new(request: &Request, caller: &Caller) -> Self {
        let options = &request.options;
        let workspace = resolved(options.cwd.as_deref().unwrap_or(Path::new(".")), caller);
        let store = Store::find(caller, workspace.as_deref());
        let (mut trust, reliance) = match Trust::load(&store, caller) {
            Ok(trust) => (trust, Reliance::Believe),
            // Without the record, no link counts as accepted.
            Err(_) => (Trust::without_history(&store), Reliance::ChooseSection),
        };

        // What the launch would have made writable, as far as that can still be told.
        for dir in workspace.iter().chain(store.roots()) {
            trust.add_writable(dir);
        }
        let agent_state = agent_state(request, caller, &store).unwrap_or_default();
        for given in [&options.add_dir, &options.write, &agent_state]
            .into_iter()
            .flatten()
        {
            if let Some(path) = resolved(given, caller) {
                trust.add_writable(&path);
            }
        }
        Self { trust, reliance }
    }

    /// Where `log` leads, unless it does so through a link that a command could have planted.
    fn follow(&self, log: &Path) -> Option<PathBuf> {
        // After `--user`, the log's directory may be closed to all but root.
        let found = as_caller(|| resolve(log)).ok()?;
        match self.trust.planted_link(&found, self.reliance) {
            Some(_) => None,
            None => Some(found.path),
        }
    }
}

/// What the policy of the command's agent makes writable.
fn agent_state(request: &Request, caller: &Caller, store: &Store) -> Option<Vec<PathBuf>> {
    let name = request.command.get(..1)?;
    let invocation = Invocation::parse(name, &request.options, caller).ok()?;
    let policy = Policy::of_file_anywhere(&invocation.policy_file?, caller, store).ok()?;
    let mut paths = Vec::new();
    for request in policy.requests {
        if request.access == Access::Write {
            paths.push(request.path);
        }
    }
    Some(paths)
}

fn resolved(given: &Path, caller: &Caller) -> Option<PathBuf> {
    let path = caller.absolute("option", given).ok()?;
    Some(resolve(&path).ok()?.path)
}
