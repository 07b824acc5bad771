//! What the command gets of a settings file.

use std::collections::BTreeSet;
use std::path::Path;

use super::overrides::set_inside;
use super::variables::Variables;
use crate::base::scrub::shell::Treatment;
use crate::base::scrub::{self, git, script, shell};
use crate::base::secrets::names_file_of_secrets;
use crate::policy::schema::settings::Syntax;

pub struct Contents {
    pub text: String,
    pub syntax: Syntax,
    pub encoding: Encoding,
    /// The original holds a secret, which `text` does not.
    pub had_secret: bool,
    /// The variables of private directories that the original would point elsewhere.
    pub overridden: BTreeSet<String>,
    /// The dropped variables that the original would bring back.
    pub restored: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    /// Each character stands for one byte, so that a file in any other encoding keeps its bytes.
    Bytes,
}

impl Encoding {
    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Bytes => text.chars().map(|character| character as u8).collect(),
        }
    }
}

impl Contents {
    pub fn as_they_are(bytes: Vec<u8>, syntax: Syntax) -> Self {
        let (text, encoding) = match String::from_utf8(bytes) {
            Ok(text) => (text, Encoding::Utf8),
            Err(error) => {
                let characters = error.into_bytes().into_iter().map(char::from);
                (characters.collect(), Encoding::Bytes)
            }
        };
        Self {
            text,
            syntax,
            encoding,
            had_secret: false,
            overridden: BTreeSet::new(),
            restored: BTreeSet::new(),
        }
    }

    /// `paths` are the file as the tool names it, and as it is resolved.
    pub fn without_secrets(self, variables: Variables, paths: [&Path; 2]) -> Self {
        let text = match self.syntax {
            Syntax::Entries => scrub::scrub(&self.text),
            Syntax::Text => script::without_secrets(&self.text),
            Syntax::Git => git::without_secrets(&self.text),
            Syntax::Shell => {
                let mut names = paths.iter().filter_map(|path| path.file_name()?.to_str());
                let is_for_secrets = names.any(names_file_of_secrets);
                let treatment = |name: &str, value: &str| match variables.treatment(name, value) {
                    Treatment::Kept | Treatment::Dropped if is_for_secrets && name != "PATH" => {
                        Treatment::Suspect
                    }
                    treatment => treatment,
                };
                let script = shell::scrub(&self.text, &treatment);
                return Self {
                    text: script.text,
                    had_secret: script.had_secret,
                    overridden: script.overridden,
                    restored: set_inside(&self.text, script.restored.iter().map(String::as_str)),
                    ..self
                };
            }
        };
        Self {
            had_secret: text != self.text,
            text,
            ..self
        }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.encoding.encode(&self.text)
    }
}
