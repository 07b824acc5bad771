//! The command's environment.

mod git;

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::credentials::CredentialPlan;
use super::network::NetworkPlan;
use super::places::{Places, TMUX_DIR};
use super::{AgentCommand, PlanError};
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::grant::{Grant, Inputs};
use crate::model::report::{EnvReport, LAUNCH_VARIABLE, PARENT_VARIABLE};
use crate::model::{ProtectedPath, Source};
use crate::policy::{Filter, Ruling};
use crate::state::SetupStep;
use git::GitSettings;

/// A mask has its file's size and time, so with these settings git takes it for unchanged.
const GIT_SETTINGS_FOR_MASKS: &[(&str, &str)] =
    &[("core.checkStat", "minimal"), ("core.trustctime", "false")];

/// The records of other worktrees are read-only, and `git gc` would stop at their reflogs.
const GIT_SETTINGS_FOR_WORKTREES: &[(&str, &str)] = &[
    ("gc.reflogExpire", "never"),
    ("gc.reflogExpireUnreachable", "never"),
];

pub type Variables = BTreeMap<OsString, OsString>;

pub struct CommandEnv {
    pub variables: Variables,
    pub report: EnvReport,
}

/// The variables that the launcher sets. Each group overrides those before it.
pub fn set_by_launcher(
    inputs: &Inputs,
    grant: &Grant,
    command: &AgentCommand,
    places: &Places,
    start_dir: &Resolved,
    network: &NetworkPlan,
) -> Result<Variables, PlanError> {
    // The user can write an agent's policy, and such a variable may include the caller's value.
    for name in command.env.keys() {
        if inputs.policy.ceiling.forbids_variable(name) {
            return Err(PlanError::VariableBeyondCeiling(name.into()));
        }
    }
    let mut set = Variables::new();
    set.insert("TMPDIR".into(), places.temp_dir.clone().into());
    for name in ["TMP", "TEMP"] {
        if inputs.caller.env.get(name).is_some() {
            set.insert(name.into(), places.temp_dir.clone().into());
        }
    }
    if let Some(dir) = places.tmux_dir(inputs, grant) {
        set.insert(TMUX_DIR.into(), dir.into());
    }
    set.extend(inputs.policy.env.set.clone());
    set.extend(grant.settings.variables.clone());
    set.extend(command.env.clone());
    set.insert("PWD".into(), start_dir.path.clone().into());
    if places.recorders.report().is_some() {
        set.insert(
            PARENT_VARIABLE.into(),
            std::process::id().to_string().into(),
        );
    }
    if let Some(proxy) = &network.proxy {
        set.extend(proxy.variables(&inputs.caller));
    }
    Ok(set)
}

impl CommandEnv {
    /// The caller's variables that the policy lets through, then those in `set`, and the placeholders.
    pub fn build(
        inputs: &Inputs,
        grant: &Grant,
        mut set: Variables,
        protected: &[ProtectedPath],
        credentials: &CredentialPlan,
    ) -> Self {
        set.extend(credentials.variables.clone());
        let filter = Filter {
            policy: &inputs.policy.env,
            ceiling: &inputs.policy.ceiling,
        };
        let mut env = Self {
            variables: Variables::new(),
            report: EnvReport::default(),
        };
        let mut git_settings = GitSettings::default();
        for (name, value) in inputs.caller.env.iter() {
            if set.contains_key(name) {
                continue;
            }
            if GitSettings::has_place_for(name) {
                git_settings.insert(name.clone(), value.clone(), filter.ruling(name, value));
            } else if name == git::PARAMETERS {
                env.keep_or_drop(name, git::filter_parameters(&filter, value));
            } else {
                env.keep_or_drop(name, filter.apply(name, value));
            }
        }
        for (name, value) in set {
            env.report.set.push(show(&name));
            if GitSettings::has_place_for(&name) {
                git_settings.insert(name, value, Ruling::Passed);
            } else {
                env.variables.insert(name, value);
            }
        }

        for name in &grant.settings.blanked {
            env.variables.entry(name.clone()).or_default();
        }

        let mut own_settings = own_git_settings(protected);
        for (key, value) in &credentials.git_settings {
            own_settings.push((key, value));
        }
        git_settings.add_to(&mut env, &own_settings);
        env.report.dropped.sort();
        env
    }

    pub fn set_all(&mut self, variables: Variables) {
        self.report.set.extend(variables.keys().map(show));
        self.report.set.sort();
        self.report.set.dedup();
        self.variables.extend(variables);
    }

    fn keep_or_drop(&mut self, name: &OsString, kept: Option<OsString>) {
        if let Some(value) = kept {
            self.variables.insert(name.clone(), value);
        } else {
            self.report.dropped.push(show(name));
        }
    }
}

fn own_git_settings(protected: &[ProtectedPath]) -> Vec<(&'static str, &'static str)> {
    let is_mask = |each: &ProtectedPath| each.hidden && each.path.is_file();
    let is_worktree_record = |each: &ProtectedPath| {
        let parent = each.path.parent();
        each.source == Source::Git && parent.is_some_and(|dir| dir.ends_with("worktrees"))
    };
    let mut settings = Vec::new();
    if protected.iter().any(is_mask) {
        settings.extend(GIT_SETTINGS_FOR_MASKS);
    }
    if protected.iter().any(is_worktree_record) {
        settings.extend(GIT_SETTINGS_FOR_WORKTREES);
    }
    settings
}

/// `variables`, and the one that names the command's copy of the report.
pub fn naming_report(mut variables: Variables, report_file: Option<&SetupStep>) -> Variables {
    if let Some(file) = report_file {
        variables.insert(LAUNCH_VARIABLE.into(), file.path.clone().into());
    }
    variables
}
