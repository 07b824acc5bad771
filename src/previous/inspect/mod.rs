//! The subcommands. They explain and manage launches; the launch path uses none of them.

#![forbid(unsafe_code)]

mod access;
mod doctor;
mod plan;
mod policy;
mod review;
mod state;
mod trace;
mod verify;
mod why;

use std::io::Write;

use clap::error::ContextKind;

use crate::previous::cli::Tool;
use crate::previous::error::{Context, Result};
use crate::previous::text::show;

pub fn run(tool: Tool) -> Result<u8> {
    let (text, status) = match tool {
        Tool::Plan { json, request } => (plan::run(&request, json)?, 0),
        Tool::Why(question) => why::run(question)?,
        Tool::Trace { all, request } => return trace::run(request, all),
        Tool::Doctor {
            max_abi,
            no_namespaces,
        } => doctor::run(max_abi, no_namespaces)?,
        Tool::Verify {
            part: Some(part), ..
        } => (verify::play(&part)?, 0),
        Tool::Verify { json, options, .. } => verify::run(options, json)?,
        Tool::Review { cwd, accept } => review::run(cwd.as_deref(), accept)?,
        Tool::Policy(action) => (policy::run(&action)?, 0),
        Tool::Shim { action, dir } => (crate::previous::shim::run(&action, dir.as_deref())?, 0),
        Tool::State(action) => (state::run(&action)?, 0),
        Tool::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut crate::previous::command(),
                "inbounds",
                &mut script,
            );
            (String::from_utf8_lossy(&script).into_owned(), 0)
        }
    };
    let mut out = std::io::stdout();
    out.write_all(text.as_bytes())
        .and_then(|()| out.flush())
        .context(|| "cannot write to stdout")?;
    Ok(status)
}

/// Prints help, the version or a usage error, and returns the exit status.
pub fn usage(error: &clap::Error) -> u8 {
    let text: String = error
        .render()
        .to_string()
        .lines()
        .map(|line| show(line) + "\n")
        .collect();
    if error.use_stderr() {
        let start = format!(
            "inbounds: {}",
            variable_behind(error).map_or(String::new(), |name| name + ": ")
        );
        let _ = std::io::stderr().write_all(text.replacen("error: ", &start, 1).as_bytes());
        return 125;
    }
    let _ = std::io::stdout()
        .write_all(text.as_bytes())
        .and_then(|()| std::io::stdout().flush());
    0
}

/// The variable that gave an option its invalid value. Clap names only the option.
fn variable_behind(error: &clap::Error) -> Option<String> {
    let [option, value] =
        [ContextKind::InvalidArg, ContextKind::InvalidValue].map(|kind| error.get(kind));
    let (option, value, command) = (
        option?.to_string(),
        value?.to_string(),
        crate::previous::command(),
    );
    let long = option.strip_prefix("--")?.split(' ').next();
    let name = command
        .get_arguments()
        .find(|argument| argument.get_long() == long)?
        .get_env()?;
    (std::env::var_os(name)? == *value).then(|| show(name))
}
