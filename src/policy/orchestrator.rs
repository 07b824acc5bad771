//! Adding an `[orchestrator]` table to a policy.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use super::layering::Layering;
use super::reader::Reader;
use super::schema::Text;
use super::schema::orchestrator::{Clients, Orchestrator};
use super::{PolicyError, Problem};
use crate::base::paths::{is_relative_name, within};
use crate::base::resolve::existing;
use crate::host::search_path;

/// What the launch of an orchestrator needs. If several policies have the table, these add up.
#[derive(Default)]
pub struct Orchestration {
    pub name: String,
    /// The command is one of the orchestrator's clients, and not the orchestrator.
    pub is_client: bool,
    /// The variable that names the directory of the sockets which clients connect to.
    pub sockets_variable: Option<OsString>,
    pub port: Option<u16>,
    /// The command is one of the orchestrator's own, and not one that has only been given its policy.
    pub is_own_command: bool,
    pub bundled: Vec<PathBuf>,
    pub inputs: Vec<String>,
    pub env: BTreeMap<OsString, OsString>,
    pub files: BTreeMap<PathBuf, String>,
    pub shared: Vec<PathBuf>,
    pub expected: Vec<PathBuf>,
}

impl Layering<'_> {
    pub fn add_orchestrator(
        &mut self,
        reader: Reader,
        table: &Orchestrator,
    ) -> Result<(), PolicyError> {
        let mut added = self.policy.orchestration.take().unwrap_or_default();
        if added.name.is_empty() || table.clients.is_some() {
            added.name = reader.file.name.to_string();
        }
        if let Some(clients) = &table.clients {
            self.add_clients(reader, clients, &mut added)?;
        }
        let command = self.scope.command;
        added.is_own_command |= command.is_some_and(|name| reader.file.is_for_command(name));
        added.inputs.extend_from_slice(&table.inputs);
        for path in &table.bundled {
            if !is_relative_name(Path::new(&path.value)) {
                return Err(reader.error(path, Problem::BadEntry));
            }
            added.bundled.push(path.value.as_str().into());
        }
        for (name, value) in &table.env {
            added.env.extend(self.read_variable(reader, name, value)?);
        }
        for (file, text) in &table.files {
            if let Some(path) = reader.private_path(file)? {
                added.files.insert(path, text.clone());
            }
        }
        for dir in &table.expects {
            added.expected.extend(reader.path(dir)?);
        }
        for dir in &table.shared {
            added.shared.extend(reader.private_path(dir)?);
        }

        let is_client = added.is_client;
        self.policy.orchestration = Some(added);
        for agent in &table.agents {
            if !is_client && self.is_installed(&agent.value) {
                self.include(reader, agent)?;
            }
        }
        Ok(())
    }

    fn add_clients(
        &self,
        reader: Reader,
        clients: &Clients,
        added: &mut Orchestration,
    ) -> Result<(), PolicyError> {
        self.check_variable_name(reader, &clients.sockets_env)?;
        added.sockets_variable = Some(clients.sockets_env.value.as_str().into());
        if let Some(text) = &clients.port {
            added.port = Some(reader.port(text)?);
        }
        let command = self.scope.command;
        added.is_client |= command.is_some_and(|command| clients.commands.has(command));
        Ok(())
    }

    /// An agent's policy brings its keys with it. So a program that a command could have put on PATH
    /// does not count.
    fn is_installed(&self, agent: &str) -> bool {
        let scope = self.scope;
        let found = search_path::find(scope.caller, OsStr::new(agent), Path::new("/"));
        let Some(program) = found.ok().and_then(existing) else {
            return false;
        };
        let is_in_workspace = |step: &PathBuf| scope.workspace.is_some_and(|dir| within(step, dir));
        let is_home = scope.workspace == scope.caller.home.as_deref();
        scope.trust.believes(&program) && (is_home || !program.steps().any(is_in_workspace))
    }
}

impl Reader<'_> {
    fn port(&self, text: &Text) -> Result<u16, PolicyError> {
        let look_up = |name: &str| self.scope.caller.env.get(name).map(OsString::from);
        let digits = self.expanded(text, &look_up)?.unwrap_or_default();
        match digits.to_string_lossy().trim().parse::<NonZeroU16>() {
            Ok(port) => Ok(port.get()),
            Err(_) => Err(self.error(text, Problem::NotAPort(text.value.as_str().into()))),
        }
    }
}
