//! Everything that a launch will do, as plain data. Building a plan changes nothing.

mod agent_command;
mod broker;
mod checkpoint;
pub mod credentials;
mod environment;
mod error;
pub mod guarantees;
pub mod logs;
pub mod mounts;
mod named_paths;
pub mod network;
mod notices;
mod orchestrator;
mod places;
mod protection;
mod recording;
mod report;
mod shared_tmp;
pub mod substitutes;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::base::resolve::Resolved;
use crate::grant::{Grant, Inputs};
use crate::host::descriptors::{self, KeptDescriptor};
use crate::host::{Caller, Kernel};
use crate::model::{
    BrokerReport, Duty, Guarantee, Operation, PROJECT_POLICY, Position, Report, Viewpoint,
};
use crate::policy::{AuditLog, Client};
use crate::state::git_views::WantedView;
use crate::state::review::ProjectPolicy;
use crate::state::{SetupStep, Store};
pub use agent_command::{AgentCommand, AgentCommandError};
pub use broker::{BrokerPlan, Brokering};
use environment::{CommandEnv, Variables};
pub use error::PlanError;
use mounts::MountPlan;
use network::ProxyPlan;
use places::Places;
use recording::Recorders;

#[non_exhaustive]
pub struct Plan {
    /// The plan as the user, the audit log and the command see it.
    pub report: Report,
    pub grant: Grant,
    pub caller: Caller,
    pub kernel: Kernel,
    pub store: Store,
    pub client: Option<Client>,
    /// `None` on a host without namespaces.
    pub mounts: Option<MountPlan>,
    /// `None` unless this launch starts a proxy.
    pub proxy: Option<ProxyPlan>,
    /// `None` unless a broker serves this launch.
    pub broker: Option<BrokerPlan>,
    pub descriptors: Vec<KeptDescriptor>,
    /// The audit logs, resolved.
    pub logs: Vec<AuditLog>,
    /// Where the recorder listens for nested launches. `None` unless this launch starts one.
    pub recorder: Option<PathBuf>,
    /// The project policies that apply.
    pub projects: Vec<ProjectPolicy>,
    /// Where the command starts.
    pub start_dir: Resolved,
    /// What is run in the program's place, if `argv` has the program as a script.
    pub interpreter: Option<PathBuf>,
    pub argv: Vec<OsString>,
    pub env: Variables,
    /// The views of git's configuration and hooks that the mounts need.
    pub private_views: Vec<WantedView>,
    /// Those of the report's notices that a launch prints only the first time.
    pub one_time_notices: Vec<String>,
    pub quiet: bool,
    /// The notices about guard hooks that may not run, which `quiet` does not silence.
    pub lost_guards: Vec<String>,
    setup: Vec<SetupStep>,
}

impl Plan {
    pub fn build(
        inputs: Inputs,
        grant: Grant,
        mut command: AgentCommand,
        kernel: Kernel,
        broker: Brokering,
    ) -> Result<Self, PlanError> {
        let may_ask = network::may_ask_name_service(&inputs, &grant, &kernel, &broker);
        let grant = grant.with_own_account(&inputs, &kernel, may_ask);
        let grant = grant.with_settings(&inputs, &kernel)?;
        let guarantees = guarantees::assess(&inputs, &grant, &kernel, &broker)?;
        let mut credentials = credentials::plan(&inputs, &grant)?;
        let interception = credentials.interception.take();
        let network = network::plan(&inputs, &grant, &kernel, &broker, interception)?;

        let recorders = Recorders::choose(&inputs, &kernel, &broker, &guarantees);
        let places = Places::choose(&inputs, &grant, &kernel, recorders)?;
        let mut grant = grant.with_launcher_paths(places.to_grant(&command))?;
        let mut private_views = Vec::new();
        if protection::mounts_defaults(&inputs.policy, &kernel) {
            grant.protection.leave_hidden_unwatched();
            // The broker goes by names, and so would refuse what is written to a view.
            if !broker.does(Duty::Writes) {
                private_views = grant.add_private_views(&inputs.store)?;
            }
        }
        substitutes::keep_usable(&mut grant, &kernel, &places);
        let start_dir = start_dir(&inputs, &grant, &places)?;

        let protected = protection::enforced(&inputs.policy, &grant, &kernel, &broker)?;
        grant.protection.note_enforced(&protected);
        let mounts = MountPlan::new(&inputs, &grant, &kernel, &places, &guarantees);
        let descriptors = descriptors::kept(&inputs.options.keep_fd)?;
        let logs = logs::check(&inputs.policy.logs, &grant, &descriptors)?;

        let own_variables =
            environment::set_by_launcher(&inputs, &grant, &command, &places, &start_dir, &network)?;
        let mut env = CommandEnv::build(&inputs, &grant, own_variables, &protected, &credentials);
        let readable_keys =
            credentials::check_exposure(&inputs, &grant, &command, &env.variables, &credentials)?;
        places
            .orchestrator
            .add_variables(&mut env, &inputs.policy)?;
        let interpreter = places.orchestrator.insert_hook(&mut command.argv, &grant);
        let mut notices = notices::collect(&inputs, &grant, &command);
        notices.extend(network.notices);
        notices.extend(readable_keys);
        notices.extend(credentials.notices);
        notices.extend(notices::about_protection(&grant, &protected));
        let one_time_notices =
            notices::given_once(&inputs, &grant, &guarantees, &broker, &protected);
        notices.extend_from_slice(&one_time_notices);
        let closed = named_paths::warnings(&inputs.caller, &grant, &places, &protected);
        notices.extend(closed.others);
        notices.extend_from_slice(&closed.guards);

        let mut inside = report::for_command(
            &inputs,
            &grant,
            report::host(&inputs.caller, &grant, &kernel, &places, &broker),
            &places,
            &protected,
            guarantees,
            network.report,
        );
        inside.credentials = credentials.report;
        inside.checkpoint = checkpoint::plan(&inputs, &grant, &private_views)?;
        let report_file = places.report_file(&inside)?;
        let note_for_clients = orchestrator::note_for_clients(&inputs, &grant, &inside);
        let report = report::for_user(inside, &command, env.report, notices);
        inputs.store.check_writers_were_listed()?;
        grant.place_instead(command.in_stand_in);
        grant.place_instead(credentials.steps);
        grant.replace_in_copies(&credentials.tails);

        Ok(Self {
            projects: mark_rewritable(&inputs.policy.projects, &report),
            broker: BrokerPlan::new(&report, &protected, &grant, &kernel),
            env: environment::naming_report(env.variables, report_file.as_ref()),
            recorder: places.recorders.own.clone(),
            setup: places.setup_steps(
                &grant,
                command.given,
                report_file.into_iter().chain(note_for_clients),
            ),
            client: inputs.client,
            quiet: inputs.options.quiet,
            lost_guards: closed.guards,
            caller: inputs.caller,
            store: inputs.store,
            proxy: network.proxy,
            argv: command.argv,
            report,
            grant,
            kernel,
            mounts,
            descriptors,
            logs,
            start_dir,
            interpreter,
            private_views,
            one_time_notices,
        })
    }

    pub fn holds(&self, guarantee: Guarantee) -> bool {
        self.report.guarantees.holds(guarantee)
    }

    /// Whether this launch starts a proxy that can refuse a host.
    pub fn has_own_allowlist(&self) -> bool {
        let proxy = self.proxy.as_ref();
        proxy.is_some_and(|proxy| !proxy.rules.allows_all)
    }

    /// Whether what the proxy refuses is kept for `trace` and for the supervisor's summary.
    pub fn notes_refused_hosts(&self) -> bool {
        self.has_own_allowlist() || (self.proxy.is_some() && self.report.supervision.is_some())
    }

    pub fn broker_does(&self, duty: Duty) -> bool {
        self.report.broker_does(duty)
    }

    /// The broker that this launch starts, as opposed to an outer launch's.
    pub fn own_broker(&self) -> Option<&BrokerReport> {
        let broker = self.report.host.broker.as_ref();
        broker.filter(|broker| broker.position != Position::Outer)
    }

    /// What must be made before the command starts. None of it lies in the workspace.
    pub fn setup_steps(&self) -> impl Iterator<Item = &SetupStep> {
        self.setup.iter().chain(&self.grant.placements)
    }

    pub fn workspace(&self) -> Option<&Path> {
        Some(&self.grant.workspace_dir()?.path)
    }

    /// The workspace whose private directories the launch has.
    pub fn state_owner(&self) -> Option<&Path> {
        match &self.client {
            Some(client) => Some(client.servers_workspace()),
            None => self.workspace(),
        }
    }
}

/// A probe has no workspace, and starts in its temporary directory.
fn start_dir(inputs: &Inputs, grant: &Grant, places: &Places) -> Result<Resolved, PlanError> {
    let dir = match (grant.workspace_dir(), &inputs.client) {
        (Some(workspace), _) => workspace.clone(),
        (None, Some(client)) => Resolved::unchecked(&client.start_dir),
        (None, None) => Resolved::unchecked(&places.temp_dir),
    };
    if grant.protection.hides(&dir.path) {
        return Err(PlanError::StartDirHidden(dir.path.as_path().into()));
    }
    Ok(dir)
}

fn mark_rewritable(projects: &[ProjectPolicy], report: &Report) -> Vec<ProjectPolicy> {
    let permissions = report.permissions(Viewpoint::OnPaper);
    let mut projects = projects.to_vec();
    for project in &mut projects {
        let file = project.dir.join(PROJECT_POLICY);
        project.is_rewritable = permissions.allows(Operation::Write, &file);
    }
    projects
}
