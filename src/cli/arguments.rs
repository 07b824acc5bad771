//! The definition of the command line. The options of a launch are in `model/request.rs`.
//!
//! The doc comment of each field and variant is its line in `--help`, in the manual pages and in
//! completions. The types have none, because clap would put it in place of a subcommand's own.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Parser, value_parser};
use clap_complete::Shell;

use super::explain::Action;
use crate::model::{HostPattern, Options, Request, path_parser};

pub const PROGRAM: &str = "inbounds";

const USAGE: &str = "inbounds [OPTIONS] [--] COMMAND [ARG]...\n       inbounds SUBCOMMAND ...";

const EXIT_STATUSES: &str = "Exit status: the command's own; 124 after a timeout, 125 for a \
                             refusal, 126 if it cannot be run, 127 if it is not found.";

#[derive(Parser)]
#[command(name = PROGRAM, version, about, override_usage = USAGE, after_help = EXIT_STATUSES)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true, subcommand_value_name = "SUBCOMMAND")]
#[command(subcommand_help_heading = "Subcommands")]
pub struct CommandLine {
    #[command(subcommand)]
    pub subcommand: Option<Subcommand>,
    #[command(flatten)]
    pub request: Request,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Show what a launch would do, and change nothing
    Plan(PlanArgs),
    /// Say whether a path, socket or host is allowed, by which rule, and what would allow it
    Why(WhyArgs),
    /// Run a launch, and list what it was denied
    Trace(TraceArgs),
    /// Show which guarantees this host can enforce, and how to get the others
    Doctor(DoctorArgs),
    /// Try to break each guarantee of a launch with these options
    Verify(VerifyArgs),
    /// Show what has changed among the files that would run outside later, or undo a run
    Review(ReviewArgs),
    /// List, show or check policies, or save a grant
    #[command(subcommand)]
    Policy(PolicyAction),
    /// Stand in for agents on PATH
    Shim(ShimArgs),
    /// List, clear or prune the caches, checkpoints, temporary files and agent state of workspaces
    #[command(subcommand)]
    State(StateAction),
    /// Print a completion script
    Completions {
        /// The shell to write it for
        shell: Shell,
    },
}

#[derive(Args)]
pub struct PlanArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub request: Request,
}

#[derive(Args)]
pub struct WhyArgs {
    /// The kind of access [default: read for a file, otherwise connect]
    #[arg(long)]
    pub op: Option<Action>,
    #[command(flatten)]
    pub options: Options,
    /// A path, a socket, HOST[:PORT] or a URL
    #[arg(value_name = "PATH|HOST", value_parser = path_parser())]
    pub target: PathBuf,
    /// The command to ask about, with its arguments
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct TraceArgs {
    /// Also list what programs try out of habit and do without
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub request: Request,
}

#[derive(Args)]
pub struct DoctorArgs {
    /// Behave as a kernel with this Landlock ABI would
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_abi: Option<u32>,
    /// Behave as a host without namespaces would
    #[arg(long)]
    pub no_namespaces: bool,
    /// Behave as a host on which no broker can run would
    #[arg(long)]
    pub no_broker: bool,
}

#[derive(Args)]
pub struct VerifyArgs {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// How `verify` starts its own processes
    #[arg(long, hide = true)]
    pub part: Option<String>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Args)]
#[command(group = ArgGroup::new("of_checkpoint").conflicts_with_all(["accept", "apply"]))]
pub struct ReviewArgs {
    /// The workspace [default: the current directory]
    #[arg(short = 'C', long, env = "INBOUNDS_CWD", value_name = "DIR")]
    #[arg(value_parser = path_parser())]
    pub cwd: Option<PathBuf>,
    /// Take the files as they are now for the baseline
    #[arg(long)]
    pub accept: bool,
    /// Carry out git settings and hooks that were made inside [default: all that are held]
    #[arg(long, value_name = "KEY|HOOK", num_args = 0.., conflicts_with = "accept")]
    pub apply: Option<Vec<OsString>>,
    /// Show everything that was added, changed and removed since the checkpoint
    #[arg(long, group = "of_checkpoint")]
    pub diff: bool,
    /// Save the present state, and then restore the checkpoint
    #[arg(long, group = "of_checkpoint")]
    pub undo: bool,
    /// What --undo restores [default: everything]
    #[arg(value_name = "PATH", requires = "undo", conflicts_with = "diff")]
    #[arg(value_parser = path_parser())]
    pub paths: Vec<PathBuf>,
    /// The checkpoint, as `state list` numbers them [default: the newest that a launch has made]
    #[arg(long, value_name = "NUMBER", requires = "of_checkpoint")]
    pub from: Option<u64>,
    /// Print JSON
    #[arg(long, conflicts_with = "apply")]
    pub json: bool,
}

#[derive(clap::Subcommand)]
pub enum PolicyAction {
    /// List the policies and agents that have a name
    List,
    /// Print a policy
    Show {
        /// A policy's name, or a file
        #[arg(value_name = "NAME|FILE", value_parser = path_parser())]
        policy: PathBuf,
    },
    /// Check policies [default: all of the system's and the user's, and the project's]
    Check {
        /// Policies' names, or files
        #[arg(value_name = "NAME|FILE", value_parser = path_parser())]
        policies: Vec<PathBuf>,
    },
    /// Save a grant for this workspace in your policy, or remove one
    Allow(AllowArgs),
}

#[derive(Args)]
#[command(group = ArgGroup::new("grant").required(true))]
pub struct AllowArgs {
    /// A file or directory to make readable
    #[arg(group = "grant", value_parser = path_parser())]
    pub path: Option<PathBuf>,
    /// Make the path writable too
    #[arg(long, conflicts_with = "host")]
    pub write: bool,
    /// A host to add wherever there is an allowlist, also in running launches
    #[arg(long, group = "grant", value_name = "HOST[:PORT]")]
    pub host: Option<HostPattern>,
    /// The workspace [default: the current directory]
    #[arg(short = 'C', long, value_name = "DIR", value_parser = path_parser())]
    pub cwd: Option<PathBuf>,
    /// Every workspace
    #[arg(long, conflicts_with = "cwd")]
    pub everywhere: bool,
    /// Remove the saved grant
    #[arg(long)]
    pub remove: bool,
}

#[derive(Args)]
pub struct ShimArgs {
    #[command(subcommand)]
    pub action: ShimAction,
    /// Where the shims are [default: $XDG_DATA_HOME/inbounds/shims]
    #[arg(long, global = true, value_parser = path_parser())]
    pub dir: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum ShimAction {
    /// Make shims
    Install {
        /// The agents or other commands [default: the agents on PATH]
        agents: Vec<String>,
    },
    /// List the shims, what each one starts, and whether PATH leads past it
    List,
    /// Remove shims
    Remove {
        /// The agents or other commands [default: all]
        agents: Vec<String>,
    },
}

#[derive(clap::Subcommand)]
pub enum StateAction {
    /// List each workspace with the size of what is kept for it, and its checkpoints
    List,
    /// Remove a workspace's caches, checkpoints, temporary files, private agent state and log of
    /// refused hosts. Its review record stays
    Clear {
        /// The workspace [default: the current directory]
        #[arg(short = 'C', long, value_name = "DIR", value_parser = path_parser())]
        cwd: Option<PathBuf>,
        /// Every workspace
        #[arg(long, conflicts_with = "cwd")]
        all: bool,
    },
    /// Remove the caches of workspaces that are gone
    Prune,
    /// Print the directories that hold what a workspace's commands left in /tmp, newest first
    Tmp {
        /// The workspace [default: the current directory]
        #[arg(short = 'C', long, value_name = "DIR", value_parser = path_parser())]
        cwd: Option<PathBuf>,
    },
}
