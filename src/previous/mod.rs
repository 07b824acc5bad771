//! Confines an AI coding agent to its workspace, and then becomes that agent.
//!
//! ```text
//! Request --> Policy --> Grant --> Plan --> Enforced --> exec
//! cli         policy     grant     plan     sandbox
//!                        agent ----^  \--> inspect
//! ```

mod agent;
mod audit;
mod caller;
mod cli;
mod error;
mod fs;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod grant;
mod inspect;
mod plan;
mod policy;
mod proxy;
mod review;
mod sandbox;
mod shim;
mod store;
mod text;

use std::convert::Infallible;
use std::ffi::OsString;

use tracing::debug;

use agent::Invocation;
use audit::Audit;
use caller::Caller;
use cli::Request;
use error::Result;
use grant::Grant;
use plan::Plan;
use policy::{Policy, Scope};
use review::Record;
use store::Store;

/// Runs the `inbounds` command line, whose first word is the program's name.
///
/// A launch replaces this process, which must have only one thread. Otherwise the exit status is
/// returned.
pub fn run(args: impl IntoIterator<Item = OsString>) -> u8 {
    sandbox::descriptors::hold_standard();
    sandbox::use_built_in_name_services();
    let outcome = cli::parse(args.into_iter().collect()).and_then(|parsed| match parsed {
        Ok(cli::Cli {
            tool: Some(tool), ..
        }) => inspect::run(tool),
        Ok(cli::Cli { request, .. }) => launch(&request).map(|never| match never {}),
        Err(usage) => Ok(inspect::usage(&usage)),
    });
    outcome.unwrap_or_else(|error| {
        text::say(&error.to_string());
        error.status()
    })
}

/// The definition of the command line, from which manual pages and completions are made.
pub fn command() -> clap::Command {
    <cli::Cli as clap::CommandFactory>::command()
}

fn launch(request: &Request) -> Result<Infallible> {
    let mut policy = Policy::default();
    let plan = decide(request, &mut policy)
        .and_then(|plan| Ok((plan.grant.program.clone()?, Audit::open(&plan)?, plan)));
    let (program, audit, plan) =
        plan.inspect_err(|error| Audit::without_plan(request, policy.logs, error).failure(error))?;
    let start = || {
        debug!("preparing private directories");
        plan.store.set_up(plan.report.cwd.as_deref(), &plan.setup)?;
        let changed = review::at_launch(&plan)?;
        plan.report
            .notices
            .iter()
            .chain(&changed)
            .filter(|_| !plan.quiet)
            .for_each(|line| text::say(line));
        let enforced = sandbox::enforce(&plan, &audit)?;
        audit.launch(&plan.report)?;
        enforced.exec(&program)
    };
    start().inspect_err(|error| audit.failure(error))
}

/// What a launch would do. With `--user`, this process becomes that user.
fn plan_for(request: &Request) -> Result<Plan> {
    decide(request, &mut Policy::default())
}

fn decide(request: &Request, policy: &mut Policy) -> Result<Plan> {
    let options = &mut request.options.clone().with_environment()?;
    if let Some(user) = &options.user {
        let workspace =
            Caller::find()?.absolute("--cwd", options.cwd.as_deref().unwrap_or(".".as_ref()))?;
        sandbox::privileges::become_user(user, &workspace)?;
    }
    let caller = Caller::find()?;
    let probe = sandbox::host::Probe::start(options, caller.outer.is_some());
    debug!("reading the command");
    let mut invocation = Invocation::new(&request.command, options, &caller)?;
    let workspace = invocation.workspace(options.cwd.as_deref(), &caller)?;
    if workspace.is_none() {
        options.for_probe();
    }
    let cwd = workspace.as_ref().map(|dir| dir.path.as_path());
    let mut store = Store::find(&caller, cwd);
    let history = Record::of(&store, caller.outer.is_some())?;
    let load = |policy: &mut Policy, store: &Store| {
        let scope = Scope {
            caller: &caller,
            store,
            workspace: cwd,
        };
        policy.load(options, invocation.file.as_ref(), &history, &scope)
    };
    load(policy, &store)?;
    if policy.read_only {
        // Such a launch has other private directories, and any policy may have named those.
        (*policy, store) = (Policy::default(), store.for_read_only());
        load(policy, &store)?;
    }
    debug!("checking grants");
    let grant = Grant::new(
        options,
        workspace,
        &mut invocation,
        policy,
        &caller,
        &store,
        history,
    )?;
    let told = agent::tell(&invocation, &grant, options.settings_load, policy, &store)?;
    debug!("planning");
    let host = probe.finish(options, plan::network::needs_namespace(policy, &caller))?;
    Plan::new(options, grant, told, policy, &caller, store, host)
}
