//! Checks every path that is asked for, and collects those that pass into a [`Grant`].
//!
//! Start with [`Grant::check`]. Every path goes through `admit.rs`, which alone can make a
//! [`Rule`].

mod admit;
mod agent_names;
mod blocked;
mod builder;
mod carve;
mod dead_links;
mod directories;
mod error;
mod git;
mod inherited;
mod installation;
mod orchestrator;
mod placements;
mod program;
mod protect;
mod requests;
mod rules;
mod settings;
mod substitute;
#[cfg(test)]
mod tests;
mod user_database;

use std::path::{Path, PathBuf};

use crate::agent::{Invocation, Role, Workspace};
use crate::base::resolve::Resolved;
use crate::host::Caller;
use crate::model::{Access, AgentDirs, Options};
use crate::policy::{Client, Limits, Policy};
use crate::state::{Content, SetupStep, Store, Trust};
pub use admit::Rule;
use admit::{Candidate, Checks};
pub use agent_names::{Doubt, NamedPath, Need};
pub use blocked::{Blocked, Objection};
use builder::Builder;
pub use directories::GrantedMention;
pub use error::{GrantError, Reason, Refusal};
pub use orchestrator::Orchestrated;
pub use program::{ProgramError, interpreter_command};
pub use protect::{Absent, Protected, Protection};
pub use rules::Rules;
use settings::UserSettings;
pub use substitute::{Redirect, Substitute};

/// Everything that the command may touch. Both the kernel's rules and the agent's arguments are
/// derived from it, so they cannot disagree.
#[non_exhaustive]
pub struct Grant {
    /// A probe has no workspace, and neither has an orchestrator's client.
    pub workspace: Option<Workspace>,
    pub settings_dir: Option<PathBuf>,
    /// The directories from `--add-dir`.
    pub added_dirs: Vec<PathBuf>,
    /// What became of the paths in the agent's own arguments.
    pub mentions: Vec<GrantedMention>,
    /// The paths that the agent's settings name, whether or not they are granted.
    pub agent_names: Vec<NamedPath>,
    pub rules: Rules,
    pub protection: Protection,
    /// The configuration of the repository that the workspace is, or lies in.
    pub git_config: Option<PathBuf>,
    /// The command's file, or why it cannot be run. A plan can be shown either way.
    pub program: Result<PathBuf, ProgramError>,
    pub orchestrated: Orchestrated,
    /// The links and copies that the private directories need.
    pub placements: Vec<SetupStep>,
    /// The user's own settings for shells and tools.
    pub settings: UserSettings,
    pub substitutes: Vec<Substitute>,
    pub redirects: Vec<Redirect>,
    pub read_only: bool,
    pub notices: Vec<String>,
    pub blocked: Blocked,
    pub limits: Limits,
    pub trust: Trust,
}

/// Everything that has been read and asked for, before any path is checked.
pub struct Inputs {
    pub caller: Caller,
    pub options: Options,
    pub invocation: Invocation,
    pub store: Store,
    pub policy: Policy,
    /// The command is a client of an orchestrator, and so has no workspace.
    pub client: Option<Client>,
}

/// A place of the launcher's own that the command needs. It may not exist yet.
pub struct LauncherPath {
    pub target: Resolved,
    pub access: Access,
}

impl Grant {
    /// What is writable is granted first, because from then on no link in it is trusted.
    pub fn check(
        inputs: &Inputs,
        workspace: Option<Workspace>,
        trust: Trust,
    ) -> Result<Self, GrantError> {
        let Inputs {
            options,
            invocation,
            ..
        } = inputs;
        let mut builder = Builder::new(inputs, workspace.as_ref(), trust);

        // What the command line names.
        builder.grant_workspace()?;
        let added_dirs = builder.grant_added_dirs(&options.add_dir)?;
        let settings_dir = builder.grant_settings_dir(options)?;
        let mentions = builder.grant_mentions(invocation)?;
        builder.point_out_writable_settings(settings_dir.as_deref(), &mentions);

        // What policies, git and an outer launch add.
        builder.grant_writable_requests()?;
        let mut git = git::grant(&mut builder)?;
        builder.grant_other_requests()?;
        builder.inherit_from_outer_launch()?;
        builder.inherit_private_views()?;

        // What any command needs in order to run.
        builder.grant_tools_on_path();
        let program = builder.grant_program(invocation);
        let orchestrated = builder.grant_orchestration(inputs, program.as_deref().ok())?;
        builder.grant_private_dirs()?;
        builder.grant_nested_launches()?;
        builder.grant_name_resolver();
        let agent_names = builder.grant_agent_names(invocation, &mentions)?;

        // What is readable by now needs no copy.
        let hidden = placements::hidden_paths(&builder)?;
        let mut settings = settings::find(&mut builder, &hidden);
        let mut placements = agent_names.steps;
        placements.extend(placements::plan(&mut builder, hidden, &settings)?);
        builder.point_out_dead_links();
        git::point_out_obstacles(&mut builder, &git);
        let mut protection = Protection::plan(&builder, &mut git)?;
        settings.add_to_watchlist(&mut protection.watchlist);
        let token = git::exposed_token(&builder, &git, &protection);
        builder.notices.extend(token);
        let git_config = workspace
            .as_ref()
            .and_then(|dir| git.config_around(dir.path()));

        Ok(Self {
            rules: builder.rules,
            substitutes: builder.substitutes,
            redirects: Vec::new(),
            read_only: builder.read_only,
            notices: builder.notices,
            blocked: builder.blocked,
            limits: builder.limits,
            trust: builder.trust,
            workspace,
            settings_dir,
            added_dirs,
            mentions,
            agent_names: agent_names.paths,
            protection,
            git_config,
            program,
            orchestrated,
            placements,
            settings,
        })
    }

    /// This grant, with the places that the launcher makes for the command. Those depend on the
    /// host and on the agent's arguments, which are known only once the rest is granted.
    pub fn with_launcher_paths(mut self, paths: Vec<LauncherPath>) -> Result<Self, Refusal> {
        for LauncherPath { target, access } in paths {
            self.admit_later(Candidate::of_launcher(target, access))?;
        }
        Ok(self)
    }

    fn admit_later(&mut self, candidate: Candidate) -> Result<(), Refusal> {
        let checks = Checks {
            blocked: &self.blocked,
            limits: &self.limits,
            trust: &self.trust,
            rules: &self.rules,
        };
        let admitted = checks.admit(candidate)?;
        self.rules.insert(admitted, &mut self.trust);
        Ok(())
    }

    /// Adds `steps` to the placements, in place of any others for the same paths.
    pub fn place_instead(&mut self, steps: Vec<SetupStep>) {
        for step in steps {
            self.placements.retain(|other| other.path != step.path);
            self.placements.push(step);
        }
    }

    /// Has the first text of each of the `pairs` replaced with the second, in every copy.
    pub fn replace_in_copies(&mut self, pairs: &[(String, String)]) {
        for step in &mut self.placements {
            if let Content::Copy(original) = &mut step.content {
                original.edits.replace = pairs.to_vec();
            }
        }
    }

    pub fn workspace_dir(&self) -> Option<&Resolved> {
        self.workspace.as_ref().map(|workspace| &workspace.dir)
    }

    /// The settings directory, or else the first that the agent's own arguments name for reading.
    pub fn any_settings_dir(&self, agent_dirs: AgentDirs) -> Option<&PathBuf> {
        let mut mentions = self.mentions.iter();
        let is_for_settings =
            |each: &&GrantedMention| each.role == Role::AddedDir && agent_dirs == AgentDirs::Read;
        let mentioned = mentions.find(is_for_settings).map(|each| &each.target.path);
        self.settings_dir.as_ref().or(mentioned)
    }

    /// Whether the agent can write in `dir`. That includes the home directory, which is granted
    /// entry by entry.
    pub fn can_work_in(&self, dir: &Path) -> bool {
        if self.protection.keeps_as_input(dir) {
            return false;
        }
        let is_by_entry = self
            .rules
            .on(dir)
            .iter()
            .any(|rule| rule.access() == Access::List);
        self.rules.can_write(dir) || (is_by_entry && !self.read_only)
    }
}
