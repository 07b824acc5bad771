//! The command line.

#![forbid(unsafe_code)]

mod options;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::{Args, FromArgMatches, Parser, Subcommand};

use crate::previous::error::{Error, Result};
pub use options::{Load, Net, Options, Request};

#[derive(Parser)]
#[command(
    name = "inbounds",
    version,
    about,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true
)]
#[command(
    arg_required_else_help = true,
    subcommand_value_name = "SUBCOMMAND",
    subcommand_help_heading = "Subcommands"
)]
#[command(
    override_usage = "inbounds [OPTIONS] [--] COMMAND [ARG]...\n       inbounds SUBCOMMAND ..."
)]
#[command(
    after_help = "Exit status: the command's own; 125 for a refusal, 126 if it cannot be run, 127 if it is not found."
)]
pub struct Cli {
    #[command(subcommand)]
    pub tool: Option<Tool>,
    #[command(flatten)]
    pub request: Request,
}

#[derive(Subcommand)]
pub enum Tool {
    /// Show what a launch would do, and change nothing
    Plan {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        request: Request,
    },
    /// Say whether a path, socket or host is allowed, by which rule, and what would allow it
    Why(Question),
    /// Run a launch, and list what it was denied
    Trace {
        /// Also list what programs try out of habit and do without
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        request: Request,
    },
    /// Show which guarantees this host can enforce, and how to get the others
    Doctor {
        /// Behave as a kernel with this Landlock ABI would
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        max_abi: Option<u32>,
        /// Behave as a host without namespaces would
        #[arg(long)]
        no_namespaces: bool,
    },
    /// Try to break each guarantee of a launch with these options
    Verify {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// How `verify` starts its own processes
        #[arg(long, hide = true)]
        part: Option<String>,
        #[command(flatten)]
        options: Options,
    },
    /// Show what has changed among the files that would run outside later
    Review {
        /// The workspace [default: the current directory]
        #[arg(short = 'C', long, env = "INBOUNDS_CWD", value_name = "DIR", value_parser = options::path())]
        cwd: Option<PathBuf>,
        /// Take the files as they are now for the baseline
        #[arg(long)]
        accept: bool,
    },
    /// List, show or check policies
    #[command(subcommand)]
    Policy(PolicyAction),
    /// Stand in for agents on PATH
    Shim {
        #[command(subcommand)]
        action: ShimAction,
        /// Where the shims are [default: $XDG_DATA_HOME/inbounds/shims]
        #[arg(long, global = true, value_parser = options::path())]
        dir: Option<PathBuf>,
    },
    /// List or clear the private caches and agent state of workspaces
    #[command(subcommand)]
    State(StateAction),
    /// Print a completion script
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct Question {
    /// The kind of access [default: read for a file, otherwise connect]
    #[arg(long)]
    pub op: Option<Op>,
    #[command(flatten)]
    pub options: Options,
    /// A path, a socket, HOST[:PORT] or a URL
    #[arg(value_name = "PATH|HOST", value_parser = options::path())]
    pub target: PathBuf,
    /// The command to ask about, with its arguments
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Op {
    Read,
    Write,
    Exec,
    Connect,
}

impl std::fmt::Display for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Subcommand)]
pub enum PolicyAction {
    /// List the policies and agents that have a name
    List,
    /// Print a policy
    Show {
        /// A policy's name, or a file
        #[arg(value_name = "NAME|FILE", value_parser = options::path())]
        policy: PathBuf,
    },
    /// Check policies [default: all of the system's and the user's, and the project's]
    Check {
        /// Policies' names, or files
        #[arg(value_name = "NAME|FILE", value_parser = options::path())]
        policies: Vec<PathBuf>,
    },
}

#[derive(Subcommand)]
pub enum ShimAction {
    /// Make shims
    Install {
        /// The agents [default: those on PATH]
        agents: Vec<String>,
    },
    /// List the shims, and the agent that each one starts
    List,
    /// Remove shims
    Remove {
        /// The agents [default: all]
        agents: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum StateAction {
    /// List each workspace with the size of what is kept for it
    List,
    /// Remove a workspace's caches, temporary files, private agent state and log of refused hosts. Its review record stays
    Clear {
        /// The workspace [default: the current directory]
        #[arg(short = 'C', long, value_name = "DIR", value_parser = options::path())]
        cwd: Option<PathBuf>,
        /// Every workspace
        #[arg(long, conflicts_with = "cwd")]
        all: bool,
    },
}

/// Under an agent's name, every argument is the agent's, and options come from the environment.
pub fn parse(mut args: Vec<OsString>) -> Result<Result<Cli, clap::Error>> {
    let name = args
        .first()
        .and_then(|first| Path::new(first).file_name())
        .unwrap_or_default()
        .to_owned();
    if crate::previous::shim::is_agent(&name)? {
        args.splice(..1, ["inbounds".into(), "--".into(), name]);
    }
    let is_tool = |word: &OsString| word.to_str().is_some_and(Tool::has_subcommand);
    // A plain launch is spared the building of every subcommand's definition.
    if args.get(1).is_some_and(|word| !is_tool(word)) {
        let matches =
            Request::augment_args(clap::Command::new("inbounds")).try_get_matches_from(&args);
        if let Ok(request) =
            matches.and_then(|mut matches| Request::from_arg_matches_mut(&mut matches))
        {
            // Options may come before a subcommand too. Only after `--` is its name a program's.
            let at = args.len() - request.command.len();
            if args[at - 1] == "--" || !args.get(at).is_some_and(is_tool) {
                return Ok(Ok(Cli {
                    tool: None,
                    request,
                }));
            }
            args[1..=at].rotate_right(1);
        }
    }
    Ok(Cli::try_parse_from(args))
}

/// A mistyped subcommand looks like a command that is not installed.
pub fn or_mistyped(name: &OsStr, error: Error) -> Error {
    let command = crate::previous::command();
    let mut known = command
        .get_subcommands()
        .map(clap::Command::get_name)
        .chain(["--help", "--version"]);
    let close =
        |own: &&str| strsim::osa_distance(own.trim_start_matches('-'), &name.to_string_lossy()) < 2;
    match (error, known.find(close)) {
        (Error::NotFound(message), Some(own)) => {
            Error::NotFound(format!("{message} (or try `inbounds {own}`)"))
        }
        (error, _) => error,
    }
}
