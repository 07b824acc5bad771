//! Who asked for a grant or a protection, which decides how far it is trusted.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::previous::text::show;

/// Most are built in, and cost nothing to copy.
pub type Name = Cow<'static, str>;

/// Who wrote a policy, which decides what it may say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    BuiltIn,
    System,
    User,
    Project,
    /// A file named by `--policy`.
    Named,
    Flag,
}

/// The `source` in a plan, in the order in which `plan` lists them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub enum Source {
    Cwd,
    /// The launcher's, as `--read`, or the agent's own, as `codex -C`.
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

impl From<String> for Source {
    fn from(text: String) -> Self {
        // An agent may itself be called `agent`, and have an `agent --add-dir`.
        match text
            .split_once(' ')
            .filter(|(_, rest)| !rest.starts_with('-'))
        {
            Some(("agent", name)) => Self::Agent(name.to_owned().into()),
            Some(("policy", path)) if path.starts_with('/') => Self::File(path.to_owned().into()),
            Some(("policy", name)) => Self::BuiltIn(name.to_owned().into()),
            _ => [
                Self::Cwd,
                Self::Git,
                Self::Install,
                Self::Tools,
                Self::Launcher,
            ]
            .into_iter()
            .find(|known| known.to_string() == text)
            .unwrap_or(Self::Option(text.into())),
        }
    }
}

/// Where a wish came from. It is shown, in a refusal, as the option that was typed or as `FILE:LINE`.
#[derive(Clone, Debug)]
pub struct Origin {
    pub layer: Layer,
    pub source: Source,
    pub place: Option<String>,
}

impl Origin {
    pub fn new(layer: Layer, source: Source) -> Self {
        Self {
            layer,
            source,
            place: None,
        }
    }

    pub fn flag(option: impl Into<Name>) -> Self {
        Self::new(Layer::Flag, Source::Option(option.into()))
    }

    /// An option with its value as it was typed.
    pub fn given(option: impl Into<Name>, value: &Path) -> Self {
        let origin = Self::flag(option);
        Self {
            place: Some(format!("{origin} {}", show(value))),
            ..origin
        }
    }

    pub fn is_agent(&self) -> bool {
        matches!(self.source, Source::Agent(_))
    }

    /// Whether it comes with the launcher or the agent, and not from the user's own choice.
    pub fn is_default(&self) -> bool {
        self.layer == Layer::BuiltIn || self.is_agent()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.place {
            Some(place) => f.write_str(place),
            None => self.source.fmt(f),
        }
    }
}

#[test]
fn a_nested_launch_reads_back_each_source_as_it_was() {
    use Source::*;
    let options = [
        "--read",
        "--policy repo",
        "codex -C",
        "agent --add-dir",
        "policy -C",
    ];
    let named = [
        Agent("agent".into()),
        File("/a b.toml".into()),
        BuiltIn("base".into()),
    ];
    for source in options
        .map(|name| Option(name.into()))
        .into_iter()
        .chain(named)
        .chain([Cwd, Git, Install, Tools, Launcher])
    {
        assert_eq!(Source::from(source.to_string()), source);
    }
}
