//! What a launch does for an orchestrator, or for one of its clients.

mod stand_ins;
mod variables;

use super::PlanError;
use super::environment::Variables;
use crate::base::os_text::OsText;
use crate::base::resolve::Resolved;
use crate::grant::{Grant, Inputs, LauncherPath};
use crate::host::Kernel;
use crate::model::{Access, OrchestratorReport};
use crate::state::{Content, GivenFiles, SetupStep};
pub use stand_ins::StandIns;

/// It is empty for any other command.
#[derive(Default)]
pub struct OrchestratorPlan {
    /// `None` for a client, which starts no agent.
    pub stand_ins: Option<StandIns>,
    pub report: Option<OrchestratorReport>,
    pub notices: Vec<String>,
    /// What the orchestrator has and its agents do not.
    variables: Variables,
    steps: Vec<SetupStep>,
}

impl OrchestratorPlan {
    pub fn new(inputs: &Inputs, grant: &Grant, kernel: &Kernel) -> Result<Self, PlanError> {
        let mut plan = Self {
            report: inputs.caller.orchestrator().cloned(),
            ..Self::default()
        };
        let Some(orchestration) = &inputs.policy.orchestration else {
            return Ok(plan);
        };
        let name = &orchestration.name;
        let server = grant.orchestrated.server.as_ref();
        plan.variables.clone_from(&orchestration.env);
        if let (Some(variable), Some(server)) = (&orchestration.sockets_variable, server) {
            plan.variables
                .insert(variable.clone(), server.sockets.0.clone());
        }
        for (path, text) in &orchestration.files {
            plan.steps.push(SetupStep {
                path: path.clone(),
                content: Content::File(text.clone().into_bytes()),
            });
        }
        if orchestration.is_client {
            return Ok(plan);
        }

        plan.steps
            .extend(server.and_then(|server| inputs.store.note_of_server(name, server)));
        let stand_ins = StandIns::plan(inputs, orchestration, grant, kernel)?;
        let program = grant.program.as_deref().ok();
        plan.notices.extend(stand_ins.warning(name, program));
        // The mounts of an orchestrator around this one stay in force.
        let mut bundled = plan
            .report
            .take()
            .map(|outer| outer.bundled)
            .unwrap_or_default();
        bundled.extend(stand_ins.report());
        plan.report = Some(OrchestratorReport {
            name: name.clone(),
            program: program.map(OsText::from),
            shims: grant.orchestrated.agents.clone(),
            bundled,
            pass: variables::passed_to_agents(&inputs.policy.env),
        });
        plan.stand_ins = Some(stand_ins);
        Ok(plan)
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
