//! The last check: no real key is in anything that the launcher gives the command, or in the files
//! where users often keep a second copy.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::unsupported::{check_variables, copied_files, is_in_reach};
use super::{CredentialError, CredentialPlan};
use crate::base::files::{LARGE_SETTINGS, SMALL_FILE};
use crate::base::paths::within;
use crate::base::pattern;
use crate::base::resolve::existing;
use crate::base::secrets::has_token;
use crate::base::text::{show, split_at_equals};
use crate::grant::{Grant, Inputs};
use crate::model::Source;
use crate::plan::AgentCommand;
use crate::plan::environment::Variables;
use crate::state::Content;

/// A shorter key, such as the `EMPTY` that a local server takes, would be found by chance.
const MIN_SEARCHED_BYTES: usize = 12;

pub fn check_exposure(
    inputs: &Inputs,
    grant: &Grant,
    command: &AgentCommand,
    env: &Variables,
    plan: &CredentialPlan,
) -> Result<(), CredentialError> {
    // A nested launch can be given only what the outer command had.
    if !inputs.policy.credentials.are_outside() || inputs.caller.is_nested() {
        return Ok(());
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
    for (number, word) in inputs.invocation.command.iter().enumerate() {
        if has_token(&word.to_string_lossy()) || search.first_in(word.as_encoded_bytes()).is_some()
        {
            return Err(CredentialError::KeyInArgument(number));
        }
    }
    for (name, value) in env {
        search.check(name, value.as_encoded_bytes())?;
    }
    check_variables(env, plan)?;
    if plan.real_values.is_empty() {
        return Ok(());
    }
    search.check_given_files(grant, command)?;
    search.check_users_files(inputs, grant)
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
        }
        Ok(())
    }

    /// What cannot be read here is out of the command's reach too, or too large to be settings.
    fn check_users_files(&self, inputs: &Inputs, grant: &Grant) -> Result<(), CredentialError> {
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
            }
        }
        Ok(())
    }
}
