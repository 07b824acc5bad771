//! `inbounds why`: whether one access is allowed, and if not, what would allow it.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::access::{Judge, Remedy, refused_anyway};
use crate::previous::caller::Caller;
use crate::previous::cli::{Op, Options, Question, Request};
use crate::previous::error::{Context, Error, Result, refuse};
use crate::previous::fs;
use crate::previous::proxy::HostPattern;
use crate::previous::sandbox::privileges;
use crate::previous::text::show;

pub fn run(
    Question {
        op,
        options,
        target,
        mut command,
    }: Question,
) -> Result<(String, u8)> {
    let caller = Caller::find()?;
    // Inside a launch, a question with options of its own is about a launch nested in it.
    let running = caller
        .outer
        .clone()
        .filter(|_| command.is_empty() && !has_options(&options));
    let judge = match running {
        Some(report) => Judge::running(report, &caller)?,
        None => {
            if command.is_empty() {
                command.push(
                    std::env::current_exe()
                        .context(|| "cannot find this program")?
                        .into(),
                );
            }
            Judge::planned(&Request { options, command })?.0
        }
    };

    let mut notes = Vec::new();
    let (what, verdict) = match host(op, &target)? {
        Some(host) => (format!("connect {host}"), judge.host(&host)),
        None => {
            let path = Caller::find()?.absolute("the path", &target)?;
            let found = fs::resolve(&path).context(|| format!("cannot resolve {}", show(&path)))?;
            let is_socket = found
                .path
                .metadata()
                .is_ok_and(|meta| meta.file_type().is_socket());
            let op = op.unwrap_or(if is_socket { Op::Connect } else { Op::Read });
            let verdict = judge.path(op, &found);
            notes.extend(
                found
                    .links
                    .first()
                    .map(|link| format!("it is reached through the link {}", show(link))),
            );
            if verdict.remedy.is_some() && judge.is_credential(&found.path) {
                notes.push(
                    "this looks like a credential, which the command could send anywhere".into(),
                );
            }
            if verdict.remedy.is_none() && refused_anyway(op, &found.path) {
                notes.push("the file's own permissions refuse it, with or without inbounds".into());
            } else if verdict.remedy.is_none()
                && privileges::drop_all().is_ok()
                && refused_anyway(op, &found.path)
            {
                notes.push(
                    "the file's own permissions refuse it, as the command has no capabilities; see --user".into(),
                );
            }
            (format!("{op} {}", show(&found.path)), verdict)
        }
    };

    let answer = if verdict.remedy.is_none() {
        "allowed"
    } else {
        "denied"
    };
    let mut lines = vec![
        format!("{answer}: {what}"),
        format!("  rule: {}", verdict.rule),
    ];
    lines.extend(verdict.remedy.as_ref().map(|remedy| match remedy {
        Remedy::Flag(flag) => format!("  to allow it, launch with: {flag}"),
        Remedy::Advice(advice) => format!("  no flag allows it: {advice}"),
    }));
    lines.extend(notes.iter().map(|note| format!("  note: {note}")));
    Ok((
        lines.iter().map(|line| show(line) + "\n").collect(),
        verdict.remedy.is_some().into(),
    ))
}

/// The options that variables can set are left out: inside, those describe the running launch.
fn has_options(options: &Options) -> bool {
    Options {
        cwd: None,
        settings_dir: None,
        settings_load: None,
        ..options.clone()
    } != Options::default()
}

/// A URL is a host, as is git's `user@host:path`. So is a word with no slash that names no file, if
/// it comes with `--op connect`, or with no `--op` but a dot or a colon.
fn host(op: Option<Op>, target: &Path) -> Result<Option<HostPattern>> {
    let Some(text) = target
        .to_str()
        .filter(|_| matches!(op, None | Some(Op::Connect)))
    else {
        return Ok(None);
    };
    let is_file = target.symlink_metadata().is_ok();
    let account = text
        .split_once(':')
        .map(|(account, _)| account)
        .filter(|word| word.contains('@') && !word.contains('/'));
    let url = account
        .filter(|_| !is_file)
        .map_or(text.to_owned(), |account| format!("ssh://{account}"));
    if let Some(host) = HostPattern::from_url(&url) {
        return Ok(Some(host));
    }
    match op {
        _ if is_file => Ok(None),
        _ if text.contains("://") => {
            refuse!("cannot tell which host and port that URL means; write HOST:PORT")
        }
        _ if text.contains('/') => Ok(None),
        Some(_) => text.parse().map(Some).map_err(Error::Refused),
        None => Ok(text
            .parse()
            .ok()
            .filter(|_| text.contains(['.', ':']) || text == "localhost")),
    }
}
