//! Adding a section's `[env]` table to a policy.

use std::ffi::{OsStr, OsString};

use super::layering::Layering;
use super::reader::Reader;
use super::schema::{self, Text};
use super::{Ceiling, PolicyError, PolicyFile, Problem, VariablePattern};
use crate::base::scrub::without_secret_words;
use crate::model::Layer;

impl Layering<'_> {
    pub fn add_variables(&mut self, reader: Reader, env: &schema::Env) -> Result<(), PolicyError> {
        for (name, value) in &env.set {
            let Some((name, value)) = self.read_variable(reader, name, value)? else {
                continue;
            };
            if reader.file.agent().is_some() {
                self.policy.env.set_for_agents.insert(name.clone());
            }
            self.policy.env.set.insert(name, value);
        }
        Ok(())
    }

    /// `None` if the value is skipped.
    pub fn read_variable(
        &self,
        reader: Reader,
        name: &Text,
        value: &Text,
    ) -> Result<Option<(OsString, OsString)>, PolicyError> {
        self.check_variable_name(reader, name)?;
        let value = reader.variable_value(value, self.known_ceiling)?;
        Ok(value.map(|value| (name.value.as_str().into(), value)))
    }

    pub fn check_variable_name(&self, reader: Reader, name: &Text) -> Result<(), PolicyError> {
        if name.value.is_empty() || name.value.contains(['=', '\0']) {
            return Err(reader.error(name, Problem::BadVariableName));
        }
        if self.may_not_set(reader.file.layer, OsStr::new(&name.value)) {
            let problem = Problem::ForbiddenVariable(name.value.as_str().into());
            return Err(reader.error(name, problem));
        }
        Ok(())
    }

    pub fn add_variable_filters(&mut self, file: &PolicyFile, env: &schema::Env) {
        let policy = &mut self.policy.env;
        policy.drop.extend_from_slice(&env.drop);
        if file.layer != Layer::BuiltIn {
            policy.withheld.extend_from_slice(&env.drop);
        }
        for (name, value) in &env.drop_if {
            policy.drop_if.push(VariablePattern {
                name: name.clone(),
                value: value.clone(),
            });
        }
        policy.pass.extend_from_slice(&env.pass);
        if file.agent().is_some() {
            policy.passed_for_agents.extend_from_slice(&env.pass);
        }
        policy.scrub.extend_from_slice(&env.scrub);
        policy.allowlist |= env.allowlist;
    }
}

impl Reader<'_> {
    /// A value of `env.set`. It takes nothing from a variable that `ceiling` forbids.
    fn variable_value(
        &self,
        text: &Text,
        ceiling: Option<&Ceiling>,
    ) -> Result<Option<OsString>, PolicyError> {
        let is_forbidden =
            |name: &OsStr| ceiling.is_some_and(|ceiling| ceiling.forbids_variable(name));
        let look_up = |name: &str| {
            if let Some(dir) = self.directory(name) {
                return dir.map(OsString::from);
            }
            let value = self.scope.caller.env.get(name)?;
            if is_forbidden(OsStr::new(name)) {
                return None;
            }
            // A built-in policy that adds to a variable must not carry a secret past the filter.
            match value.to_str() {
                Some(words) if self.file.layer == Layer::BuiltIn && !words.starts_with('/') => {
                    Some(without_secret_words(words).into())
                }
                _ => Some(value.to_owned()),
            }
        };
        match self.expanded(text, &look_up) {
            Err(PolicyError::InFile {
                problem: Problem::UnsetVariable(name),
                ..
            }) if is_forbidden(&name.0) => Err(self.error(text, Problem::ForbiddenVariable(name))),
            expanded => expanded,
        }
    }
}
