//! Telling a launch from a subcommand.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Args, FromArgMatches, Parser, Subcommand as _};

use super::arguments::{CommandLine, PROGRAM, Subcommand};
use super::{Error, shim};
use crate::model::report::{LAUNCH_VARIABLE, PARENT_VARIABLE};
use crate::model::{AGENT_VARIABLES, Options, Request};

const VARIABLE_PREFIX: &[u8] = b"INBOUNDS_";
const SET_BY_LAUNCHES: [&str; 3] = [LAUNCH_VARIABLE, PARENT_VARIABLE, AGENT_VARIABLES];

pub enum Parsed {
    Launch(Request),
    /// A subcommand, and the words that it was given, wherever on the line they stood.
    Subcommand(Subcommand, Vec<OsString>),
    /// Help, the version, or a mistake in the arguments.
    Usage(clap::Error),
}

pub fn parse(mut args: Vec<OsString>) -> Result<Parsed, Error> {
    // In a shim every argument is the command's, and options come from the environment.
    if let Some(command) = shim::command_behind(args.first())? {
        args.splice(..1, [PROGRAM.into(), "--".into(), command]);
    }
    if !has_own_variables()
        && let Some(request) = parse_bare_launch(&args)
    {
        return Ok(Parsed::Launch(request));
    }
    Ok(parse_own_arguments(args))
}

/// Whether any variable is set that could stand for an option.
fn has_own_variables() -> bool {
    let is_from_outer_launch = |name: &OsStr| SET_BY_LAUNCHES.iter().any(|each| name == *each);
    env::vars_os().any(|(name, _)| {
        name.as_bytes().starts_with(VARIABLE_PREFIX) && !is_from_outer_launch(&name)
    })
}

/// Most launches have no options, and so need no parser. Building clap's takes 4% of a launch.
fn parse_bare_launch(args: &[OsString]) -> Option<Request> {
    let command = match args {
        [_, dashes, command @ ..] if dashes == "--" && !command.is_empty() => command,
        [_, first, ..] if !first.as_bytes().starts_with(b"-") && !is_subcommand(first) => {
            &args[1..]
        }
        _ => return None,
    };
    Some(Request {
        options: Options::default(),
        command: command.to_vec(),
    })
}

fn parse_own_arguments(mut args: Vec<OsString>) -> Parsed {
    if let Some(request) = parse_as_launch(&args) {
        let command_start = args.len() - request.command.len();
        if !is_subcommand_at(&args, command_start) {
            return Parsed::Launch(request);
        }
        args = with_subcommand_first(&args, command_start);
    }
    match CommandLine::try_parse_from(&args) {
        Ok(line) => match line.subcommand {
            Some(subcommand) => Parsed::Subcommand(subcommand, args.split_off(2)),
            None => Parsed::Launch(line.request),
        },
        Err(message) => Parsed::Usage(message),
    }
}

/// Options came before the subcommand at `start`, and clap takes them only after its last word.
fn with_subcommand_first(args: &[OsString], start: usize) -> Vec<OsString> {
    let whole = super::command();
    let mut subcommand = &whole;
    let mut end = start;
    while let Some(inner) = args
        .get(end)
        .and_then(|word| subcommand.find_subcommand(word))
    {
        subcommand = inner;
        end += 1;
    }
    let options = without_idle_options(&args[1..start], subcommand);
    [&args[..1], &args[start..end], &options, &args[end..]].concat()
}

/// An alias may give every subcommand `--quiet` and the options that describe the host. One that
/// does not have such an option would do the same with it, so it is taken out.
fn without_idle_options(options: &[OsString], subcommand: &clap::Command) -> Vec<OsString> {
    let lacks = |long| {
        let mut known = subcommand.get_arguments();
        known.all(|option| option.get_long() != Some(long))
    };
    let mut kept = Vec::new();
    let mut words = options.iter();
    while let Some(word) = words.next() {
        match word.as_bytes() {
            b"--max-abi" if lacks("max-abi") => drop(words.next()),
            joined if joined.starts_with(b"--max-abi=") && lacks("max-abi") => {}
            b"--no-namespaces" if lacks("no-namespaces") => {}
            b"--no-broker" if lacks("no-broker") => {}
            b"-q" | b"--quiet" if lacks("quiet") => {}
            _ => kept.push(word.clone()),
        }
    }
    kept
}

/// Parses with the options of a launch alone, which spares a launch the building of every
/// subcommand's definition. A mistake is left for the full definition to describe.
fn parse_as_launch(args: &[OsString]) -> Option<Request> {
    if is_subcommand(args.get(1)?) {
        return None;
    }
    let definition = Request::augment_args(clap::Command::new(PROGRAM));
    let mut matches = definition.try_get_matches_from(args).ok()?;
    Request::from_arg_matches_mut(&mut matches).ok()
}

/// After `--`, the name of a subcommand is the name of a program.
fn is_subcommand_at(args: &[OsString], index: usize) -> bool {
    match args.get(index) {
        Some(word) => is_subcommand(word) && args[index - 1] != "--",
        None => false,
    }
}

fn is_subcommand(word: &OsStr) -> bool {
    word.to_str().is_some_and(Subcommand::has_subcommand)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_line(line: &str) -> Parsed {
        parse_own_arguments(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn a_launch_without_options_is_read_as_clap_would_read_it() {
        let words = ["ls", "plan", "--", "-", "--strict", "-h", ""];
        let mut bare = 0;
        for first in words {
            for second in words {
                for third in words {
                    let args = [PROGRAM, first, second, third].map(OsString::from);
                    let Some(request) = parse_bare_launch(&args) else {
                        continue;
                    };
                    let Parsed::Launch(parsed) = parse_own_arguments(args.to_vec()) else {
                        panic!("{args:?} is not a launch");
                    };
                    assert_eq!(request.options, parsed.options, "{args:?}");
                    assert_eq!(request.command, parsed.command, "{args:?}");
                    bare += 1;
                }
            }
        }
        assert!(bare > 0);
    }

    #[test]
    fn every_variable_of_an_option_has_the_prefix_that_is_looked_for() {
        let definition = Request::augment_args(clap::Command::new(PROGRAM));
        let names = Vec::from_iter(definition.get_arguments().filter_map(clap::Arg::get_env));
        assert!(!names.is_empty());
        for name in names {
            assert!(name.as_bytes().starts_with(VARIABLE_PREFIX), "{name:?}");
        }
    }

    #[test]
    fn options_may_come_before_a_subcommand() {
        let Parsed::Subcommand(Subcommand::Plan(args), _) = parse_line("inbounds --strict plan ls")
        else {
            panic!("it is not `plan`");
        };
        assert!(args.request.options.strict);
        assert_eq!(args.request.command, ["ls"]);
    }

    #[test]
    fn after_two_dashes_or_a_command_the_name_of_a_subcommand_is_just_a_word() {
        for (line, command) in [
            ("inbounds -- plan x", ["plan", "x"]),
            ("inbounds ls plan", ["ls", "plan"]),
        ] {
            let Parsed::Launch(request) = parse_line(line) else {
                panic!("`{line}` is not a launch");
            };
            assert_eq!(request.command, command);
        }
    }
}
