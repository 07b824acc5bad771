//! Printing help, the version and usage errors.

use std::ffi::OsString;

use clap::error::ContextKind;

use super::output::{show_lines, write_stderr, write_stdout};
use crate::base::status;
use crate::base::text::show;
use crate::launch;

/// How clap starts an error. The launcher's own messages start with its name instead.
const CLAP_PREFIX: &str = "error: ";

/// Prints clap's message, and returns the exit status.
pub fn print(message: &clap::Error) -> u8 {
    let text = show_lines(message.render().to_string().lines());
    if !message.use_stderr() {
        let _ = write_stdout(&text);
        return 0;
    }
    let prefix = match variable_at_fault(message) {
        Some(variable) => format!("inbounds: {}: ", show(variable)),
        None => "inbounds: ".to_owned(),
    };
    write_stderr(&text.replacen(CLAP_PREFIX, &prefix, 1));
    launch::report_misuse();
    status::REFUSED
}

/// The variable that gave an option its invalid value. clap names only the option.
fn variable_at_fault(error: &clap::Error) -> Option<OsString> {
    // The option comes as in `--cwd <DIR>`.
    let option = error.get(ContextKind::InvalidArg)?.to_string();
    let long_name = option.strip_prefix("--")?.split(' ').next()?;
    let value = error.get(ContextKind::InvalidValue)?.to_string();

    let command = super::command();
    let mut arguments = command.get_arguments();
    let argument = arguments.find(|argument| argument.get_long() == Some(long_name))?;
    let variable = argument.get_env()?;
    if std::env::var_os(variable)? != *value {
        return None;
    }
    Some(variable.to_owned())
}
