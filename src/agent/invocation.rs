//! A command line, read as the agent that it starts would read it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::InvocationError;
use super::arguments::{Ambiguous, Arguments, Word};
use crate::base::text::is_blank;
use crate::host::Caller;
use crate::model::{Options, Origin};
use crate::policy::schema::agent::Agent;
use crate::policy::{PolicyFile, Problem, catalog};

/// What an agent does with a path in its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Workspace,
    AddedDir,
    /// A file or directory to load. Such options may also take inline JSON.
    File,
}

/// A path in the agent's own arguments.
pub struct Mention {
    pub role: Role,
    /// The agent's option, such as `codex -C`.
    pub origin: Origin,
    /// The path as it was written.
    pub path: PathBuf,
    /// Where it was written. Several directories may share one word.
    pub word: Word,
    /// The agent enters the workspace before it looks for this file.
    pub is_from_workspace: bool,
}

#[derive(Default)]
pub struct Invocation {
    pub command: Vec<OsString>,
    /// The agent's policy. A plain command has none, and its arguments are not read.
    pub policy_file: Option<PolicyFile>,
    /// The policy of the orchestrator, if the command is one and is no agent.
    pub orchestrator: Option<PolicyFile>,
    pub arguments: Arguments,
    pub mentions: Vec<Mention>,
}

impl Invocation {
    pub fn parse(
        command: &[OsString],
        options: &Options,
        caller: &Caller,
    ) -> Result<Self, InvocationError> {
        if command.first().is_some_and(is_blank) {
            return Err(InvocationError::BlankName);
        }
        let mut invocation = Self {
            command: command.to_vec(),
            policy_file: detect_agent(command, options, caller)?,
            ..Self::default()
        };
        if let Some((_, agent)) = invocation.agent() {
            invocation.arguments = Arguments::parse(command, &agent.options)?;
        }
        if invocation.policy_file.is_none()
            && options.agent.is_none()
            && let Some(name) = typed_name(command)
        {
            invocation.orchestrator = catalog::orchestrator(name, caller)?;
        }
        invocation.mentions = invocation.find_mentions()?;
        Ok(invocation)
    }

    pub fn typed_name(&self) -> Option<&str> {
        typed_name(&self.command)
    }

    /// The policy that the command brings with it.
    pub fn own_policy(&self) -> Option<&PolicyFile> {
        self.policy_file.as_ref().or(self.orchestrator.as_ref())
    }

    /// The agent's name, and how its command line works.
    pub fn agent(&self) -> Option<(&str, &Agent)> {
        let file = self.policy_file.as_ref()?;
        Some((&file.name, file.agent()?))
    }

    pub fn text(&self, word: Word) -> &OsStr {
        word.text(&self.command)
    }

    /// The first positional argument, if the agent's policy knows it as a subcommand.
    pub fn subcommand(&self) -> Option<&str> {
        let (_, agent) = self.agent()?;
        let first = self.text(*self.arguments.positionals.first()?).to_str()?;
        let is_known = agent.subcommands.has(first)
            || agent.dirs.except.has(first)
            || agent.add.iter().any(|addition| addition.except.has(first));
        is_known.then_some(first)
    }

    /// Whether this only asks for the agent's version, help or login status.
    pub fn is_probe(&self) -> bool {
        let Some((_, agent)) = self.agent() else {
            return false;
        };
        agent.probes.iter().any(|probe| self.fits_probe(probe))
    }

    /// An option of `probe` may be anywhere. Its other words must be the first positional
    /// arguments.
    fn fits_probe(&self, probe: &[String]) -> bool {
        let mut positionals = self.arguments.positionals.iter();
        for wanted in probe {
            let is_there = if wanted.starts_with('-') {
                self.arguments.has(wanted)
            } else {
                positionals
                    .next()
                    .is_some_and(|&word| self.text(word) == wanted.as_str())
            };
            if !is_there {
                return false;
            }
        }
        true
    }

    fn find_mentions(&self) -> Result<Vec<Mention>, Ambiguous> {
        let mut mentions = Vec::new();
        let Some((name, agent)) = self.agent() else {
            return Ok(mentions);
        };
        let table = &agent.options;
        for (role, options) in [
            (Role::Workspace, &table.cwd),
            (Role::AddedDir, &table.dirs),
            (Role::File, &table.files),
        ] {
            for option in options {
                let is_split = role == Role::AddedDir || table.split_files.has(option);
                let separator = agent.dirs.split.filter(|_| is_split);
                for word in self.arguments.values(option) {
                    let source = format!("{name} {option}");
                    mentions.extend(self.mentions_in(word, role, &source, separator));
                }
            }
        }

        if table.cwd_positional
            && self.subcommand().is_none()
            && let Some(&first) = self.arguments.positionals.first()
        {
            if let Some(unknown) = self.arguments.unknown_before_positional.clone() {
                let next = "the project directory".to_owned();
                return Err(Ambiguous { unknown, next });
            }
            let source = format!("{name} project");
            mentions.extend(self.mentions_in(first, Role::Workspace, &source, None));
        }
        Ok(mentions)
    }

    /// The paths in one value of the option that `source` names.
    fn mentions_in(
        &self,
        mut word: Word,
        role: Role,
        source: &str,
        separator: Option<char>,
    ) -> Vec<Mention> {
        // Some agents write a file as `@PATH`.
        if role == Role::File && self.text(word).as_bytes().starts_with(b"@") {
            word.start += 1;
        }
        let text = self.text(word).as_bytes();
        let pieces = match separator {
            Some(separator) => text
                .split(|&byte| char::from(byte) == separator)
                .map(<[u8]>::trim_ascii)
                .collect(),
            None => vec![text],
        };

        let is_from_workspace = self
            .agent()
            .is_some_and(|(_, agent)| agent.options.files_from_cwd);
        let mut mentions = Vec::new();
        for piece in pieces {
            // An empty path would stand for the directory that relative paths start from.
            if role == Role::File && piece.is_empty() {
                continue;
            }
            let path = PathBuf::from(OsStr::from_bytes(piece));
            let origin = Origin::option_with_value(source.to_owned(), &path);
            mentions.push(Mention {
                role,
                origin,
                path,
                word,
                is_from_workspace,
            });
        }
        mentions
    }
}

/// An agent is known by the name that was typed, since every installer makes that name a link to
/// something else.
fn detect_agent(
    command: &[OsString],
    options: &Options,
    caller: &Caller,
) -> Result<Option<PolicyFile>, InvocationError> {
    let name = match options.agent.as_deref().or_else(|| typed_name(command)) {
        None | Some("none") => return Ok(None),
        Some(name) => name,
    };

    // `--policy ./NAME.toml` describes the agent, if that file has an [agent] table.
    let file_name = format!("{name}.toml");
    if let Some(path) = options
        .policy
        .iter()
        .find(|path| path.ends_with(&file_name))
    {
        let file = catalog::chosen(path, caller)?;
        if file.agent().is_some() {
            return Ok(Some(file));
        }
    }

    match catalog::agent(name, caller)? {
        Some(file) if file.agent().is_none() => Err(file.error(0, Problem::NoAgentTable).into()),
        None if options.agent.is_some() => Err(InvocationError::UnknownAgent(name.into())),
        file => Ok(file),
    }
}

fn typed_name(command: &[OsString]) -> Option<&str> {
    Path::new(command.first()?).file_name()?.to_str()
}
