//! The caller's variables, and the options that they stand for.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::model::{AGENT_VARIABLES, AgentVariable, Options};

#[derive(Debug, thiserror::Error)]
pub enum OptionVariableError {
    #[error("INBOUNDS_POLICY has a blank entry; name a policy, or unset it")]
    BlankPolicy,
    #[error("INBOUNDS_LOG must be error, warn, debug or trace")]
    UnknownLogLevel,
}

#[derive(Clone, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    pub fn read() -> Self {
        std::env::vars_os().collect()
    }

    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.get_even_if_empty(name)
            .filter(|value| !value.is_empty())
    }

    pub fn get_even_if_empty(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.0.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// A variable's value, if that is an absolute path.
    pub fn path(&self, name: &str) -> Option<&Path> {
        let path = Path::new(self.get(name)?);
        path.is_absolute().then_some(path)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }

    /// Takes out what an orchestrator's launch has left for its agents, and applies it. A value that
    /// the orchestrator has chosen by itself stays.
    pub fn restore_for_agent(&mut self) -> serde_json::Result<()> {
        let Some(json) = self.0.remove(OsStr::new(AGENT_VARIABLES)) else {
            return Ok(());
        };
        for variable in serde_json::from_slice::<Vec<AgentVariable>>(json.as_bytes())? {
            let name = variable.name.0;
            let present = self.0.get(&name);
            if present.is_some_and(|value| *value != variable.for_orchestrator.0) {
                continue;
            }
            match variable.for_agents {
                Some(value) => self.0.insert(name, value.0),
                None => self.0.remove(&name),
            };
        }
        Ok(())
    }

    /// `options`, together with what INBOUNDS_POLICY and INBOUNDS_LOG add to them. clap has read
    /// the variables that stand for one option with one value.
    pub fn complete(&self, options: &Options) -> Result<Options, OptionVariableError> {
        let mut options = options.clone();
        options.policy.splice(0..0, self.policies()?);

        let has_log_option = options.quiet || options.verbose > 0;
        if !has_log_option && let Some(level) = self.get("INBOUNDS_LOG") {
            match level.to_ascii_lowercase().to_str() {
                Some("off" | "error") => options.quiet = true,
                Some("warn") => {}
                Some("info" | "debug") => options.verbose = 1,
                Some("trace") => options.verbose = 2,
                _ => return Err(OptionVariableError::UnknownLogLevel),
            }
        }
        Ok(options)
    }

    /// `options` as a probe takes them. A shim's variables name a settings directory for real runs,
    /// and a probe has no use for it.
    pub fn for_probe(&self, mut options: Options) -> Options {
        let from_variable = self.get_even_if_empty("INBOUNDS_SETTINGS_DIR");
        if options.settings_dir.as_deref().map(Path::as_os_str) == from_variable {
            options.settings_dir = None;
            options.settings_load = None;
        }
        options
    }

    fn policies(&self) -> Result<Vec<PathBuf>, OptionVariableError> {
        let Some(list) = self.get_even_if_empty("INBOUNDS_POLICY") else {
            return Ok(Vec::new());
        };
        let mut policies = Vec::new();
        for entry in list.as_bytes().split(|byte| b":,".contains(byte)) {
            let name = entry.trim_ascii();
            if name.is_empty() {
                return Err(OptionVariableError::BlankPolicy);
            }
            policies.push(OsStr::from_bytes(name).into());
        }
        Ok(policies)
    }
}

impl<N: Into<OsString>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(variables: I) -> Self {
        let mut all = BTreeMap::new();
        for (name, value) in variables {
            // If a name is there twice, the first counts, as it does for `getenv`.
            all.entry(name.into()).or_insert_with(|| value.into());
        }
        Self(all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_two_variables_with_one_name_the_first_counts() {
        let env = Environment::from_iter([("A", "first"), ("A", "second")]);
        assert_eq!(env.get("A"), Some(OsStr::new("first")));
    }
}
