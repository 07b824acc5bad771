//! The agent's arguments and variables, derived from the same grant as the kernel's rules.

mod dirs;
mod error;
mod json;
mod merged_settings;
mod note;
mod settings_dir;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use crate::base::files::SMALL_FILE;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::grant::{Grant, Inputs};
use crate::policy::schema::List;
use crate::policy::schema::agent::Agent;
use crate::state::{GivenFiles, SetupStep};
pub use error::AgentCommandError;

#[derive(Default)]
pub struct AgentCommand {
    pub argv: Vec<OsString>,
    pub env: BTreeMap<OsString, OsString>,
    /// Read-only files that the launcher writes for the agent.
    pub given: Vec<GivenFiles>,
    /// Files for a stand-in home, which take the place of any link or copy there.
    pub in_stand_in: Vec<SetupStep>,
    pub notices: Vec<String>,
}

impl AgentCommand {
    /// A command that is no known agent keeps its arguments as they are.
    pub fn build(inputs: &Inputs, grant: &Grant) -> Result<Self, AgentCommandError> {
        if inputs.options.settings_load.is_some() && grant.settings_dir.is_none() {
            return Err(AgentCommandError::NoSettingsDir);
        }
        let mut command = Self {
            argv: inputs.invocation.command.clone(),
            ..Self::default()
        };
        command.add_note_files(inputs, grant);
        let Some((name, agent)) = inputs.invocation.agent() else {
            if let Some(dir) = &grant.settings_dir {
                command.notices.push(format!(
                    "{} is readable, but no flag is passed: this is not a known agent (see --agent)",
                    show(dir)
                ));
            }
            return Ok(command);
        };

        let mut builder = CommandBuilder {
            inputs,
            grant,
            name,
            agent,
            command,
            first: Vec::new(),
            last: Vec::new(),
        };
        builder.rewrite_mentions()?;
        let loaded = builder.load_settings_dir()?;
        builder.tell_dirs(&loaded.copied_dirs)?;
        builder.first.extend(loaded.arguments);
        builder.merge_settings(loaded.json_files)?;
        builder.add_fixed_arguments();
        builder.add_note()?;
        Ok(builder.finish())
    }
}

/// The other files of this folder each add some methods to this.
struct CommandBuilder<'a> {
    inputs: &'a Inputs,
    grant: &'a Grant,
    name: &'a str,
    agent: &'a Agent,
    /// Until the end, `argv` has each of the user's words where the user put it.
    command: AgentCommand,
    /// Arguments to put straight after the program's name.
    first: Vec<OsString>,
    /// Arguments to put after the user's options.
    last: Vec<OsString>,
}

impl CommandBuilder<'_> {
    /// Adds the arguments that the agent's policy gives every launch.
    fn add_fixed_arguments(&mut self) {
        let invocation = &self.inputs.invocation;
        for addition in &self.agent.add {
            if self.subcommand_is_among(&addition.except) {
                continue;
            }
            if !addition
                .unless
                .iter()
                .any(|option| invocation.arguments.has(option))
            {
                self.first.extend(addition.args.iter().map(OsString::from));
                continue;
            }
            let mut values = addition
                .unless
                .iter()
                .flat_map(|option| invocation.arguments.values(option));
            let is_warned_of =
                |text: &OsStr| text.to_str().is_some_and(|text| addition.warn_on.has(text));
            if values.any(|word| is_warned_of(invocation.text(word))) {
                self.command.notices.extend(addition.warning.clone());
            }
        }
    }

    fn subcommand_is_among(&self, names: &List<String>) -> bool {
        let subcommand = self.inputs.invocation.subcommand();
        subcommand.is_some_and(|name| names.has(name))
    }

    /// Reads a file whose contents the agent will be given. The launcher can read what the command
    /// is kept from, so it reads only the inode that was checked, and nothing that is hidden.
    fn read_for_agent(&self, file: &Resolved) -> Result<Vec<u8>, AgentCommandError> {
        let path = file.path.as_path().into();
        if self.grant.protection.hides(&file.path) {
            return Err(AgentCommandError::Hidden(path));
        }
        file.read(SMALL_FILE)
            .map_err(|cause| AgentCommandError::Unreadable { path, cause })
    }

    /// Has the launcher write `files` for the agent, and returns the directory that they will be
    /// in.
    fn give(&mut self, files: Vec<(PathBuf, Vec<u8>)>) -> Result<PathBuf, AgentCommandError> {
        let given = self.inputs.store.place_given(files);
        let given = given.ok_or(AgentCommandError::NowhereToWrite)?;
        let dir = given.dir.clone();
        self.command.given.push(given);
        Ok(dir)
    }

    fn finish(mut self) -> AgentCommand {
        let argv = &mut self.command.argv;
        // `plan --agent NAME` needs no command.
        if !argv.is_empty() {
            let end = self.inputs.invocation.arguments.end;
            argv.splice(end..end, self.last);
            argv.splice(1..1, self.first);
        }
        self.command
    }
}

/// `OPTION=VALUE` as one word, so that no parser takes the value for another option.
fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut word = OsString::from(option);
    word.push("=");
    word.push(value);
    word
}
