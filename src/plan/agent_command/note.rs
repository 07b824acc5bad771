//! The standing note, which tells an agent that it is confined and what to do about a refusal.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::error::AgentCommandError;
use super::{AgentCommand, CommandBuilder, joined, json};
use crate::base::files::SMALL_FILE;
use crate::base::resolve::{Resolved, existing};
use crate::base::settings::{Format, merge};
use crate::base::text::{show, without_bom};
use crate::grant::{Grant, Inputs};
use crate::model::Access;
use crate::policy::schema::agent::NoteWay;
use crate::state::{Content, SetupStep};

/// How many writable paths the note names.
const MAX_LISTED: usize = 12;

/// The note, unless it is turned off. A probe asks no model anything, so it has none.
fn text(inputs: &Inputs, grant: &Grant) -> Option<String> {
    if inputs.policy.agent_files.note_is_off || grant.workspace.is_none() {
        return None;
    }
    let mut writable = Vec::new();
    for rule in grant.rules.iter() {
        if rule.access() == Access::Write && !rule.granted().source.is_default() {
            writable.push(show(rule.path()));
        }
    }
    // The workspace comes first, so that it is never among those that are only counted.
    let workspace = grant.workspace_dir().map(|dir| show(&dir.path));
    writable.sort_by_key(|path| Some(path) != workspace.as_ref());
    if writable.len() > MAX_LISTED {
        let more = writable.split_off(MAX_LISTED).len();
        writable.push(format!("{more} more paths"));
    }
    writable.push("$TMPDIR".to_owned());

    // The launcher is readable inside, but need not be on the PATH of the agent's shell.
    let launcher = inputs.caller.launcher.as_ref();
    let whereabouts = launcher.map(|path| format!(" (the program is {})", show(path)));
    Some(format!(
        "You are confined by inbounds, a sandbox that the user chose and the kernel enforces. \
         Apart from caches and your own state, you may write only in: {}. Most of the user's \
         other files cannot be read, and the network may be limited. On \"Permission denied\", \
         \"Read-only file system\" or a refused connection, run `inbounds why PATH`, \
         `inbounds why --op write PATH` or `inbounds why HOST:PORT`{}, and tell the user what it \
         says. Do not work around the sandbox.\n",
        writable.join(", "),
        whereabouts.unwrap_or_default()
    ))
}

impl AgentCommand {
    /// Writes the user's instructions and then the note into each stand-in home that takes it so.
    pub(super) fn add_note_files(&mut self, inputs: &Inputs, grant: &Grant) {
        for file in &inputs.policy.agent_files.notes {
            let mut instructions = match users_instructions(&file.users, grant) {
                Ok(instructions) => instructions,
                Err(notice) => {
                    self.notices.push(notice);
                    Vec::new()
                }
            };
            // A delegate adds a note of its own to what it finds in its orchestrator's stand-in.
            let is_for_delegates =
                inputs.policy.orchestration.is_some() && inputs.invocation.agent().is_none();
            match text(inputs, grant).filter(|_| !is_for_delegates) {
                Some(note) if instructions.is_empty() => instructions = note.into_bytes(),
                Some(note) => instructions.extend(format!("\n\n{note}").bytes()),
                None => {}
            }
            let content = if instructions.is_empty() {
                Content::Nothing
            } else {
                Content::File(instructions)
            };
            let path = file.path.clone();
            self.in_stand_in.push(SetupStep { path, content });
        }
    }
}

/// The launcher can read what the command is kept from, so it reads only what the command could.
fn users_instructions(paths: &[PathBuf], grant: &Grant) -> Result<Vec<u8>, String> {
    for file in paths.iter().filter_map(existing).filter(Resolved::is_file) {
        if !grant.rules.can_read(&file.path) || grant.protection.hides(&file.path) {
            continue;
        }
        let text = file
            .read(SMALL_FILE)
            .map_err(|cause| format!("the agent is not given {}: {cause}", show(&file.path)))?;
        if !without_bom(&text).trim_ascii().is_empty() {
            return Ok(text);
        }
    }
    Ok(Vec::new())
}

impl CommandBuilder<'_> {
    /// Gives the note in the first way that the user's own arguments leave open.
    pub(super) fn add_note(&mut self) -> Result<(), AgentCommandError> {
        let arguments = &self.inputs.invocation.arguments;
        let is_open = |way: &&NoteWay| !way.unless.iter().any(|option| arguments.has(option));
        let Some(way) = self.agent.note.iter().find(is_open) else {
            return Ok(());
        };
        let Some(note) = text(self.inputs, self.grant) else {
            return Ok(());
        };
        // Subcommands reject the options of a session.
        if way.option.is_some() && self.inputs.invocation.subcommand().is_some() {
            return Ok(());
        }
        let Some(name) = &way.file else {
            if let Some(option) = &way.option {
                self.append_to_option(option, &note);
            }
            return Ok(());
        };
        if self.inputs.store.dir().is_none() || Path::new(name).file_name() != Some(name.as_ref()) {
            return Ok(());
        }
        let dir = self.give(vec![(name.into(), note.into_bytes())])?;
        let path = if way.names_dir { dir } else { dir.join(name) };
        if self.name_note(way, &path).is_none() {
            self.command.notices.push(format!(
                "{} cannot be told of its note, {}; add --no-note",
                self.name,
                show(path)
            ));
        }
        Ok(())
    }

    /// Only the last use of such an option counts, so the note joins the user's own value.
    fn append_to_option(&mut self, option: &str, note: &str) {
        let invocation = &self.inputs.invocation;
        let Some(word) = invocation.arguments.values(option).last() else {
            self.first.push(joined(option, note));
            return;
        };
        let mut both = invocation.text(word).to_owned();
        both.push("\n\n");
        both.push(note);
        word.replace(&mut self.command.argv, &both);
    }

    /// `None` if the agent would misread `path`, or its variable cannot be added to.
    fn name_note(&mut self, way: &NoteWay, path: &Path) -> Option<()> {
        let path = path
            .to_str()
            .filter(|path| !way.names_dir || !path.contains(','))?;
        if let Some(option) = &way.option {
            self.first.push(joined(option, path));
        }
        let Some(variable) = &way.env else {
            return Some(());
        };
        let Inputs { policy, caller, .. } = self.inputs;
        if policy.ceiling.forbids_variable(OsStr::new(variable)) {
            return None;
        }
        let own = policy.variable(variable, caller);
        let value = match &way.json {
            Some(template) => with_json(own, &template.replace("{file}", &json::escaped(path)))?,
            None => Vec::from_iter(own.into_iter().chain([path.as_ref()])).join(OsStr::new(",")),
        };
        self.command.env.insert(variable.into(), value);
        Some(())
    }
}

fn with_json(own: Option<&OsStr>, added: &str) -> Option<OsString> {
    let own = own.unwrap_or_default().as_encoded_bytes();
    let mut settings = Format::Json.parse(own).ok()?;
    merge(&mut settings, Format::Json.parse(added.as_bytes()).ok()?);
    Some(settings.to_string().into())
}
