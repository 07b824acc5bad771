//! The reference pages list every option, subcommand and policy key.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::page::{PACKAGE, Page};

#[test]
fn every_option_of_a_launch_has_a_row_in_the_reference() {
    let mut documented = Vec::new();
    for term in Page::read("docs/command-line.md").table_terms() {
        // A term is an option and its value, such as `--cwd DIR`.
        documented.push(term.split(' ').next().unwrap().to_owned());
    }
    let options = options_of(&inbounds::command());
    assert!(!options.is_empty());
    for option in options {
        assert!(documented.contains(&option), "{option} has no row");
    }
}

#[test]
fn every_subcommand_has_a_row_that_shows_its_options() {
    let terms = Page::read("docs/command-line.md").table_terms();
    let mut launcher = inbounds::command();
    // Building copies a global option, such as the `--dir` of `shim`, into each subcommand.
    launcher.build();
    let launch_options = options_of(&launcher);
    let subcommands = subcommands_of(&launcher);
    assert!(!subcommands.is_empty());

    for (name, subcommand) in subcommands {
        let is_its_usage = |term: &&String| **term == name || term.starts_with(&format!("{name} "));
        let Some(usage) = terms.iter().find(is_its_usage) else {
            panic!("`{name}` has no row");
        };
        let words: Vec<&str> = usage.split([' ', '[', ']', ',']).collect();
        for option in options_of(subcommand) {
            let is_shown = words.contains(&option.as_str());
            let is_implied = words.contains(&"OPTIONS") && launch_options.contains(&option);
            let is_help = option == "-h" || option == "--help";
            assert!(is_shown || is_implied || is_help, "`{name}` lacks {option}");
        }
    }
}

#[test]
fn every_policy_key_has_a_row_in_the_reference() {
    let mut documented = Vec::new();
    for term in Page::read("docs/policies.md").table_terms() {
        for level in ["skills", "instructions", "all"] {
            documented.push(term.replace("LEVEL", level));
        }
    }
    let mut keys = policy_keys();
    for known in ["version", "files.read", "agent.settings.all.merge"] {
        let is_found = keys.iter().any(|key| key == known);
        assert!(is_found, "{known} was not found in the source: {keys:?}");
    }
    keys.retain(|key| !documented.contains(key));
    assert!(keys.is_empty(), "these keys have no row: {keys:?}");
}

/// Each spelling of each option that the help shows.
fn options_of(command: &clap::Command) -> Vec<String> {
    let mut options = Vec::new();
    for argument in command.get_arguments() {
        if argument.is_hide_set() {
            continue;
        }
        if let Some(short) = argument.get_short() {
            options.push(format!("-{short}"));
        }
        if let Some(long) = argument.get_long() {
            options.push(format!("--{long}"));
        }
    }
    options
}

/// Each subcommand that has none of its own, by its full name, such as `policy check`.
fn subcommands_of(command: &clap::Command) -> BTreeMap<String, &clap::Command> {
    let mut found = BTreeMap::new();
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        if !subcommand.has_subcommands() {
            found.insert(name.to_owned(), subcommand);
        }
        for (inner_name, inner) in subcommands_of(subcommand) {
            found.insert(format!("{name} {inner_name}"), inner);
        }
    }
    found
}

/// The tables of the policy format, by the name of their struct.
type Tables = BTreeMap<String, Vec<Field>>;

struct Field {
    name: String,
    rust_type: String,
}

/// Every key of the policy format, with dots. The library does not export the format, so it is read
/// from the source: a table is a struct in src/policy that has `deny_unknown_fields`.
fn policy_keys() -> Vec<String> {
    let mut tables = Tables::new();
    read_tables(&Path::new(PACKAGE).join("src/policy"), &mut tables);
    for (name, fields) in &tables {
        if fields.iter().any(|field| field.name == "version") {
            return keys_of(name, name, &tables);
        }
    }
    panic!("no table has the key `version`");
}

fn read_tables(path: &Path, tables: &mut Tables) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            read_tables(&entry.unwrap().path(), tables);
        }
        return;
    }
    let source = fs::read_to_string(path).unwrap();
    for after_attribute in source.split("deny_unknown_fields)]").skip(1) {
        let (_, definition) = after_attribute.split_once("struct ").unwrap();
        let (name, rest) = definition.split_once(" {").unwrap();
        let (body, _) = rest.split_once("\n}").unwrap();
        let fields = body.lines().filter_map(parse_field).collect();
        tables.insert(name.to_owned(), fields);
    }
}

fn parse_field(line: &str) -> Option<Field> {
    if line.trim_start().starts_with(['/', '#']) {
        return None;
    }
    let (declaration, rust_type) = line.split_once(": ")?;
    Some(Field {
        name: declaration.split(' ').next_back()?.to_owned(),
        rust_type: rust_type.to_owned(),
    })
}

/// A field that holds a whole policy again, as `when` does, counts as one key.
fn keys_of(table: &str, top_table: &str, tables: &Tables) -> Vec<String> {
    let mut keys = Vec::new();
    for field in &tables[table] {
        let mut type_names = field.rust_type.split(['<', '>', ',', ' ', ':']);
        match type_names.find(|name| tables.contains_key(*name)) {
            Some(inner) if inner != top_table => {
                for key in keys_of(inner, top_table, tables) {
                    keys.push(format!("{}.{key}", field.name));
                }
            }
            _ => keys.push(field.name.clone()),
        }
    }
    keys
}
