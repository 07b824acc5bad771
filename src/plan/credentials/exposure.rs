//! The last check: no real key is in anything that the launcher gives the command, or in the files
//! where users often keep a second copy.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::arguments::{holds_key, is_settings_with_key};
use super::unsupported::{check_variables, copied_files, is_in_reach};
use super::{CredentialError, CredentialPlan};
use crate::base::files::{LARGE_SETTINGS, SMALL_FILE};
use crate::base::paths::within;
use crate::base::pattern;
use crate::base::resolve::existing;
use crate::base::secrets::holds_secret;
use crate::base::text::{show, split_at_equals};
use crate::grant::{Grant, Inputs};
use crate::model::Source;
use crate::plan::AgentCommand;
use crate::plan::environment::Variables;
use crate::state::Content;

/// A shorter key, such as the `EMPTY` that a local server takes, would be found by chance.
pub const MIN_SEARCHED_BYTES: usize = 12;

/// Returns notices about other keys in the workspace.
pub fn check_exposure(
    inputs: &Inputs,
    grant: &Grant,
    command: &AgentCommand,
    env: &Variables,
    plan: &CredentialPlan,
) -> Result<Vec<String>, CredentialError> {
    // A nested launch can be given only what the outer command had.
    if !inputs.policy.credentials.are_outside() || inputs.caller.is_nested() {
        return Ok(Vec::new());
    }
    let search = Search(&plan.real_values);
    // The helpers keep the launcher's command line.
    for setting in &inputs.options.env {
        if let (name, Some(value)) = split_at_equals(setting)
            && search.first_in(value.as_encoded_bytes()).is_some()
        {
            return Err(CredentialError::KeyInOption(name.into()));
        }
    }
    let mut before = Cow::default();
    for (number, word) in inputs.invocation.command.iter().enumerate() {
        let word = word.to_string_lossy();
        if holds_key(&before, &word) || search.first_in(word.as_bytes()).is_some() {
            return Err(CredentialError::KeyInArgument(number));
        }
        before = word;
    }
    for (name, value) in env {
        search.check(name, value.as_encoded_bytes())?;
    }
    check_variables(inputs, env, plan)?;
    search.check_given_files(grant, command)?;
    search.check_users_files(inputs, grant)
}

/// The first variable of a described credential to which `text` gives a key.
fn variable_set_in<'i>(text: &str, inputs: &'i Inputs) -> Option<&'i str> {
    let described = &inputs.policy.credentials.described;
    let variables = described.iter().flat_map(|each| &each.table.variables);
    let mut names = variables.map(|name| name.value.as_str());
    names.find(|name| {
        text.lines()
            .any(|line| line.contains(name) && holds_secret(line))
    })
}

/// The names of the credentials, each with its real value.
struct Search<'p>(&'p [(String, String)]);

impl Search<'_> {
    fn first_in(&self, bytes: &[u8]) -> Option<&String> {
        let mut long_enough = self
            .0
            .iter()
            .filter(|(_, real)| real.len() >= MIN_SEARCHED_BYTES);
        let found = long_enough.find(|(_, real)| memmem::find(bytes, real.as_bytes()).is_some());
        found.map(|(name, _)| name)
    }

    fn check(&self, place: impl AsRef<OsStr>, bytes: &[u8]) -> Result<(), CredentialError> {
        match self.first_in(bytes) {
            Some(name) => Err(CredentialError::Exposed {
                name: name.clone(),
                place: show(place),
            }),
            None => Ok(()),
        }
    }

    fn check_given_files(
        &self,
        grant: &Grant,
        command: &AgentCommand,
    ) -> Result<(), CredentialError> {
        for substitute in &grant.substitutes {
            self.check(&substitute.path, &substitute.contents)?;
        }
        for step in grant.placements.iter().chain(&command.in_stand_in) {
            if let Content::File(bytes) = &step.content {
                self.check(&step.path, bytes)?;
            }
        }
        for (name, bytes) in command.given.iter().flat_map(|given| &given.files) {
            self.check(name, bytes)?;
            if is_settings_with_key(bytes) {
                return Err(CredentialError::KeyInSettings);
            }
        }
        Ok(())
    }

    /// What cannot be read here is out of the command's reach too, or too large to be settings.
    fn check_users_files(
        &self,
        inputs: &Inputs,
        grant: &Grant,
    ) -> Result<Vec<String>, CredentialError> {
        let copied: BTreeSet<&PathBuf> = copied_files(grant).collect();
        let mut paths: BTreeSet<PathBuf> = copied.iter().copied().cloned().collect();
        for rule in grant.rules.iter().filter(|rule| rule.target().is_file()) {
            let is_program = matches!(rule.granted().source, Source::Install | Source::Tools);
            if !is_program && !within(rule.path(), Path::new("/etc")) {
                paths.insert(rule.path().to_owned());
            }
        }
        let workspace = grant
            .workspace_dir()
            .map_or(Path::new("/"), |dir| &dir.path);
        for searched in &inputs.policy.credentials.searched {
            paths.extend(pattern::fitting_last_name(&workspace.join(searched)));
        }

        let mut notices = Vec::new();
        for path in paths {
            let limit = if copied.contains(&path) {
                LARGE_SETTINGS
            } else {
                SMALL_FILE
            };
            if let Some(file) = existing(&path).filter(|file| file.is_file())
                && is_in_reach(&path, &file, grant)
                && let Ok(bytes) = file.read(limit)
            {
                self.check(&path, &bytes)?;
                // A command can write these, so a refusal would let it stop every later launch.
                if within(&path, workspace)
                    && let Some(name) = variable_set_in(&String::from_utf8_lossy(&bytes), inputs)
                {
                    notices.push(format!(
                        "the {name} in {} is not kept outside, since the command can read that file",
                        show(&path)
                    ));
                }
            }
        }
        Ok(notices)
    }
}
