//! The command as an agent: which one it is, what its own arguments ask for, and what it is told.

#![forbid(unsafe_code)]

pub mod args;
mod settings;
mod tell;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::previous::caller::Caller;
use crate::previous::cli::Options;
use crate::previous::error::{Context, Error, Result, refuse};
use crate::previous::fs::Resolved;
use crate::previous::grant::directory;
use crate::previous::policy::agent::Agent;
use crate::previous::policy::{File, Origin};
use crate::previous::text::show;
use args::{Parsed, Value};
pub use tell::{Told, tell};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Cwd,
    Dir,
    File,
}

/// A path in the agent's own arguments.
pub struct Mention {
    pub role: Role,
    /// Such as `codex -C`.
    pub origin: Origin,
    pub path: PathBuf,
    /// What the grant made of it.
    pub resolved: Option<PathBuf>,
    value: Value,
}

pub struct Invocation {
    pub command: Vec<OsString>,
    /// The agent's policy, unless this is a plain command.
    pub file: Option<File>,
    pub mentions: Vec<Mention>,
    /// What named the workspace, for a refusal.
    pub chosen_by: String,
    parsed: Parsed,
    /// The agent's own option chose the workspace, so relative paths no longer mean the same.
    moved: bool,
}

impl Invocation {
    pub fn new(command: &[OsString], options: &Options, caller: &Caller) -> Result<Self> {
        if command
            .first()
            .is_some_and(|name| name.as_bytes().trim_ascii().is_empty())
        {
            refuse!("the command's name is blank; name a program");
        }
        let (file, command) = (detect(command, options, caller)?, command.to_vec());
        let chosen_by = "the current directory (see --cwd)".into();
        let mut this = Self {
            command,
            file,
            chosen_by,
            mentions: Vec::new(),
            parsed: Parsed::default(),
            moved: false,
        };
        if let Some(agent) = this.agent() {
            this.parsed = args::parse(&this.command, &agent.options).map_err(Error::quoting)?;
        }
        this.mentions = this.find_mentions().map_err(Error::quoting)?;
        Ok(this)
    }

    fn agent(&self) -> Option<&Agent> {
        self.file.as_ref()?.document.agent.as_ref()
    }

    pub fn name(&self) -> Option<&str> {
        self.file.as_ref().map(|file| &*file.name)
    }

    fn subcommand(&self) -> Option<&String> {
        let first = self.parsed.positionals.first()?.text(&self.command);
        let agent = self.agent()?;
        let rejecting = agent
            .add
            .iter()
            .flat_map(|addition| &addition.except)
            .chain(&agent.dirs.except);
        agent
            .subcommands
            .iter()
            .chain(rejecting)
            .find(|name| first == name.as_str())
    }

    fn is_probe(&self) -> bool {
        let fits = |probe: &Vec<String>| {
            let mut positionals = self
                .parsed
                .positionals
                .iter()
                .map(|value| value.text(&self.command));
            probe.iter().all(|word| match word.starts_with('-') {
                true => self.parsed.has(word),
                false => positionals
                    .next()
                    .is_some_and(|given| given == word.as_str()),
            })
        };
        self.agent()
            .is_some_and(|agent| agent.probes.iter().any(fits))
    }

    fn find_mentions(&self) -> Result<Vec<Mention>> {
        let (Some(agent), Some(name)) = (self.agent(), self.name()) else {
            return Ok(Vec::new());
        };
        let (table, mut found) = (&agent.options, Vec::new());
        let mut note = |role, option: &str, mut value: Value| {
            value.from += usize::from(
                role == Role::File && value.text(&self.command).as_bytes().starts_with(b"@"),
            );
            let split = agent.dirs.split.filter(|_| role == Role::Dir);
            for piece in value
                .text(&self.command)
                .as_bytes()
                .split(|&byte| split == Some(char::from(byte)))
            {
                let piece = if split.is_some() {
                    piece.trim_ascii()
                } else {
                    piece
                };
                let path = PathBuf::from(OsStr::from_bytes(piece));
                let origin = Origin::given(format!("{name} {option}"), &path);
                found.push(Mention {
                    role,
                    origin,
                    path,
                    resolved: None,
                    value,
                });
            }
        };
        for (role, options) in [
            (Role::Cwd, &table.cwd),
            (Role::Dir, &table.dirs),
            (Role::File, &table.files),
        ] {
            for option in options {
                self.parsed
                    .values(option)
                    .for_each(|value| note(role, option, value));
            }
        }
        if let Some(&first) = self
            .parsed
            .positionals
            .first()
            .filter(|_| table.cwd_positional && self.subcommand().is_none())
        {
            if let Some(unknown) = &self.parsed.doubt {
                return args::ambiguous(unknown, "the project directory");
            }
            note(Role::Cwd, "project", first);
        }
        Ok(found)
    }

    /// The workspace: `--cwd`, else the agent's own option for it, else the caller's directory.
    /// A version or login probe has none, so that it works from anywhere.
    pub fn workspace(
        &mut self,
        chosen: Option<&Path>,
        caller: &Caller,
    ) -> Result<Option<Resolved>> {
        if chosen.is_none() && self.is_probe() && self.mentions.is_empty() {
            return Ok(None);
        }
        let start = match chosen {
            Some(dir) => {
                self.chosen_by = Origin::given("--cwd", dir).to_string();
                directory(&self.chosen_by, &caller.absolute("--cwd", dir)?)?
            }
            None => directory(
                "cwd",
                &std::env::current_dir().context(|| "cannot find the current directory")?,
            )?,
        };
        let (mut workspace, mut elsewhere) = (start.clone(), chosen.is_some());
        for mention in self
            .mentions
            .iter_mut()
            .filter(|mention| mention.role != Role::Dir)
        {
            let Ok(path) = caller.expand(&mention.path) else {
                continue;
            };
            mention.path = start.path.join(path);
            if mention.role == Role::Cwd {
                let dir = directory(&mention.origin, &mention.path).map_err(Error::quoting)?;
                elsewhere |= dir.path != start.path;
                if chosen.is_none() {
                    (workspace, self.chosen_by) = (dir, mention.origin.to_string());
                }
            }
        }
        if elsewhere && caller.outer.as_ref().is_some_and(|outer| !outer.nested_cwd) {
            refuse!(
                "a nested launch starts in its caller's directory; leave out --cwd, or start the outer \
                 launch with INBOUNDS_ENABLE_WORKING_DIRECTORY=true"
            );
        }
        self.moved = workspace.path != start.path;
        Ok(Some(workspace))
    }
}

/// Agents are known by the name as typed, since every installer makes that a link to something else.
fn detect(command: &[OsString], options: &Options, caller: &Caller) -> Result<Option<File>> {
    let typed = command
        .first()
        .and_then(|word| Path::new(word).file_name()?.to_str());
    let Some(name) = options
        .agent
        .as_deref()
        .or(typed)
        .filter(|name| *name != "none")
    else {
        return Ok(None);
    };
    let own = options
        .policy
        .iter()
        .find(|path| path.ends_with(format!("{name}.toml")));
    let own = own.map(|path| File::chosen(path, caller)).transpose()?;
    let file = match own.filter(|file| file.document.agent.is_some()) {
        Some(file) => Some(file),
        None => File::named(name, &["agents"], caller)?,
    };
    match file {
        Some(file) if file.document.agent.is_none() => {
            Err(file.fault(0..0, "an agent's policy needs an [agent] table"))
        }
        None if options.agent.is_some() => {
            refuse!(
                "--agent '{}': no agent has this name; see `inbounds policy list`, or use `none`",
                show(name)
            )
        }
        file => Ok(file),
    }
}
