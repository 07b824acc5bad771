//! A launch, from the request to the command. Read this file first.

mod announce;
mod audit;
mod checkpoint;
mod error;
mod inputs;
mod logging;
mod policy_check;
mod refusal;
mod saving;
mod supervise;

use std::convert::Infallible;

use tracing::debug;

use crate::grant::Grant;
use crate::helper::Helpers;
use crate::host::broker::find_position;
use crate::host::{Caller, KernelCheck, user};
use crate::model::Request;
use crate::plan::{AgentCommand, Brokering, Plan, network};
use crate::policy::AuditLog;
use crate::sandbox;
use crate::state::git_views::{self, Held};
use crate::state::review::{self, Reminder};
use audit::Audit;
pub use audit::RefusedLog;
pub use error::Error;
pub use inputs::read_inputs;
pub use policy_check::check_policy;
use refusal::RefusalLog;
pub use refusal::report_misuse;
pub use saving::{ChangeLog, check_saved};
use supervise::{Reviewer, Run};

/// Confines this process and replaces it with the command. It returns only if the command did not
/// start, and has then logged why. A supervisor calls `reviewer` when the run has ended.
pub fn launch(request: &Request, reviewer: Reviewer) -> Result<Infallible, Error> {
    let mut refusal_log = RefusalLog::default();
    let Err(error) = run(request, reviewer, &mut refusal_log);
    refusal_log.write(request, &error);
    Err(error)
}

/// Decides everything that a launch would do, for the subcommands that explain one. It changes
/// nothing, except that with `--user` this process becomes that user.
pub fn plan(request: &Request) -> Result<Plan, Error> {
    decide(request, &mut Vec::new())
}

/// The first half of a launch, which changes no file. `named_logs` receives the audit logs that the
/// policies name, so that a refusal from there on can be logged in them.
fn decide(request: &Request, named_logs: &mut Vec<AuditLog>) -> Result<Plan, Error> {
    let caller = Caller::read()?;
    let options = caller.env.complete(&request.options)?;
    logging::start(&options);
    // From here on, files are read with the rights of the user whom the command will run as.
    let caller = user::switch(caller, &options)?;
    let (inputs, workspace, trust) = read_inputs(&request.command, options, caller, named_logs)?;

    let network = network::namespace_need(&inputs.policy, &inputs.caller);
    let kernel = KernelCheck::start(&inputs.options, &inputs.caller, network);

    debug!("checking grants");
    let grant = Grant::check(&inputs, workspace, trust)?;
    let command = AgentCommand::build(&inputs, &grant)?;

    debug!("planning");
    let kernel = kernel.finish()?;
    let try_broker = || find_position(kernel.namespaces);
    let broker = Brokering::choose(&inputs, &grant, &kernel, try_broker);
    Ok(Plan::build(inputs, grant, command, kernel, broker)?)
}

/// A whole launch: deciding, and then acting on the plan.
fn run(
    request: &Request,
    reviewer: Reviewer,
    refusal_log: &mut RefusalLog,
) -> Result<Infallible, Error> {
    let plan = decide(request, &mut refusal_log.named)?;
    let program = plan.grant.program.clone()?;
    let program = plan.interpreter.clone().unwrap_or(program);
    // If a log cannot be opened, nothing is made and nothing starts.
    let audit = refusal_log.keep(Audit::open(&plan)?);

    debug!("preparing private directories");
    plan.store.set_up(plan.state_owner(), plan.setup_steps())?;
    plan.store.sweep_if_due();
    if let Some(orchestrator) = &plan.report.orchestrator
        && orchestrator.private.is_some()
    {
        plan.store.forget_old_servers(&orchestrator.name);
    }
    let held = settle_private_views(&plan)?;
    // The baseline is on disk before the command can change anything.
    let reminder = record_for_review(&plan)?;
    let checkpoint = checkpoint::make(&plan)?;
    announce::announce(&plan, &held, reminder.as_ref());
    // A nested launch reports itself now, since it may be about to close every socket.
    audit.report_launch(&plan.report)?;

    // The proxy starts before the namespaces, so that it stays in the host's. Its listeners are
    // opened after them, so that they lie in the command's network.
    let mut helpers = Helpers::start(&plan, audit)?;
    // If there is a supervisor, the rest of the launch runs in its child. The helpers above are not
    // its descendants, so it kills none of them, and a login that is being refreshed is still saved.
    supervise::start(
        Run {
            plan: &plan,
            audit,
            checkpoint,
            reviewer,
        },
        helpers.leash.take(),
    )?;
    let mut isolated = sandbox::isolate(&plan)?;
    // The broker starts here, so that it sees the files as the command does. If it must be the
    // command's parent, the rest of the launch runs in its child.
    let broker = helpers.connect(&mut isolated)?;
    let mut enforced = isolated.restrict()?;
    broker.take_over(&mut enforced)?;
    plan.kernel.wait_for_rehearsal();

    // The line is written last, so that it describes only what is in force.
    audit.log_launch(&plan.report, checkpoint)?;
    Ok(enforced.exec(&program)?)
}

fn settle_private_views(plan: &Plan) -> Result<Vec<Held>, Error> {
    // The views that a nested launch sees are the outer launch's.
    if plan.caller.is_nested() {
        return Ok(Vec::new());
    }
    Ok(git_views::at_launch(
        &plan.caller,
        &plan.grant.trust,
        &plan.grant.protection.watchlist.git_dirs,
        &plan.private_views,
    )?)
}

fn record_for_review(plan: &Plan) -> Result<Option<Reminder>, Error> {
    // The outer launch keeps the record, where the command cannot reach it. So does a client's server.
    if plan.caller.is_nested() || plan.client.is_some() {
        return Ok(None);
    }
    Ok(review::at_launch(
        &plan.store,
        &plan.caller,
        plan.grant.trust.record(),
        &plan.grant.protection.watchlist,
        &plan.projects,
    )?)
}
