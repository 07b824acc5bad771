//! What the log says about a refusal.
//!
//! A refusal often means that a word is in the wrong place, so any word that was typed may be a
//! prompt or a secret. The user reads the whole message on stderr. The log gets a fixed sentence
//! in place of a message that could quote such a word.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::agent::{Invocation, InvocationError, Role};
use crate::base::os_text::OsText;
use crate::base::secrets::{holds_secret, variable_is_secret};
use crate::base::text::show;
use crate::grant::{GrantError, ProgramError};
use crate::host::Caller;
use crate::host::search_path::{self, SearchError};
use crate::host::user::UserError;
use crate::launch::Error;
use crate::launch::audit::Subject;
use crate::model::{AgentDirs, Options, Request};
use crate::policy::{PolicyError, catalog};

const BAD_ARGUMENT: &str = "an argument, which may be a prompt, is ambiguous or names nothing";
const QUOTES_SECRET: &str = "the reason is left out, because it holds the value of a variable";

/// The launch as it was asked for, without the words that name nothing.
pub fn subject(request: &Request, caller: &Caller) -> Subject {
    let options = &request.options;
    let cwd = options.cwd.as_ref().or(caller.current_dir.as_ref().ok());
    let if_path = |given: &PathBuf| (!may_be_text(given, caller)).then(|| OsText::from(given));
    let start_dir = cwd.and_then(|dir| caller.absolute("--cwd", dir).ok());
    let start_dir = start_dir.unwrap_or_else(|| "/".into());
    let program = request.command.first();
    let program = program.filter(|name| is_program(name, &start_dir, caller));
    let settings_dir = options.settings_dir.as_ref().and_then(if_path);
    Subject {
        cwd: cwd.and_then(if_path),
        settings_dir: settings_dir.or_else(|| agents_settings_dir(request, &start_dir, caller)),
        agent: options.agent.clone().filter(|name| is_agent(name, caller)),
        program: program.map(OsText::from),
    }
}

/// The first directory that the agent's own arguments name for reading, if it exists.
fn agents_settings_dir(request: &Request, start_dir: &Path, caller: &Caller) -> Option<OsText> {
    let of_outer = caller.outer.as_ref().map(|outer| outer.agent_dirs);
    if request.options.agent_dirs.or(of_outer) != Some(AgentDirs::Read) {
        return None;
    }
    let invocation = Invocation::parse(&request.command, &request.options, caller).ok()?;
    let mut mentions = invocation.mentions.iter();
    let given = &mentions.find(|each| each.role == Role::AddedDir)?.path;
    let exists = start_dir.join(caller.expand("", given).ok()?).exists();
    exists.then(|| OsText::from(given))
}

fn is_program(name: &OsStr, start_dir: &Path, caller: &Caller) -> bool {
    let found = search_path::find(caller, name, start_dir);
    matches!(found, Ok(_) | Err(SearchError::NotExecutable(_)))
}

fn is_agent(name: &str, caller: &Caller) -> bool {
    name == "none" || matches!(catalog::agent(name, caller), Ok(Some(_)))
}

pub fn reason(error: &Error, request: &Request, caller: &Caller) -> String {
    let reason = match fixed_reason(error) {
        Some(reason) => reason,
        None if has_text_for_path(&request.options, caller) => BAD_ARGUMENT.to_owned(),
        None => error.to_string(),
    };
    if quotes_argument(&reason, request, caller) {
        return BAD_ARGUMENT.to_owned();
    }
    if quotes_secret_variable(&reason, caller) {
        return QUOTES_SECRET.to_owned();
    }
    reason
}

/// What stands in for a message that can quote an argument, a name or the text of a file. There is
/// nothing for a message that quotes only paths.
fn fixed_reason(error: &Error) -> Option<String> {
    let sentence = match error {
        Error::Policy(error) | Error::Invocation(InvocationError::Policy(error)) => {
            return fixed_policy_reason(error);
        }
        Error::Invocation(InvocationError::Ambiguous(_) | InvocationError::AgentWorkspace(_))
        | Error::Grant(GrantError::AgentDirectory(_) | GrantError::AgentPath(_)) => BAD_ARGUMENT,
        Error::Invocation(InvocationError::UnknownAgent(_)) => "--agent names no agent",
        Error::User(UserError::Unknown(_)) => "--user: there is no such user",
        Error::User(UserError::NeedsRoot(_)) => "--user needs root",
        Error::AgentCommand(_) => "the agent's arguments or settings cannot be used",
        Error::Program(ProgramError::Search(_)) => {
            "the command was not found, or is not executable"
        }
        Error::Program(ProgramError::MissingInterpreter { .. }) => {
            "the command's interpreter was not found"
        }
        // Each step is named, so that a new one does not compile until it has been considered.
        Error::Caller(_)
        | Error::OptionVariable(_)
        | Error::User(_)
        | Error::Invocation(_)
        | Error::Record(_)
        | Error::Grant(_)
        | Error::Kernel(_)
        | Error::Plan(_)
        | Error::Program(_)
        | Error::Audit(_)
        | Error::Setup(_)
        | Error::View(_)
        | Error::Checkpoint(_)
        | Error::Helper(_)
        | Error::Sandbox(_) => return None,
    };
    Some(sentence.to_owned())
}

fn fixed_policy_reason(error: &PolicyError) -> Option<String> {
    match error {
        PolicyError::InFile { place, .. } => Some(format!("{place}: the policy is refused here")),
        PolicyError::AgentHost { policy, .. } => Some(format!("{policy}: a host is not valid")),
        PolicyError::Unknown { .. } | PolicyError::LooksLikePrompt(_) => {
            Some("--policy names no policy".to_owned())
        }
        // The name of the file that was looked for is the word that was typed.
        PolicyError::Unexamined(_) => Some("a policy, or a path in one, cannot be read".to_owned()),
        PolicyError::Unusable { path, .. } if !path.exists() => {
            Some("a policy's file does not exist".to_owned())
        }
        _ => None,
    }
}

/// Whether an option that takes a path has been given something else.
fn has_text_for_path(options: &Options, caller: &Caller) -> bool {
    let lists = [
        options.cwd.as_slice(),
        options.settings_dir.as_slice(),
        options.audit_log.as_slice(),
        &options.add_dir,
        &options.read,
        &options.write,
        &options.socket,
        &options.protect,
        &options.hide,
        &options.unprotect,
        &options.policy,
    ];
    let mut paths = lists.into_iter().flatten();
    paths.any(|given| may_be_text(given, caller))
}

/// Whether `given` names no file, and reads like a sentence, an assignment or a token.
fn may_be_text(given: &Path, caller: &Caller) -> bool {
    let text = given.to_string_lossy();
    // Some languages are written without spaces.
    let has_foreign_letter = text.contains(|c: char| c.is_alphabetic() && !c.is_ascii());
    if !text.contains([' ', '=']) && !has_foreign_letter && !holds_secret(&text) {
        return false;
    }
    let path = caller.absolute("option", given);
    !path.is_ok_and(|path| path.exists())
}

/// An agent's argument may have been taken for a path.
fn quotes_argument(reason: &str, request: &Request, caller: &Caller) -> bool {
    let mut words = request.command.iter();
    words.any(|word| reason.contains(&show(word)) && may_be_text(Path::new(word), caller))
}

/// A policy's path may have any variable in it.
fn quotes_secret_variable(reason: &str, caller: &Caller) -> bool {
    for (name, value) in caller.env.iter() {
        if reason.contains(&show(value))
            && variable_is_secret(&name.to_string_lossy(), &value.to_string_lossy())
        {
            return true;
        }
    }
    false
}
