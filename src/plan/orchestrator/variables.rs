//! The variables in which an orchestrator and its agents differ.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::OrchestratorPlan;
use crate::base::os_text::OsText;
use crate::base::text::show;
use crate::host::search_path::DEFAULT_PATH;
use crate::model::{AGENT_VARIABLES, AgentVariable};
use crate::plan::PlanError;
use crate::plan::environment::CommandEnv;
use crate::policy::{EnvPolicy, Policy};

const PYTHON_PATH: &str = "PYTHONPATH";

impl OrchestratorPlan {
    /// Changes `env` from what an agent would have to what the orchestrator has. One more variable
    /// tells each agent's launch how to change it back.
    pub fn add_variables(&self, env: &mut CommandEnv, policy: &Policy) -> Result<(), PlanError> {
        let mut own = self.variables.clone();
        let Some(stand_ins) = &self.stand_ins else {
            env.set_all(own);
            return Ok(());
        };
        if let Some(dir) = stand_ins.hook_dir() {
            let rest = env.variables.get(OsStr::new(PYTHON_PATH));
            own.insert(
                PYTHON_PATH.into(),
                put_first(&dir, rest.map(OsString::as_os_str)),
            );
        }

        let mut for_agents = Vec::new();
        // An orchestrator may unset what leads an agent to its stand-in home.
        let of_agents = policy.env.set_for_agents.iter();
        for name in own
            .keys()
            .chain(of_agents.filter(|name| !own.contains_key(*name)))
        {
            let usual = env.variables.get(name);
            if let Some(value) = own.get(name).or(usual) {
                for_agents.push(AgentVariable {
                    name: name.into(),
                    for_orchestrator: value.into(),
                    for_agents: usual.map(OsText::from),
                });
            }
        }
        own.insert(
            AGENT_VARIABLES.into(),
            serde_json::to_string(&for_agents)?.into(),
        );
        env.set_all(own);

        // The shims stay on an agent's PATH, for the agents that it starts in turn.
        let rest = env.variables.get(OsStr::new("PATH"));
        let rest = rest.map_or(OsStr::new(DEFAULT_PATH), OsString::as_os_str);
        env.set_all([("PATH".into(), put_first(&stand_ins.shims_dir(), Some(rest)))].into());
        Ok(())
    }
}

/// What the user or the orchestrator's policy lets in is meant for every agent. What one agent's
/// policy lets in is not.
pub fn passed_to_agents(env: &EnvPolicy) -> Vec<String> {
    let mut patterns = env.pass.clone();
    for of_agent in &env.passed_for_agents {
        if let Some(index) = patterns.iter().position(|pattern| pattern == of_agent) {
            patterns.remove(index);
        }
    }
    let set = env
        .set
        .keys()
        .filter(|name| !env.set_for_agents.contains(*name));
    patterns.extend(set.map(show));
    patterns
}

/// The variables that policies have set to something in `dirs`, and that each delegate is to have for
/// its own directories. An agent's policy sets its own again there.
pub fn to_move(dirs: [&Path; 2], shared: &[PathBuf], policy: &Policy) -> Vec<OsText> {
    // A delegate cannot read the user's policies, and so cannot make these copies again.
    let placements = policy.placements.iter();
    let users = Vec::from_iter(placements.filter(|each| !each.origin.is_default()));

    let mut names = Vec::new();
    for (name, value) in &policy.env.set {
        let mentions = |path: &Path| value.to_string_lossy().contains(&*path.to_string_lossy());
        let leads_to_users = users
            .iter()
            .any(|each| mentions(&each.to) || is_own_dir_of(value, &each.to, dirs));
        if dirs.into_iter().any(mentions)
            && !shared.iter().any(|dir| mentions(dir))
            && !leads_to_users
            && !policy.env.set_for_agents.contains(name)
        {
            names.push(OsText::from(name));
        }
    }
    names
}

/// Whether `value` is a directory in one of `dirs` that holds `file`.
fn is_own_dir_of(value: &OsStr, file: &Path, dirs: [&Path; 2]) -> bool {
    let dir = Path::new(value);
    !dirs.contains(&dir) && file.starts_with(dir)
}

fn put_first(dir: &Path, rest: Option<&OsStr>) -> OsString {
    let mut list = OsString::from(dir);
    if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    list
}
