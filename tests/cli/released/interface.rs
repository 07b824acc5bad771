//! The release's command line, variables, exit statuses, policy names and library still work.
//! Additions are allowed.

use clap::{Arg, ArgAction, Command};
use serde_json::Value;

use super::fixtures::{self, cases, string};
use super::policies::without_private_paths;
use super::stage::{Stage, words};
use crate::support::*;

#[path = "../../released/v1/library.rs"]
mod library;

fn recorded(part: &str) -> Value {
    fixtures::json("interface.json")[part].take()
}

/// This build's definition of a recorded command.
fn definition(recorded: &Value) -> Command {
    let mut command = library::COMMAND();
    command.build();
    for word in strings(&recorded["words"]) {
        let Some(subcommand) = command.find_subcommand(word) else {
            panic!("the subcommand {} is gone", recorded["words"]);
        };
        command = subcommand.clone();
    }
    command
}

fn find_option<'a>(command: &'a Command, long: &str) -> &'a Arg {
    for option in command.get_arguments() {
        let aliases = option.get_all_aliases().unwrap_or_default();
        if option.get_long() == Some(long) || aliases.contains(&long) {
            return option;
        }
    }
    panic!("--{long} is gone from `{}`", command.get_name());
}

fn assert_keeps_values(old: &Value, new: &Arg) {
    let possible = new.get_possible_values();
    for value in strings(&old["values"]) {
        let listed = possible.iter().any(|known| known.matches(value, false));
        assert!(listed, "{new} no longer lists {value}");
    }
}

#[test]
fn every_option_keeps_its_names_and_its_values() {
    for old_command in cases(&recorded("commands")) {
        let command = definition(old_command);
        for old in cases(&old_command["options"]) {
            let new = find_option(&command, string(&old["long"]));
            if let Some(short) = old["short"].as_str() {
                assert_eq!(new.get_short(), short.chars().next(), "{new}");
            }
            let takes_value = new.get_action().takes_values();
            assert_eq!(takes_value, old["takes_value"], "{new}");
            assert!(!new.is_required_set(), "{new} has become required");
            assert_keeps_values(old, new);
        }
    }
}

#[test]
fn every_command_keeps_its_positional_arguments() {
    let mut compared = 0;
    for old_command in cases(&recorded("commands")) {
        let command = definition(old_command);
        let name = &old_command["words"];
        let mut positionals = command.get_positionals();
        for old in old_command["arguments"].as_array().unwrap() {
            let new = positionals.next().expect("an argument is gone");
            if old["required"] == false {
                assert!(!new.is_required_set(), "{name} now requires {new}");
            }
            if old["many"] == true {
                let takes_many = matches!(new.get_action(), ArgAction::Append);
                assert!(takes_many, "{name} now takes only one {new}");
            }
            assert_keeps_values(old, new);
            compared += 1;
        }
        for added in positionals {
            assert!(!added.is_required_set(), "{name} now requires {added}");
        }
    }
    assert_eq!(compared, 10);
}

/// A recorded option as the release took it: with a list if it takes one, and twice if it repeats.
fn fullest_use(option: &Value) -> Args {
    let mut once = args![format!("--{}", string(&option["long"]))];
    if option["takes_list"] == true {
        once.push(strings(&option["values"]).join(",").into());
    } else if let Some(example) = option["example"].as_str() {
        once.push(example.into());
    }
    if option["repeats"] == true {
        return [once.clone(), once].concat();
    }
    once
}

#[test]
fn the_binary_parses_every_option_as_often_as_the_release_did() {
    let world = World::plain();
    for command in cases(&recorded("commands")) {
        for option in cases(&command["options"]) {
            // A usage error that comes before `--help` is reported instead of the help.
            let line = [
                words(&command["words"]),
                fullest_use(option),
                args!["--help"],
            ];
            world.inbounds(line.concat()).run().ok().silent();
        }
    }
}

#[test]
fn every_variable_decides_what_it_decided() {
    let Some(stage) = Stage::with_policy("agent") else {
        return;
    };
    for variable in cases(&recorded("variables")) {
        let name = string(&variable["name"]);
        let field = string(&variable["field"]);
        let plan = stage.inbounds(words(&variable["args"]));
        let unset = plan.clone().run().ok().json();
        let set = plan.env(name, string(&variable["value"])).run().ok().json();

        assert_ne!(set[field], unset[field], "{name} has no effect");
        if field == "argv" {
            let old = without_private_paths(&variable["is"]);
            assert_eq!(without_private_paths(&set[field]), old, "{name}");
        } else {
            assert_eq!(set[field], variable["is"], "{name}");
        }
    }
}

#[test]
fn every_log_level_prints_as_much_as_it_did() {
    let Some(stage) = Stage::new(User::Plain) else {
        return;
    };
    let levels = recorded("log_level_prints_steps");
    let levels = levels.as_object().unwrap();
    assert_eq!(levels.len(), 6);
    for (level, prints_steps) in levels {
        // An older kernel would otherwise get a notice about signals.
        let launch = stage.inbounds(args!["--without", "signals", "true"]);
        let out = launch.env("INBOUNDS_LOG", level).run().ok();
        assert_eq!(!out.stderr.is_empty(), *prints_steps, "{level}: {out:?}");
    }
}

#[test]
fn every_exit_status_is_the_same() {
    let Some(stage) = Stage::with_policy("agent") else {
        return;
    };
    for case in cases(&recorded("exits")) {
        let status = case["status"].as_i64().unwrap().try_into().unwrap();
        stage.inbounds(words(&case["args"])).run().exits(status);
    }
}

#[test]
fn every_built_in_policy_keeps_its_name_and_its_kind() {
    let world = World::plain();
    let list = world.inbounds(args!["policy", "list"]).run().ok().stdout;
    let mut listed = Vec::new();
    for line in list.lines() {
        listed.push(line.split_whitespace().take(2).collect::<Vec<_>>());
    }
    for policy in cases(&recorded("policies")) {
        let name = string(&policy["name"]);
        let entry = vec![name, string(&policy["kind"])];
        assert!(listed.contains(&entry), "{entry:?} is not in\n{list}");
        let show = world.inbounds(args!["policy", "show", name]);
        show.run().ok().prints("version = 1");
    }
}

#[test]
fn the_library_keeps_the_signatures_of_run_and_command() {
    // `run` changes the process that calls it, so the compiler alone checks it.
    let _: fn(Args) -> u8 = library::run;
    assert_eq!(library::COMMAND().get_name(), "inbounds");
}
