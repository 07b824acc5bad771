//! Denials, grouped by what would allow them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::denials::Denials;
use crate::previous::fs::within;
use crate::previous::inspect::access::{Flag, Judge, Remedy};
use crate::previous::text::show;

/// This many grants in one directory become a grant of the directory.
const CROWD: usize = 3;
/// How many denials of a group are listed.
const EXAMPLES: usize = 5;

pub fn of(denials: &Denials, judge: &Judge) -> String {
    let flags = denials
        .found
        .iter()
        .filter_map(|denial| match &denial.remedy {
            Some(Remedy::Flag(flag)) => Some(flag.clone()),
            _ => None,
        });
    let flags = merge(flags.collect(), judge);
    let mut groups: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for denial in &denials.found {
        let heading = match &denial.remedy {
            Some(Remedy::Flag(own)) => (
                0,
                format!(
                    "for want of {}",
                    flags.iter().find(|flag| covers(flag, own)).unwrap_or(own)
                ),
            ),
            Some(Remedy::Advice(advice)) => (1, advice.clone()),
            None => (2, "credentials, for which nothing is suggested".into()),
        };
        groups.entry(heading).or_default().push(&denial.what);
    }

    let count = denials.found.len();
    let mut lines = vec![if count == 0 {
        "inbounds: no denials".into()
    } else {
        format!("inbounds: {count} denied")
    }];
    if denials.habits > 0 {
        lines[0] += &format!(
            ", besides {} that programs do without (--all lists them)",
            denials.habits
        );
    }
    lines.extend(
        denials
            .is_full()
            .then(|| "inbounds: there were too many to keep, so the list is not complete".into()),
    );
    for ((_, heading), members) in groups {
        lines.push(format!("  {heading}:"));
        lines.extend(
            members
                .iter()
                .take(EXAMPLES)
                .map(|what| format!("    {what}")),
        );
        lines.extend(
            (members.len() > EXAMPLES)
                .then(|| format!("    and {} more", members.len() - EXAMPLES)),
        );
    }
    if !flags.is_empty() {
        lines.extend(
            ["", "The command chose these, so check each one. As flags:"].map(String::from),
        );
        lines.push(format!(
            "  {}",
            flags
                .iter()
                .map(Flag::to_string)
                .collect::<Vec<_>>()
                .join(" ")
        ));
        lines.extend(["As a policy:", "  version = 1"].map(String::from));
        lines.extend(policy(&flags));
    }
    lines.iter().map(|line| show(line) + "\n").collect()
}

fn covers(wide: &Flag, narrow: &Flag) -> bool {
    let includes = matches!(
        (wide.0, narrow.0),
        ("--write", "--write" | "--read") | ("--read", "--read")
    );
    wide == narrow || (includes && within(narrow.1.as_ref(), wide.1.as_ref()))
}

fn merge(mut flags: BTreeSet<Flag>, judge: &Judge) -> Vec<Flag> {
    let mut parents: BTreeMap<Flag, usize> = BTreeMap::new();
    for Flag(name, path) in flags
        .iter()
        .filter(|flag| matches!(flag.0, "--read" | "--write"))
    {
        if let Some(parent) = Path::new(path).parent() {
            *parents.entry(Flag(name, parent.into())).or_default() += 1;
        }
    }
    parents.retain(|parent, count| *count >= CROWD && judge.is_ordinary(parent.1.as_ref()));
    flags.extend(parents.into_keys());
    let is_covered = |own: &Flag| {
        let above = Path::new(&own.1)
            .ancestors()
            .flat_map(|dir| ["--read", "--write"].map(|name| Flag(name, dir.into())));
        above
            .into_iter()
            .any(|wide| wide != *own && covers(&wide, own) && flags.contains(&wide))
    };
    flags
        .iter()
        .filter(|flag| !is_covered(flag))
        .cloned()
        .collect()
}

fn policy(flags: &[Flag]) -> Vec<String> {
    let mut keys: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut lines = Vec::new();
    for flag @ Flag(name, value) in flags {
        let key = match *name {
            "--socket" => "files.sockets".into(),
            "--allow-host" => "network.allow_hosts".into(),
            "--allow-port" => "network.allow_ports".into(),
            "--without" => "guarantees.without".into(),
            _ => name.replace("--", "files."),
        };
        match value.to_str() {
            Some(port) if *name == "--allow-port" => {
                keys.entry(key).or_default().push(port.to_owned())
            }
            Some(text) => keys.entry(key).or_default().push(toml_string(text)),
            None => lines.push(format!(
                "  # not UTF-8, so only a flag can carry it: {flag}"
            )),
        }
    }
    lines.extend(
        keys.iter()
            .map(|(key, values)| format!("  {key} = [{}]", values.join(", "))),
    );
    lines
}

/// A string that a policy reads back as exactly `text`.
fn toml_string(text: &str) -> String {
    let escape = |c: char| match c.to_string() {
        plain if show(&plain) == plain && !"\"\\".contains(c) => plain,
        _ => format!("\\U{:08X}", u32::from(c)),
    };
    format!(
        "\"{}\"",
        text.replace("${", "$${")
            .chars()
            .map(escape)
            .collect::<String>()
    )
}
