//! Who asked for a grant or a protection, which decides how far the request is trusted.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::text::show;

/// The name of a policy or an option. Most are built in, and cost nothing to copy.
pub type Name = Cow<'static, str>;

/// The name of a project's own policy file.
pub const PROJECT_POLICY: &str = ".inbounds.toml";

/// Who wrote a policy, which decides what the policy may say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    BuiltIn,
    System,
    User,
    /// A project's `.inbounds.toml`, which a command may have written.
    Project,
    /// A file that `--policy` names.
    Named,
    /// The command line, the agent's own arguments included.
    Flag,
}

impl Layer {
    /// Whether this is the system's or the user's own configuration, which no command can write.
    pub fn is_configuration(self) -> bool {
        matches!(self, Self::System | Self::User)
    }

    /// Whether this layer may grant a device, or make an exception to a blocked directory.
    pub fn may_unblock(self) -> bool {
        self == Self::BuiltIn || self.is_configuration()
    }
}

/// The `source` of a grant in a plan. The variants are in the order in which `plan` lists them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Source {
    /// The workspace.
    Cwd,
    /// An option of the launcher, such as `--read`, or of the agent, such as `codex -C`.
    Option(Name),
    Git,
    /// The command's own installation.
    Install,
    /// The tools on PATH.
    Tools,
    /// An agent's policy, whoever wrote it.
    Agent(Name),
    Launcher,
    /// Any other policy on disk, by its path.
    File(Name),
    BuiltIn(Name),
}

impl Source {
    /// Whether this comes with the launcher or the agent, and not from the user's own choice.
    pub fn is_default(&self) -> bool {
        matches!(self, Self::BuiltIn(_) | Self::Agent(_) | Self::Launcher)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cwd => f.write_str("cwd"),
            Self::Option(option) => f.write_str(option),
            Self::Git => f.write_str("git"),
            Self::Install => f.write_str("install"),
            Self::Tools => f.write_str("PATH"),
            Self::Agent(name) => write!(f, "agent {name}"),
            Self::Launcher => f.write_str("launcher"),
            Self::File(name) | Self::BuiltIn(name) => write!(f, "policy {name}"),
        }
    }
}

impl From<Source> for String {
    fn from(source: Source) -> Self {
        source.to_string()
    }
}

/// Reads a source from a plan's JSON, whose format has one string for it.
impl From<String> for Source {
    fn from(text: String) -> Self {
        match text.split_once(' ') {
            // An agent may itself be called `agent`, and have the option `agent --add-dir`.
            Some((_, rest)) if rest.starts_with('-') => Self::Option(text.into()),
            Some(("agent", name)) => Self::Agent(name.to_owned().into()),
            Some(("policy", path)) if path.starts_with('/') => Self::File(path.to_owned().into()),
            Some(("policy", name)) => Self::BuiltIn(name.to_owned().into()),
            _ => match text.as_str() {
                "cwd" => Self::Cwd,
                "git" => Self::Git,
                "install" => Self::Install,
                "PATH" => Self::Tools,
                "launcher" => Self::Launcher,
                _ => Self::Option(text.into()),
            },
        }
    }
}

/// Where a request came from. A refusal shows it as the option that was typed, or as `FILE:LINE`.
#[derive(Clone, Debug)]
pub struct Origin {
    pub layer: Layer,
    pub source: Source,
    /// How a message names the request, where that is more exact than its source.
    pub label: Option<String>,
}

impl Origin {
    pub fn new(layer: Layer, source: Source) -> Self {
        Self {
            layer,
            source,
            label: None,
        }
    }

    pub fn option(option: impl Into<Name>) -> Self {
        Self::new(Layer::Flag, Source::Option(option.into()))
    }

    /// An option together with its value as it was typed.
    pub fn option_with_value(option: impl Into<Name>, value: &Path) -> Self {
        let origin = Self::option(option);
        Self {
            label: Some(format!("{origin} {}", show(value))),
            ..origin
        }
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.source, Source::Agent(_))
    }

    /// Whether this comes with the launcher or the agent, and not from the user's own choice.
    pub fn is_default(&self) -> bool {
        self.layer == Layer::BuiltIn || self.source.is_default()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.label {
            Some(label) => f.write_str(label),
            None => self.source.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_launch_reads_back_each_source_as_it_was() {
        for source in [
            Source::Option("--read".into()),
            Source::Option("--policy repo".into()),
            Source::Option("codex -C".into()),
            Source::Option("agent --add-dir".into()),
            Source::Option("policy -C".into()),
            Source::Agent("agent".into()),
            Source::File("/a b.toml".into()),
            Source::BuiltIn("base".into()),
            Source::Cwd,
            Source::Git,
            Source::Install,
            Source::Tools,
            Source::Launcher,
        ] {
            assert_eq!(Source::from(source.to_string()), source);
        }
    }
}
