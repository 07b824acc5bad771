//! The command's environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::AgentCommand;
use super::network::NetworkPlan;
use super::places::Places;
use crate::base::pattern::fits;
use crate::base::resolve::Resolved;
use crate::base::scrub::without_userinfo;
use crate::base::text::show;
use crate::grant::{Inputs, Protected};
use crate::model::report::{EnvReport, LAUNCH_VARIABLE};
use crate::policy::EnvPolicy;
use crate::state::SetupStep;

pub type Variables = BTreeMap<OsString, OsString>;

pub struct CommandEnv {
    pub variables: Variables,
    pub report: EnvReport,
}

/// The variables that the launcher sets. Each group overrides those before it.
pub fn set_by_launcher(
    inputs: &Inputs,
    command: &AgentCommand,
    places: &Places,
    start_dir: &Resolved,
    network: &NetworkPlan,
) -> Variables {
    let mut set = Variables::new();
    set.insert("TMPDIR".into(), places.temp_dir.clone().into());
    for name in ["TMP", "TEMP"] {
        if inputs.caller.env.get(name).is_some() {
            set.insert(name.into(), places.temp_dir.clone().into());
        }
    }
    set.extend(inputs.policy.env.set.clone());
    set.extend(command.env.clone());
    set.insert("PWD".into(), start_dir.path.clone().into());
    if let Some(proxy) = &network.proxy {
        set.extend(proxy.variables());
    }
    set
}

impl CommandEnv {
    /// The caller's variables that the policy lets through, and then those in `set`.
    pub fn build(inputs: &Inputs, set: Variables, protected: &[&Protected]) -> Self {
        let filter = Filter::new(&inputs.policy.env);
        let mut variables = Variables::new();
        let mut report = EnvReport::default();
        for (name, value) in inputs.caller.env.iter() {
            if set.contains_key(name) {
                continue;
            }
            if let Some(value) = filter.apply(name, value) {
                variables.insert(name.clone(), value);
            } else {
                report.dropped.push(show(name));
            }
        }
        report.dropped.sort();
        report.set = set.keys().map(show).collect();
        variables.extend(set);

        if protected
            .iter()
            .any(|path| path.hidden && path.target.is_file())
        {
            // A mask has its file's size and time, so with these git takes it for unchanged.
            let settings = [("core.checkStat", "minimal"), ("core.trustctime", "false")];
            add_git_settings(&mut variables, &settings);
        }
        Self { variables, report }
    }
}

/// `variables`, and the one that names the command's copy of the report.
pub fn naming_report(mut variables: Variables, report_file: Option<&SetupStep>) -> Variables {
    if let Some(file) = report_file {
        variables.insert(LAUNCH_VARIABLE.into(), file.path.clone().into());
    }
    variables
}

/// A policy's patterns, in capitals. Names match without regard to case.
struct Filter {
    drop: Vec<String>,
    pass: Vec<String>,
    scrub: Vec<String>,
    allowlist: bool,
}

impl Filter {
    fn new(policy: &EnvPolicy) -> Self {
        Self {
            drop: in_capitals(&policy.drop),
            pass: in_capitals(&policy.pass),
            scrub: in_capitals(&policy.scrub),
            allowlist: policy.allowlist,
        }
    }

    /// The value that the command gets for one of the caller's variables, if it gets one.
    fn apply(&self, name: &OsStr, value: &OsStr) -> Option<OsString> {
        let name = name.to_ascii_uppercase();
        let is_named_in = |patterns: &[String]| patterns.iter().any(|pattern| fits(pattern, &name));
        if is_named_in(&self.pass) {
            return Some(value.to_owned());
        }
        if is_named_in(&self.drop) {
            return None;
        }
        let scrubbed = without_login(value);
        if scrubbed.is_none() && !self.allowlist {
            return Some(value.to_owned());
        }
        if is_named_in(&self.scrub) {
            return Some(scrubbed.unwrap_or_else(|| value.to_owned()));
        }
        None
    }
}

fn in_capitals(patterns: &[String]) -> Vec<String> {
    patterns
        .iter()
        .map(|pattern| pattern.to_ascii_uppercase())
        .collect()
}

/// `value` without the credentials in its URLs, if it has any.
fn without_login(value: &OsStr) -> Option<OsString> {
    if !value.as_encoded_bytes().contains(&b'@') {
        return None;
    }
    let text = value.to_string_lossy();
    let scrubbed = without_userinfo(&text);
    (scrubbed != text).then(|| scrubbed.into())
}

/// Adds settings to those that git takes from the environment.
fn add_git_settings(variables: &mut Variables, settings: &[(&str, &str)]) {
    let given = variables.get(OsStr::new("GIT_CONFIG_COUNT"));
    let given = given.and_then(|text| text.to_str()?.parse::<u16>().ok());
    let mut count = u32::from(given.unwrap_or(0));
    for (key, value) in settings {
        variables.insert(format!("GIT_CONFIG_KEY_{count}").into(), key.into());
        variables.insert(format!("GIT_CONFIG_VALUE_{count}").into(), value.into());
        count += 1;
    }
    variables.insert("GIT_CONFIG_COUNT".into(), count.to_string().into());
}
