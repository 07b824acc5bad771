//! `inbounds why`: whether one access is allowed, and if not, what would allow it.

mod running;
mod target;

use std::io;
use std::path::Path;

use super::Error;
use super::arguments::WhyArgs;
use super::explain::{Action, Explainer, Explanation, Remedy};
use super::output::Output;
use crate::base::os_text::OsText;
use crate::base::resolve::{FileKind, Resolved, follow_links, resolve};
use crate::base::text::show;
use crate::host::Caller;
use crate::launch;
use crate::model::{Guarantee, HostPatternError, Options, Request};
use crate::sys::capabilities;
use running::SystemBounds;

#[derive(Debug, thiserror::Error)]
pub enum WhyError {
    #[error("cannot find this program: {0}")]
    NoLauncher(io::Error),
    #[error("cannot resolve {path}: {cause}")]
    Unresolvable { path: OsText, cause: io::Error },
    #[error("cannot tell which host and port that URL means; write HOST:PORT")]
    UnknownUrl,
    #[error(transparent)]
    NotAHost(HostPatternError),
}

pub fn run(args: &WhyArgs) -> Result<Output, Error> {
    let caller = Caller::read()?;
    if let Some(running) = &caller.outer
        && !describes_a_launch(args)
    {
        let system = SystemBounds::read(&caller)?;
        let explainer = Explainer::new(running, &caller, &system.blocked, &system.limits);
        return answer(args, &explainer, &caller);
    }
    let plan = launch::plan(&request(args)?)?;
    answer(args, &Explainer::of_plan(&plan), &plan.caller)
}

/// Inside a launch, a question with a command or options of its own is about a nested launch.
fn describes_a_launch(args: &WhyArgs) -> bool {
    // The options that variables can set do not count, since those describe the running launch.
    let own_options = Options {
        cwd: None,
        settings_dir: None,
        settings_load: None,
        ..args.options.clone()
    };
    !args.command.is_empty() || own_options != Options::default()
}

/// The launch that is asked about. Without a command, this program stands in for one.
fn request(args: &WhyArgs) -> Result<Request, WhyError> {
    let mut command = args.command.clone();
    if command.is_empty() {
        let launcher = std::env::current_exe().map_err(WhyError::NoLauncher)?;
        command.push(launcher.into());
    }
    Ok(Request {
        options: args.options.clone(),
        command,
    })
}

fn answer(args: &WhyArgs, explainer: &Explainer, caller: &Caller) -> Result<Output, Error> {
    if let Some(host) = target::as_host(&args.target, args.op)? {
        let explanation = explainer.explain_host(&host);
        let mechanism = explainer.mechanism(Guarantee::Network);
        let access = format!("connect {host}");
        return Ok(describe(&access, &explanation, mechanism, explainer));
    }
    let path = caller.absolute("the path", &args.target)?;
    Ok(answer_for_path(&path, args.op, explainer)?)
}

fn answer_for_path(
    path: &Path,
    action: Option<Action>,
    explainer: &Explainer,
) -> Result<Output, WhyError> {
    let target = resolve_for_question(path, explainer).map_err(|cause| WhyError::Unresolvable {
        path: path.into(),
        cause,
    })?;
    let action = match action {
        Some(action) => action,
        None if target.kind() == Some(FileKind::Socket) => Action::Connect,
        None => Action::Read,
    };
    let explanation = explainer.explain_path(action, &target);

    let mechanism = explainer.mechanism(explainer.guarantee_for(action, &target));
    let access = format!("{action} {}", show(&target.path));
    let mut output = describe(&access, &explanation, mechanism, explainer);
    if let Some(link) = target.links.first() {
        let link = show(link);
        output.line(format!("  note: it is reached through the link {link}"));
    }
    if action == Action::Write
        && matches!(explanation, Explanation::Allowed { .. })
        && let Some(note) = explainer.note_on_copy(&target.path)
    {
        output.line(format!("  note: {note}"));
    }
    let note = match explanation {
        Explanation::Allowed { .. } => note_on_mode(action, &target.path),
        Explanation::Denied { .. } => note_on_credential(explainer, &target.path),
    };
    if let Some(note) = note {
        output.line(format!("  note: {note}"));
    }
    Ok(output)
}

/// Inside a launch nothing can be looked up in a hidden directory, which is an answer too.
fn resolve_for_question(path: &Path, explainer: &Explainer) -> io::Result<Resolved> {
    resolve(path).or_else(|cause| match follow_links(path) {
        Ok(target) if explainer.cannot_be_seen(&target.path) => Ok(target),
        _ => Err(cause),
    })
}

fn describe(
    access: &str,
    explanation: &Explanation,
    mechanism: Option<String>,
    explainer: &Explainer,
) -> Output {
    let mut output = Output::default();
    match explanation {
        Explanation::Allowed { rule } => {
            output.line(format!("allowed: {access}"));
            output.line(format!("  rule: {}", show(rule)));
        }
        Explanation::Denied { rule, remedy } => {
            output.answer_no();
            output.line(format!("denied: {access}"));
            output.line(format!("  rule: {}", show(rule)));
            output.line(match remedy {
                Remedy::Add(suggestion) => format!("  to allow it, launch with: {suggestion}"),
                Remedy::Advice(advice) => format!("  no flag allows it: {}", show(advice)),
            });
            if let Remedy::Add(suggestion) = remedy
                && let Some(command) = explainer.command_to_save(suggestion)
            {
                output.line(format!(
                    "  to save that, run outside the sandbox: {command}"
                ));
            }
            if let Some(mechanism) = mechanism {
                output.line(format!("  note: {}", show(&mechanism)));
            }
        }
    }
    output
}

/// To ask as the command would, this gives up the capabilities of this process.
fn note_on_mode(action: Action, path: &Path) -> Option<&'static str> {
    if action.is_refused_by_mode(path) {
        return Some("the file's own permissions refuse it, with or without inbounds");
    }
    if capabilities::drop_all().is_ok() && action.is_refused_by_mode(path) {
        return Some(
            "the file's own permissions refuse it, as the command has no capabilities; see --user",
        );
    }
    None
}

fn note_on_credential(explainer: &Explainer, path: &Path) -> Option<&'static str> {
    if explainer.is_credential(path) {
        return Some("this looks like a credential, which the command could send anywhere");
    }
    None
}
