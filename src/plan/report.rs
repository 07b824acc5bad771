//! Describing a plan to others.

use std::collections::BTreeSet;
use std::path::Path;

use super::places::Places;
use super::{AgentCommand, Brokering};
use crate::base::os_text::OsText;
use crate::base::paths::upwards;
use crate::grant::{Grant, Inputs};
use crate::host::{Caller, Kernel};
use crate::model::report::{EnvReport, HostReport, NetworkReport, VERSION};
use crate::model::{Access, GrantedPath, Guarantees, NetworkMode, ProtectedPath, Report, Source};

/// The report that the command can read. It has no arguments in it, which may be a prompt, and so
/// it is the same from one launch to the next, unless it names a recorder.
pub fn for_command(
    inputs: &Inputs,
    grant: &Grant,
    host: HostReport,
    places: &Places,
    protected: &[ProtectedPath],
    guarantees: Guarantees,
    network: NetworkReport,
) -> Report {
    let outer = inputs.caller.outer.as_ref();
    Report {
        version: VERSION,
        cwd: grant.workspace_dir().map(|dir| OsText::from(&dir.path)),
        outer_cwd: outer.and_then(Report::outermost_cwd).cloned(),
        settings_dir: grant
            .any_settings_dir(inputs.policy.agent_dirs)
            .map(OsText::from),
        agent_dirs: inputs.policy.agent_dirs,
        agent: inputs.invocation.agent().map(|(name, _)| name.to_owned()),
        orchestrator: places.orchestrator.report.clone(),
        program: grant.program.as_ref().ok().map(OsText::from),
        argv: Vec::new(),
        grants: granted_paths(grant, places),
        protected: protected_paths(protected, &inputs.caller),
        watched: watched_paths(grant, protected),
        guarantees,
        network: reachable(network, inputs),
        credentials: Vec::new(),
        checkpoint: None,
        supervision: inputs.policy.supervision,
        env: EnvReport::default(),
        host,
        policies: inputs.policy.sources.clone(),
        read_only: grant.read_only,
        nested_cwd: lets_nested_launches_move(&inputs.caller),
        recording: places.recorders.report(),
        notices: Vec::new(),
    }
}

pub fn host(
    caller: &Caller,
    grant: &Grant,
    kernel: &Kernel,
    places: &Places,
    broker: &Brokering,
) -> HostReport {
    let outer = caller.outer.as_ref();
    let files = grant.substitutes.iter().map(|each| &each.path);
    let dirs = grant.redirects.iter().map(|each| &each.original.path);
    HostReport {
        abi: kernel.abi,
        namespaces: kernel.namespaces.are_usable(),
        replaced_dirs: places.replaced_dirs.iter().map(OsText::from).collect(),
        substituted: files.chain(dirs).map(OsText::from).collect(),
        kept_tmp: places.kept_tmp().and_then(Path::parent).map(OsText::from),
        shared_cache: places.shared_cache.as_ref().map(OsText::from),
        outer_closes_sockets: outer.is_some_and(Report::closes_sockets),
        outer_sockets: outer.map(Report::socket_limits).unwrap_or_default(),
        broker: broker.report(),
        records_nested: places.recorders.report().is_some(),
    }
}

/// The command's report, with what only the user sees.
pub fn for_user(
    for_command: Report,
    command: &AgentCommand,
    env: EnvReport,
    notices: Vec<String>,
) -> Report {
    Report {
        argv: command.argv.iter().map(OsText::from).collect(),
        env,
        recording: None,
        notices,
        ..for_command
    }
}

fn granted_paths(grant: &Grant, places: &Places) -> Vec<GrantedPath> {
    let mut paths: Vec<_> = grant
        .rules
        .iter()
        .filter(|rule| !places.recorders.has(rule.path()))
        .map(|rule| rule.granted().clone())
        .collect();
    // These have no rule yet. The sandbox allows each one once it has mounted it.
    for substitute in &grant.substitutes {
        paths.push(GrantedPath {
            path: OsText::from(&substitute.path),
            access: Access::Read,
            source: substitute.source.clone(),
            inherited: false,
        });
    }
    for redirect in &grant.redirects {
        paths.push(GrantedPath {
            path: OsText::from(&redirect.original.path),
            access: Access::Write,
            source: redirect.source.clone(),
            inherited: false,
        });
    }
    for dir in &places.replaced_dirs {
        paths.push(GrantedPath {
            path: OsText::from(dir),
            access: Access::Write,
            source: Source::Launcher,
            inherited: false,
        });
    }
    paths
}

/// What the command can reach, given the network that was `planned` for it.
fn reachable(planned: NetworkReport, inputs: &Inputs) -> NetworkReport {
    if planned.mode != NetworkMode::Open {
        return planned;
    }
    match &inputs.caller.outer {
        // The outer launch's filter stays in force, whatever this launch asks for or waives.
        Some(outer) => outer.network.clone(),
        None => NetworkReport {
            vsock: inputs.policy.network.vsock,
            ..planned
        },
    }
}

/// An outer launch's protections stay in force.
fn protected_paths(own: &[ProtectedPath], caller: &Caller) -> Vec<ProtectedPath> {
    let mut paths = own.to_vec();
    if let Some(outer) = &caller.outer {
        paths.extend_from_slice(&outer.protected);
    }
    paths
}

/// The paths that are only watched by design, and the defaults that this host cannot protect.
fn watched_paths(grant: &Grant, enforced: &[ProtectedPath]) -> Vec<OsText> {
    let protection = &grant.protection;
    let planned = protection.iter().map(|each| &each.target.path);
    let held: BTreeSet<&Path> = enforced.iter().map(|each| &*each.path).collect();
    let writable = planned
        .chain(&protection.only_watched)
        .filter(|path| !upwards(path).any(|dir| held.contains(dir)));
    BTreeSet::from_iter(writable)
        .into_iter()
        .map(OsText::from)
        .collect()
}

/// Only the outermost launch reads the variables, since a command can set them.
fn lets_nested_launches_move(caller: &Caller) -> bool {
    match &caller.outer {
        Some(outer) => outer.nested_cwd,
        None => {
            caller.env.is_true("INBOUNDS_ENABLE_WORKING_DIRECTORY")
                || caller.env.is_true("CAO_ENABLE_WORKING_DIRECTORY")
        }
    }
}
