//! The audit log: one JSON line for each launch, refusal and proxy decision.
//!
//! No argument and no variable's value is ever written, since either may be a prompt or a secret.

#![forbid(unsafe_code)]

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::previous::caller::Caller;
use crate::previous::cli::Request;
use crate::previous::error::{Context, Error, Result};
use crate::previous::plan::{Plan, Report};
use crate::previous::policy::{self, Layer, Policy, Scope};
use crate::previous::proxy::Decision;
use crate::previous::sandbox::privileges::as_caller;
use crate::previous::store::Store;
use crate::previous::text::{Os, show};

/// A launch starts a new log of refusals past this size, and stops writing to one at twice as much.
const REFUSED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Audit {
    files: Vec<File>,
    /// What the proxy refuses is logged here too, whether or not there is an audit log.
    refused: Option<File>,
    /// The fields that every line of this launch has.
    common: Value,
}

impl Audit {
    /// If a log cannot be opened, nothing starts.
    pub fn open(plan: &Plan) -> Result<Self> {
        if plan.logs.is_empty() && plan.egress.is_none() {
            return Ok(Self::default());
        }
        let open = |(path, layer): &(PathBuf, Layer)| {
            let remedy = match layer {
                Layer::System => "ask the administrator to make it writable by every user",
                _ => "name a file that you can write",
            };
            let opened = append(path, *layer).map_err(|error| format!("{error}; {remedy}"));
            opened.context(|| format!("cannot open the audit log {}", show(path)))
        };
        let Report {
            cwd,
            settings_dir,
            agent,
            program,
            ..
        } = &plan.report;
        let common = common(
            json!({ "cwd": cwd, "settings_dir": settings_dir, "agent": agent, "program": program }),
        );
        let files = plan.logs.iter().map(open).collect::<Result<_>>()?;
        Ok(Self {
            files,
            refused: plan.egress.as_ref().and_then(|_| refused_log(&plan.store)),
            common,
        })
    }

    pub fn launch(&self, report: &Report) -> Result<()> {
        let Report {
            grants,
            protected,
            guarantees,
            network,
            policies,
            ..
        } = report;
        let fields = || json!({ "grants": grants, "protected": protected, "guarantees": guarantees, "network": network, "policies": policies });
        self.write(&self.files, "launch", fields)
            .context(|| "cannot write the audit log")
    }

    pub fn proxy(&self, decision: &Decision) -> io::Result<()> {
        let has_room = |file: &&File| {
            file.metadata()
                .is_ok_and(|meta| meta.len() < 2 * REFUSED_BYTES)
        };
        let _ = self.write(
            self.refused
                .as_ref()
                .filter(|_| !decision.allowed)
                .filter(has_room),
            "proxy",
            || json!(decision),
        );
        self.write(&self.files, "proxy", || json!(decision))
    }

    /// The launch has failed already, so a log that cannot be written changes nothing.
    pub fn failure(&self, error: &Error) {
        let reason = match error {
            Error::Quoting(_) => {
                "an argument, which may be a prompt, is ambiguous or names nothing".into()
            }
            _ => error.to_string(),
        };
        let _ = self.write(
            &self.files,
            "refusal",
            || json!({ "reason": reason, "status": error.status() }),
        );
    }

    /// For a refusal that came before there was a plan: every log that can still be found.
    pub fn without_plan(request: &Request, mut logs: Vec<(PathBuf, Layer)>, error: &Error) -> Self {
        let options = &request.options;
        if let Ok(caller) = Caller::find() {
            let scope = Scope {
                caller: &caller,
                store: &Store::find(&caller, None),
                workspace: None,
            };
            for file in [policy::system_file(), policy::user_file(&caller)]
                .into_iter()
                .flatten()
                .flatten()
            {
                logs.extend(
                    Policy::of([&file], &scope)
                        .into_iter()
                        .flat_map(|policy| policy.logs),
                );
            }
            logs.extend(
                options
                    .audit_log
                    .iter()
                    .flat_map(|log| caller.absolute("", log))
                    .map(|log| (log, Layer::Flag)),
            );
        }
        logs.retain(|(log, layer)| {
            *layer == Layer::System
                || !matches!(error, Error::ExposedLog(exposed) if exposed == log)
        });
        logs.sort_by(|a, b| a.0.cmp(&b.0));
        logs.dedup_by(|a, b| a.0 == b.0);
        let cwd = options.cwd.clone().or_else(|| std::env::current_dir().ok());
        let [cwd, settings_dir] =
            [&cwd, &options.settings_dir].map(|dir| dir.as_ref().map(Os::from));
        let program = request.command.first().map(Os::from);
        let common = common(
            json!({ "cwd": cwd, "settings_dir": settings_dir, "agent": options.agent, "program": program }),
        );
        Self {
            files: logs
                .iter()
                .flat_map(|(path, layer)| append(path, *layer))
                .collect(),
            refused: None,
            common,
        }
    }

    pub fn descriptors(&self) -> impl Iterator<Item = RawFd> {
        self.files.iter().chain(&self.refused).map(File::as_raw_fd)
    }

    fn write<'f>(
        &self,
        files: impl IntoIterator<Item = &'f File>,
        event: &str,
        fields: impl FnOnce() -> Value,
    ) -> io::Result<()> {
        let mut files = files.into_iter().peekable();
        if files.peek().is_none() {
            return Ok(());
        }
        let mut line = serde_json::Map::new();
        for part in [
            json!({ "version": 1, "event": event, "time": now() }),
            self.common.clone(),
            fields(),
        ] {
            line.extend(part.as_object().cloned().unwrap_or_default());
        }
        let line = Value::from(line).to_string() + "\n";
        // One write to a file opened for appending is never mixed with another's.
        for mut file in files {
            if file.write(line.as_bytes())? < line.len() {
                return Err(io::ErrorKind::StorageFull.into());
            }
        }
        Ok(())
    }
}

/// Opens the workspace's log of the proxy's refusals, to append and to read.
pub fn refused_log(store: &Store) -> Option<File> {
    let [path, old] = store.refused_logs()?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(store.dir()?)
        .ok()?;
    if path.metadata().is_ok_and(|meta| meta.len() > REFUSED_BYTES) {
        let _ = std::fs::rename(&path, old);
    }
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
        .ok()
}

fn common(mut fields: Value) -> Value {
    let uid = nix::unistd::geteuid();
    fields["uid"] = uid.as_raw().into();
    fields["user"] = nix::unistd::User::from_uid(uid)
        .ok()
        .flatten()
        .map_or(uid.to_string(), |user| user.name)
        .into();
    fields["pid"] = std::process::id().into();
    fields
}

fn append(path: &Path, layer: Layer) -> io::Result<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
    let open = || {
        File::options()
            .append(true)
            .create(true)
            .mode(0o600)
            .custom_flags(flags)
            .open(path)
    };
    // After `--user`, only root's own choice of log is opened with root's rights.
    let file = if matches!(layer, Layer::System | Layer::Flag) {
        as_caller(open)
    } else {
        open()
    }?;
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// RFC 3339, in UTC.
fn now() -> String {
    timestamp(std::time::UNIX_EPOCH.elapsed().unwrap_or_default())
}

fn timestamp(since_1970: std::time::Duration) -> String {
    let (mut days, second) = (since_1970.as_secs() / 86_400, since_1970.as_secs() % 86_400);
    let (mut year, mut month) = (1970, 1);
    loop {
        let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let length = [
            31,
            28 + u64::from(leap),
            31,
            30,
            31,
            30,
            31,
            31,
            30,
            31,
            30,
            31,
        ][month - 1];
        if days < length {
            break;
        }
        (days, year, month) = (days - length, year + month / 12, month % 12 + 1);
    }
    let (hour, minute, millis) = (second / 3600, second / 60 % 60, since_1970.subsec_millis());
    format!(
        "{year}-{month:02}-{:02}T{hour:02}:{minute:02}:{:02}.{millis:03}Z",
        days + 1,
        second % 60
    )
}

#[test]
fn timestamps_know_leap_days() {
    assert_eq!(
        timestamp(std::time::Duration::from_millis(1_709_251_199_007)),
        "2024-02-29T23:59:59.007Z"
    );
}
