//! A launch as the user asked for it: the options, and the command.
//!
//! The doc comment of each field is its line in `--help`, in the manual page and in completions.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{OsStringValueParser, PossibleValue, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum, ValueHint, value_parser};

use super::{AgentDirs, CredentialsMode, Guarantee, HostPattern, parse_timeout};
use crate::base::text::is_blank;

// These two structs have no doc comment, because clap would make it the program's help.
#[derive(Args, Clone, Debug, Default)]
pub struct Request {
    #[command(flatten)]
    pub options: Options,
    /// The command and its arguments. Options end here
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The workspace: read-write, and where the command starts [default: the current directory]
    #[arg(short = 'C', long, env = "INBOUNDS_CWD", value_name = "DIR")]
    #[arg(value_parser = path_parser(), value_hint = ValueHint::DirPath)]
    pub cwd: Option<PathBuf>,
    /// Where project conventions come from: read-only, and told to the agent
    #[arg(short, long, env = "INBOUNDS_SETTINGS_DIR", value_name = "DIR")]
    #[arg(value_parser = path_parser(), value_hint = ValueHint::DirPath)]
    pub settings_dir: Option<PathBuf>,
    /// How much of the settings directory the agent loads [default: skills]
    #[arg(long, env = "INBOUNDS_SETTINGS_LOAD", value_name = "LEVEL")]
    pub settings_load: Option<SettingsLoad>,
    /// Another read-write directory, told to the agent
    #[arg(long, value_name = "DIR", value_parser = path_parser(), value_hint = ValueHint::DirPath)]
    pub add_dir: Vec<PathBuf>,
    /// What the agent's own --add-dir grants [default: write]
    #[arg(long, env = "INBOUNDS_AGENT_DIRS", value_name = "ACCESS")]
    pub agent_dirs: Option<AgentDirs>,
    /// Allow reading and executing, without telling the agent
    #[arg(short, long, value_name = "PATH", value_parser = path_parser())]
    pub read: Vec<PathBuf>,
    /// Allow writing, without telling the agent
    #[arg(short, long, value_name = "PATH", value_parser = path_parser())]
    pub write: Vec<PathBuf>,
    /// Make a path or pattern inside a grant read-only
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    pub protect: Vec<PathBuf>,
    /// Make a path or pattern inside a grant unreadable
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    pub hide: Vec<PathBuf>,
    /// Lift a default protection
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    pub unprotect: Vec<PathBuf>,
    /// Allow one Unix socket outside the grant
    #[arg(long, value_name = "PATH", value_parser = path_parser())]
    pub socket: Vec<PathBuf>,
    /// Leave the network open, or close it [default: open]
    #[arg(long, value_name = "MODE")]
    pub net: Option<NetOption>,
    /// Allow this host, and close the rest of the network
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<HostPattern>,
    /// Allow this port on the host's loopback, and close the rest of the network
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    pub allow_port: Vec<u16>,
    /// Whether the command holds real keys, or only placeholders [default: inside]
    #[arg(long, value_name = "PLACE")]
    pub credentials: Option<CredentialsMode>,
    /// Pass a variable that would be dropped, or set one
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<OsString>,
    /// Keep this descriptor open for the command
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    pub keep_fd: Vec<i32>,
    /// Add a named policy or a policy file [env: INBOUNDS_POLICY, separated by colons or commas]
    #[arg(short, long, value_name = "NAME|FILE", value_parser = path_parser())]
    pub policy: Vec<PathBuf>,
    /// Treat the command as this agent, or as none
    #[arg(long, value_name = "NAME|none")]
    pub agent: Option<String>,
    /// Give the agent no note about its bounds
    #[arg(long)]
    pub no_note: bool,
    /// Refuse to start unless these guarantees hold
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub require: Vec<Guarantee>,
    /// Refuse to start unless every guarantee holds
    #[arg(long)]
    pub strict: bool,
    /// Knowingly go without these guarantees
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub without: Vec<Guarantee>,
    /// Save the writable project directories first, for `review --diff` and `review --undo`
    #[arg(long)]
    pub checkpoint: bool,
    /// Leave a name, path or pattern out of the checkpoint
    #[arg(long, value_name = "PATTERN", value_parser = path_parser())]
    pub checkpoint_skip: Vec<PathBuf>,
    /// Stay as the parent, end what the command leaves running, and print a summary
    #[arg(long)]
    pub supervise: bool,
    /// Supervise, end the command after this long (90s, 30m), and then exit with 124
    #[arg(long, value_name = "DURATION", value_parser = parse_timeout)]
    pub timeout: Option<Duration>,
    /// Started as root: become UID[:GID], a named user, or `workspace`, the workspace's owner
    #[arg(long, value_name = "USER")]
    pub user: Option<String>,
    /// Append a JSON line for each launch, refusal, proxy decision and end of a run
    #[arg(long, value_name = "FILE", value_parser = path_parser())]
    pub audit_log: Option<PathBuf>,
    /// Start no broker, so that an unsupervised command always keeps this process's id
    #[arg(long)]
    pub no_broker: bool,
    /// Behave as a kernel with this Landlock ABI would
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_abi: Option<u32>,
    /// Behave as a host without namespaces would
    #[arg(long)]
    pub no_namespaces: bool,
    /// Log each step; twice, each rule too [env: INBOUNDS_LOG=error|warn|debug|trace]
    #[arg(short, long, action = ArgAction::Count, conflicts_with = "quiet")]
    pub verbose: u8,
    /// Print errors, but no notices
    #[arg(short, long)]
    pub quiet: bool,
}

/// How much of the settings directory an agent loads. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum SettingsLoad {
    Skills,
    Instructions,
    All,
}

impl SettingsLoad {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skills => "skills",
            Self::Instructions => "instructions",
            Self::All => "all",
        }
    }
}

/// The value of `--net`. An allowlist is asked for by naming its hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum NetOption {
    Open,
    None,
}

impl ValueEnum for AgentDirs {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Read, Self::Write]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Read => "read",
            Self::Write => "write",
        }))
    }
}

impl ValueEnum for CredentialsMode {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Inside, Self::Outside]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Inside => "inside",
            Self::Outside => "outside",
        }))
    }
}

impl ValueEnum for Guarantee {
    fn value_variants<'a>() -> &'a [Self] {
        &Self::ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("it is blank; name a path, or leave it out")]
struct BlankPath;

/// Accepts any path that is not blank. A blank one usually comes from an unset shell variable.
pub fn path_parser() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(|text| {
        if is_blank(&text) {
            return Err(BlankPath);
        }
        Ok(PathBuf::from(text))
    })
}
