//! The options of a launch.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum, ValueHint, value_parser};

use crate::previous::error::{Result, refuse};
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::proxy::HostPattern;

// A launch, as it was asked for. (A doc comment here would become the program's help.)
#[derive(Args, Clone, Debug, Default)]
pub struct Request {
    #[command(flatten)]
    pub options: Options,
    /// The command and its arguments. Options end here
    #[arg(trailing_var_arg = true, value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args, Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// The workspace: read-write, and where the command starts [default: the current directory]
    #[arg(short = 'C', long, env = "INBOUNDS_CWD", value_name = "DIR", value_parser = path(), value_hint = ValueHint::DirPath)]
    pub cwd: Option<PathBuf>,
    /// Where project conventions come from: read-only, and told to the agent
    #[arg(short, long, env = "INBOUNDS_SETTINGS_DIR", value_name = "DIR", value_parser = path(), value_hint = ValueHint::DirPath)]
    pub settings_dir: Option<PathBuf>,
    /// How much of the settings directory the agent loads [default: skills]
    #[arg(long, env = "INBOUNDS_SETTINGS_LOAD", value_name = "LEVEL")]
    pub settings_load: Option<Load>,
    /// Another read-write directory, told to the agent
    #[arg(long, value_name = "DIR", value_parser = path(), value_hint = ValueHint::DirPath)]
    pub add_dir: Vec<PathBuf>,
    /// Allow reading and executing, without telling the agent
    #[arg(short, long, value_name = "PATH", value_parser = path())]
    pub read: Vec<PathBuf>,
    /// Allow writing, without telling the agent
    #[arg(short, long, value_name = "PATH", value_parser = path())]
    pub write: Vec<PathBuf>,
    /// Make a path or pattern inside a grant read-only
    #[arg(long, value_name = "PATH", value_parser = path())]
    pub protect: Vec<PathBuf>,
    /// Make a path or pattern inside a grant unreadable
    #[arg(long, value_name = "PATH", value_parser = path())]
    pub hide: Vec<PathBuf>,
    /// Lift a default protection
    #[arg(long, value_name = "PATH", value_parser = path())]
    pub unprotect: Vec<PathBuf>,
    /// Allow one Unix socket outside the grant
    #[arg(long, value_name = "PATH", value_parser = path())]
    pub socket: Vec<PathBuf>,
    /// Leave the network open, or close it [default: open]
    #[arg(long, value_name = "MODE")]
    pub net: Option<Net>,
    /// Allow this host, and close the rest of the network
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<HostPattern>,
    /// Allow this port on the host's loopback, and close the rest of the network
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    pub allow_port: Vec<u16>,
    /// Pass a variable that would be dropped, or set one
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<OsString>,
    /// Keep this descriptor open for the command
    #[arg(long, value_name = "N", value_parser = value_parser!(i32).range(0..))]
    pub keep_fd: Vec<i32>,
    /// Add a named policy or a policy file [env: INBOUNDS_POLICY, separated by colons or commas]
    #[arg(short, long, value_name = "NAME|FILE", value_parser = path())]
    pub policy: Vec<PathBuf>,
    /// Treat the command as this agent, or as none
    #[arg(long, value_name = "NAME|none")]
    pub agent: Option<String>,
    /// Refuse to start unless these guarantees hold
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub require: Vec<Guarantee>,
    /// Refuse to start unless every guarantee holds
    #[arg(long)]
    pub strict: bool,
    /// Knowingly go without these guarantees
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub without: Vec<Guarantee>,
    /// Started as root: become UID[:GID], a named user, or `workspace`, the workspace's owner
    #[arg(long, value_name = "USER")]
    pub user: Option<String>,
    /// Append a JSON line for each launch, refusal and proxy decision
    #[arg(long, value_name = "FILE", value_parser = path())]
    pub audit_log: Option<PathBuf>,
    /// Behave as a kernel with this Landlock ABI would
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_abi: Option<u32>,
    /// Behave as a host without namespaces would
    #[arg(long)]
    pub no_namespaces: bool,
    /// Log each step; twice, each rule too [env: INBOUNDS_LOG=error|warn|debug|trace]
    #[arg(short, long, action = ArgAction::Count, conflicts_with = "quiet")]
    pub verbose: u8,
    /// Print errors only
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Load {
    Skills,
    Instructions,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Net {
    Open,
    None,
}

pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    OsStringValueParser::new().try_map(|text| match text.as_encoded_bytes().trim_ascii() {
        [] => Err("it is blank; name a path, or leave it out"),
        _ => Ok(PathBuf::from(text)),
    })
}

impl Options {
    /// A probe has no use for the settings directory that a shim's variables name for real runs.
    pub fn for_probe(&mut self) {
        if self.settings_dir.as_ref().map(|dir| dir.into())
            == std::env::var_os("INBOUNDS_SETTINGS_DIR")
        {
            (self.settings_dir, self.settings_load) = (None, None);
        }
    }

    /// Adds what the environment says to what the command line does, and starts logging.
    pub fn with_environment(mut self) -> Result<Self> {
        if let Some(list) = std::env::var_os("INBOUNDS_POLICY") {
            let names: Vec<_> = list
                .as_bytes()
                .split(|byte| b":,".contains(byte))
                .map(<[u8]>::trim_ascii)
                .collect();
            if names.iter().any(|name| name.is_empty()) {
                refuse!("INBOUNDS_POLICY has a blank entry; name a policy, or unset it");
            }
            self.policy.splice(
                0..0,
                names.into_iter().map(|name| OsStr::from_bytes(name).into()),
            );
        }
        if let Some(level) = crate::previous::caller::var("INBOUNDS_LOG")
            .filter(|_| self.verbose == 0 && !self.quiet)
        {
            (self.quiet, self.verbose) = match level.to_ascii_lowercase().to_str() {
                Some("off" | "error") => (true, 0),
                Some("warn") => (false, 0),
                Some("info" | "debug") => (false, 1),
                Some("trace") => (false, 2),
                _ => refuse!("INBOUNDS_LOG must be error, warn, debug or trace"),
            };
        }
        if self.verbose > 0 {
            let level = if self.verbose > 1 {
                tracing::Level::TRACE
            } else {
                tracing::Level::DEBUG
            };
            let subscriber = tracing_subscriber::fmt()
                .with_writer(std::io::stderr)
                .with_max_level(level);
            let _ = subscriber
                .log_internal_errors(false)
                .with_timer(tracing_subscriber::fmt::time::uptime())
                .try_init();
        }
        Ok(self)
    }
}
