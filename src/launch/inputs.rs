//! Reading everything that a launch is asked for.

use std::ffi::OsString;
use std::path::Path;

use tracing::debug;

use super::Error;
use crate::agent::{Invocation, Workspace};
use crate::grant::Inputs;
use crate::host::Caller;
use crate::model::{CredentialsMode, Guarantee, Options};
use crate::policy::{AuditLog, Client, Policy, PolicyError, Scope};
use crate::state::{Store, Trust};

/// Reads the command line as its agent would, and the policies that apply to it.
pub fn read_inputs(
    command: &[OsString],
    options: Options,
    caller: Caller,
    named_logs: &mut Vec<AuditLog>,
) -> Result<(Inputs, Option<Workspace>, Trust), Error> {
    debug!("reading the command");
    let invocation = Invocation::parse(command, &options, &caller)?;
    let workspace = Workspace::choose(&invocation, &options, &caller)?;
    let options = Workspace::adjust_options(workspace.as_ref(), options, &caller);

    debug!("reading policies");
    let workspace_dir = workspace.as_ref().map(Workspace::path);
    let (inputs, trust) = read_policies(invocation, options, caller, workspace_dir, named_logs)?;
    match (workspace_dir, inputs.policy.client_of()) {
        (Some(dir), Some(orchestrator)) => {
            let client =
                Client::find(orchestrator, dir, &inputs.store).map_err(PolicyError::from)?;
            let (inputs, trust) = read_again_as(client, inputs, named_logs)?;
            Ok((inputs, None, trust))
        }
        _ => Ok((inputs, workspace, trust)),
    }
}

fn read_policies(
    invocation: Invocation,
    options: Options,
    caller: Caller,
    workspace: Option<&Path>,
    named_logs: &mut Vec<AuditLog>,
) -> Result<(Inputs, Trust), Error> {
    let store = Store::find(&caller, workspace);
    let trust = Trust::load(&store, &caller)?;
    let store = store.in_repository(workspace, &trust);
    let scope = Scope {
        command: invocation.typed_name(),
        ..Scope::new(&caller, &store, &trust, workspace)
    };
    let policy = Policy::load(&options, invocation.own_policy(), scope, named_logs)?;
    let store = policy.own_store(scope);
    let inputs = Inputs {
        caller,
        options,
        invocation,
        store,
        policy,
        client: None,
    };
    Ok((inputs, trust))
}

/// A client has no workspace of its own. It takes the policies and the private state of its server's.
fn read_again_as(
    client: Client,
    first: Inputs,
    named_logs: &mut Vec<AuditLog>,
) -> Result<(Inputs, Trust), Error> {
    let mut options = first.options;
    if let Some(server) = &client.server {
        if server.report.read_only {
            options.policy.push("read-only".into());
        }
        // Each mode has private directories of its own.
        let are_outside = server.report.guarantees.holds(Guarantee::Credentials);
        options.credentials = Some(match are_outside {
            true => CredentialsMode::Outside,
            false => CredentialsMode::Inside,
        });
    }
    let workspace = Some(client.servers_workspace());
    let (mut inputs, trust) = read_policies(
        first.invocation,
        options,
        first.caller,
        workspace,
        named_logs,
    )?;
    client.restrict(&mut inputs.policy);
    inputs.client = Some(client);
    Ok((inputs, trust))
}
