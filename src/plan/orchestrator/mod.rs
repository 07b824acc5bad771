//! What a launch does for an orchestrator, or for one of its clients.

mod stand_ins;
mod variables;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::PlanError;
use super::environment::Variables;
use crate::base::os_text::OsText;
use crate::base::resolve::{Resolved, resolve};
use crate::grant::{Grant, Inputs, LauncherPath};
use crate::host::Kernel;
use crate::model::{Access, OrchestratorReport, PrivateDirs, Report};
use crate::policy::Orchestration;
use crate::state::{Content, GivenFiles, PrivateDir, Server, SetupStep, can_make};
pub use stand_ins::StandIns;

/// It is empty for any other command.
#[derive(Default)]
pub struct OrchestratorPlan {
    /// `None` for a client, which starts no agent.
    pub stand_ins: Option<StandIns>,
    pub report: Option<OrchestratorReport>,
    /// What the orchestrator has and its agents do not.
    variables: Variables,
    steps: Vec<SetupStep>,
}

impl OrchestratorPlan {
    pub fn new(
        inputs: &Inputs,
        grant: &Grant,
        kernel: &Kernel,
        temp_dir: &Path,
    ) -> Result<Self, PlanError> {
        let mut plan = Self::default();
        let outer = inputs.caller.orchestrator();
        if let Some(outer) = outer {
            plan.report = Some(OrchestratorReport {
                private: None,
                ..outer.clone()
            });
        }
        let Some(orchestration) = &inputs.policy.orchestration else {
            return Ok(plan);
        };
        let name = &orchestration.name;
        let sockets = &grant.orchestrated.sockets;
        plan.variables.clone_from(&orchestration.env);
        if let (Some(variable), Some(dir)) = (&orchestration.sockets_variable, sockets) {
            plan.variables.insert(variable.clone(), dir.into());
        }
        plan.steps = setup_steps(orchestration, inputs, grant);
        if orchestration.is_client {
            return Ok(plan);
        }

        let stand_ins = StandIns::plan(inputs, orchestration, grant, kernel)?;
        let program = grant.program.as_deref().ok();
        // The mounts of an orchestrator around this one stay in force.
        let mut bundled = outer.map(|outer| outer.bundled.clone()).unwrap_or_default();
        bundled.extend(stand_ins.report());
        plan.report = Some(OrchestratorReport {
            name: name.clone(),
            program: program.map(OsText::from),
            shims: grant.orchestrated.agents.clone(),
            bundled,
            pass: variables::passed_to_agents(&inputs.policy.env),
            private: private_dirs(inputs, orchestration, temp_dir),
        });
        plan.stand_ins = Some(stand_ins);
        Ok(plan)
    }

    /// Puts the Python hook before the script in `argv`, if it would not be loaded otherwise, and
    /// returns the interpreter that is then to be run.
    pub fn insert_hook(&self, argv: &mut Vec<OsString>, grant: &Grant) -> Option<PathBuf> {
        let program = grant.program.as_deref().ok()?;
        let words = self.stand_ins.as_ref()?.words_to_load_hook(program)?;
        argv.splice(..1, words);
        argv.first().map(PathBuf::from)
    }

    pub fn to_grant(&self) -> Option<LauncherPath> {
        Some(LauncherPath {
            target: Resolved::unchecked(&self.stand_ins.as_ref()?.given.dir),
            access: Access::Read,
        })
    }

    /// The files to give the command, and whatever else must be made before it starts.
    pub fn into_setup(mut self) -> (Option<GivenFiles>, Vec<SetupStep>) {
        let Some(stand_ins) = self.stand_ins else {
            return (None, self.steps);
        };
        self.steps.extend(stand_ins.shims);
        (Some(stand_ins.given), self.steps)
    }
}

/// The files and directories that the policy wants to exist before the command starts.
fn setup_steps(orchestration: &Orchestration, inputs: &Inputs, grant: &Grant) -> Vec<SetupStep> {
    let files = orchestration.files.iter().map(|(path, text)| SetupStep {
        path: path.clone(),
        content: Content::File(text.clone().into_bytes()),
    });
    let expected = orchestration.expected.iter();
    let missing = expected.filter_map(|dir| if_to_be_made(dir, inputs, grant));
    let dirs = missing
        .chain(orchestration.shared.clone())
        .map(|path| SetupStep {
            path,
            content: Content::Dir,
        });
    files.chain(dirs).collect()
}

/// Where `dir` would be, if it is missing and no command can have chosen that place.
fn if_to_be_made(dir: &Path, inputs: &Inputs, grant: &Grant) -> Option<PathBuf> {
    let found = resolve(dir).ok().filter(|found| !found.exists())?;
    let is_possible = !inputs.caller.is_nested() && can_make(&found.path);
    (is_possible && grant.trust.believes(&found)).then_some(found.path)
}

fn private_dirs(
    inputs: &Inputs,
    orchestration: &Orchestration,
    temp: &Path,
) -> Option<PrivateDirs> {
    let state = inputs.store.private_dir(PrivateDir::State)?;
    let cache = inputs.store.private_dir(PrivateDir::Cache)?;
    let shared = &orchestration.shared;
    Some(PrivateDirs {
        variables: variables::to_move([&state, &cache], shared, &inputs.policy),
        state: OsText::from(&state),
        cache: OsText::from(&cache),
        temp: OsText::from(temp),
        logins: OsText::from(&inputs.store.logins_dir()?),
        shared: shared.iter().map(OsText::from).collect(),
    })
}

/// The file by which clients find this launch, if it has any. `report` is the command's own.
pub fn note_for_clients(inputs: &Inputs, grant: &Grant, report: &Report) -> Option<SetupStep> {
    let orchestration = inputs
        .policy
        .orchestration
        .as_ref()
        .filter(|each| !each.is_client)?;
    let sockets = grant.orchestrated.sockets.as_ref()?;
    let server = Server::new(
        report.clone(),
        sockets,
        orchestration.port,
        orchestration.is_own_command,
    );
    inputs.store.note_of_server(&orchestration.name, &server)
}
