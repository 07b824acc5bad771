//! The list of denials, grouped by what would allow them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::as_policy;
use super::denials::{Denial, Denials};
use super::merge::{covers, merge};
use crate::cli::explain::{Explainer, Remedy, Suggestion};
use crate::cli::output::show_lines;

/// How many denials of a group are listed.
const EXAMPLES: usize = 5;

/// The groups are listed in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Heading<'a> {
    /// A suggestion, as it is shown.
    ForWantOf(String),
    Advice(&'a str),
    Credentials,
}

impl fmt::Display for Heading<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ForWantOf(suggestion) => write!(f, "for want of {suggestion}"),
            Self::Advice(advice) => f.write_str(advice),
            Self::Credentials => f.write_str("credentials, for which nothing is suggested"),
        }
    }
}

pub fn render(denials: &Denials, explainer: &Explainer) -> String {
    let mut suggestions = BTreeSet::new();
    for denial in &denials.listed {
        if let Some(Remedy::Add(suggestion)) = &denial.remedy {
            suggestions.insert(suggestion.clone());
        }
    }
    let suggestions = merge(suggestions, explainer);

    let mut lines = totals(denials);
    lines.extend(groups(denials, &suggestions));
    for &guarantee in &denials.guarantees {
        let mechanism = explainer.mechanism(guarantee);
        lines.extend(mechanism.map(|mechanism| format!("  note: {mechanism}")));
    }
    if !suggestions.is_empty() {
        lines.extend(ready_to_paste(&suggestions, explainer));
    }
    show_lines(lines)
}

fn totals(denials: &Denials) -> Vec<String> {
    let mut total = match denials.listed.len() {
        0 => "inbounds: no denials".to_owned(),
        count => format!("inbounds: {count} denied"),
    };
    let habits = denials.habits_left_out;
    if habits > 0 {
        total += &format!(", besides {habits} that programs do without (--all lists them)");
    }
    let mut lines = vec![total];
    if denials.is_full() {
        lines.push("inbounds: there were too many to keep, so the list is not complete".to_owned());
    }
    lines
}

fn groups(denials: &Denials, merged: &[Suggestion]) -> Vec<String> {
    let mut groups: BTreeMap<Heading, Vec<&str>> = BTreeMap::new();
    for denial in &denials.listed {
        let group = groups.entry(heading(denial, merged)).or_default();
        group.push(&denial.what);
    }
    let mut lines = Vec::new();
    for (heading, members) in groups {
        lines.push(format!("  {heading}:"));
        for what in members.iter().take(EXAMPLES) {
            lines.push(format!("    {what}"));
        }
        if members.len() > EXAMPLES {
            lines.push(format!("    and {} more", members.len() - EXAMPLES));
        }
    }
    lines
}

fn heading<'a>(denial: &'a Denial, merged: &[Suggestion]) -> Heading<'a> {
    match &denial.remedy {
        Some(Remedy::Add(own)) => {
            let covering = merged.iter().find(|wide| covers(wide, own));
            Heading::ForWantOf(covering.unwrap_or(own).to_string())
        }
        Some(Remedy::Advice(advice)) => Heading::Advice(advice),
        None => Heading::Credentials,
    }
}

fn ready_to_paste(suggestions: &[Suggestion], explainer: &Explainer) -> Vec<String> {
    let options: Vec<String> = suggestions.iter().map(Suggestion::to_string).collect();
    let mut lines = vec![
        String::new(),
        "The command chose these, so check each one. As flags:".to_owned(),
    ];
    lines.push(format!("  {}", options.join(" ")));

    let commands = suggestions
        .iter()
        .filter_map(|each| explainer.command_to_save(each));
    add_group(
        &mut lines,
        "To save them, run outside the sandbox:",
        commands.collect(),
    );
    let heading = "To keep what no command saves, append to your policy:";
    add_group(&mut lines, heading, as_policy::lines(suggestions));
    lines
}

fn add_group(lines: &mut Vec<String>, heading: &str, members: Vec<String>) {
    if !members.is_empty() {
        lines.push(heading.to_owned());
        lines.extend(members.iter().map(|member| format!("  {member}")));
    }
}
