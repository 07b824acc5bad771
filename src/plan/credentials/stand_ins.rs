//! The placeholder logins that agents find in their stand-in homes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::login::{LoginError, set, text_at, value_at};
use super::unsupported::has_secret;
use super::{CredentialError, CredentialPlan};
use crate::base::settings::merge;
use crate::base::text::show;
use crate::policy::Described;
use crate::state::{Content, SetupStep};

/// What stands in place of a token's signature: `unsigned`, in base64.
const NO_SIGNATURE: &str = "dW5zaWduZWQ";

/// Several sections may each put a part into one file.
#[derive(Default)]
pub struct StandIns(BTreeMap<PathBuf, StandIn>);

#[derive(Default)]
struct StandIn {
    /// The real file, and what it holds.
    original: Option<(PathBuf, Value)>,
    /// It is null until a key has been found.
    contents: Value,
    /// The keys of the real file that are known to be no part of the login.
    omitted: Vec<String>,
}

impl StandIns {
    /// If there turns out to be no real login, the stand-in of an earlier launch is removed.
    pub fn expect(&mut self, described: &Described) {
        self.of(described);
    }

    pub fn note_original(&mut self, described: &Described, path: &Path, contents: &Value) {
        if let Some(stand_in) = self.of(described) {
            stand_in.original = Some((path.to_owned(), contents.clone()));
            for lists in described.table.stand_in.iter() {
                stand_in.omitted.extend_from_slice(&lists.omit);
            }
        }
    }

    /// Only what the policy lists is taken from the `real` contents.
    pub fn fill(&mut self, described: &Described, real: &Value, placeholder: &str) {
        let table = &described.table;
        let (Some(stand_in), Some(lists), Some(key)) =
            (self.of(described), &table.stand_in, &table.key)
        else {
            return;
        };
        let contents = &mut stand_in.contents;
        for key in &lists.keep {
            if let Some(value) = value_at(real, key) {
                set(contents, key, value.clone());
            }
        }
        for key in &lists.unsigned {
            if let Some((signed, _)) = text_at(real, key).and_then(|token| token.rsplit_once('.')) {
                set(contents, key, format!("{signed}.{NO_SIGNATURE}").into());
            }
        }
        set(contents, key, placeholder.into());
        if let Some(json) = &described.stand_in_json {
            merge(contents, json.clone());
        }
    }

    /// A file that has only secrets of an unknown kind is refused. Beside a known one, they are left
    /// out and named.
    pub fn add_to(self, plan: &mut CredentialPlan) -> Result<(), CredentialError> {
        for (path, stand_in) in self.0 {
            let StandIn {
                original,
                contents,
                omitted,
            } = stand_in;
            if let Some((real_path, real)) = &original {
                let names = secrets_left_out(real, &contents);
                let quoted = Vec::from_iter(names.iter().map(|name| format!("`{}`", show(name))));
                let left_out = quoted.join(", ");
                if contents.is_null() && names.iter().any(|name| !omitted.contains(name)) {
                    return Err(CredentialError::Login {
                        path: real_path.into(),
                        cause: LoginError::UnknownFormat,
                    });
                } else if !left_out.is_empty() {
                    plan.notices.push(format!(
                        "the agent goes without {left_out} in {}, which cannot be kept outside",
                        show(real_path)
                    ));
                }
            }
            let content = match contents {
                Value::Null => Content::Nothing,
                contents => Content::File(format!("{contents:#}\n").into_bytes()),
            };
            plan.steps.push(SetupStep { path, content });
        }
        Ok(())
    }

    fn of(&mut self, described: &Described) -> Option<&mut StandIn> {
        Some(self.0.entry(described.stand_in.clone()?).or_default())
    }
}

/// The top-level keys of `real` that `stand_in` lacks, and that have a secret beneath them.
fn secrets_left_out(real: &Value, stand_in: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for (name, value) in real.as_object().into_iter().flatten() {
        if stand_in.get(name).is_none() && has_secret(name, value) {
            names.push(name.clone());
        }
    }
    names
}
