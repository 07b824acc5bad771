//! `inbounds policy list`.

use crate::base::text::show;
use crate::cli::output::Output;
use crate::host::Caller;
use crate::policy::catalog::{self, BUILT_IN, Group};
use crate::policy::{PolicyError, PolicyFile};

/// Rows are sorted by these fields, in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    kind: &'static str,
    name: String,
    /// The description of a built-in policy, or the path of any other.
    about: String,
}

pub fn run(caller: &Caller) -> Result<Output, PolicyError> {
    let mut rows = Vec::new();
    for policy in BUILT_IN {
        rows.push(Row {
            kind: kind_of(policy.group),
            name: policy.name.to_owned(),
            about: PolicyFile::built_in(policy)?.top.description,
        });
    }
    for policy in catalog::list(caller)? {
        if let Some(path) = policy.path {
            rows.push(Row {
                kind: kind_of(policy.group),
                name: policy.name,
                about: show(path),
            });
        }
    }
    rows.sort();

    let mut output = Output::default();
    for Row { kind, name, about } in rows {
        output.line(format!("{name:14} {kind:7} {about}"));
    }
    Ok(output)
}

fn kind_of(group: Group) -> &'static str {
    match group {
        Group::Agent => "agent",
        Group::Always => "always",
        Group::Named => "opt-in",
        Group::Orchestrator => "command",
    }
}
