//! `inbounds trace`: runs the real launch, and afterwards lists what it was denied.

mod decode;
mod denials;
mod summary;

use std::fs::{DirBuilder, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use serde_json::Value;

use super::access::Judge;
use crate::caller::Caller;
use crate::cli::Request;
use crate::error::{Context, Result};
use crate::policy::schema::Mode;
use crate::sandbox::{privileges::as_caller, ptrace};
use crate::text::say;
use denials::Denials;

pub fn run(mut request: Request, all: bool) -> Result<u8> {
    let (judge, store) = Judge::planned(&request)?;
    if judge.report.program.is_none() {
        // There is nothing to run, and the launch says why.
        return crate::launch(&request).map(|never| match never {});
    }
    // Only the proxy knows what it refused, and it tells the audit log.
    let caller = Caller::find()?;
    let proxied = judge.report.network.mode == Mode::Allowlist && caller.outer.is_none();
    let own_log = match store.root.filter(|_| proxied && request.options.audit_log.is_none()) {
        Some(dir) => Some(scratch_log(&dir)?),
        None => None,
    };
    request.options.audit_log = request.options.audit_log.or(own_log.clone());
    let log = request.options.audit_log.as_ref().map(|log| caller.absolute("--audit-log", log)).transpose()?;
    let start = log.as_ref().and_then(|log| log.metadata().ok()).map_or(0, |meta| meta.len());

    let launch = || {
        let Err(error) = crate::launch(&request);
        say(&error.to_string());
        error.status()
    };
    let mut denials = Denials::new(&judge, all);
    let traced = ptrace::follow(launch, |call| denials.add_call(call));
    if let (Ok((pid, _)), Some(log)) = (&traced, log) {
        refusals(&log, start, *pid).for_each(|(host, reason)| denials.add_host(&host, reason));
    }
    own_log.inspect(|log| drop(std::fs::remove_file(log)));
    let (_, status) =
        traced.context(|| "cannot trace the command (is ptrace allowed here?); `inbounds why` needs no tracing")?;

    // Standard output is the command's.
    let _ = std::io::stderr().write_all(summary::of(&denials, &judge).as_bytes());
    Ok(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(125) as u8)
}

/// A place for a log among the launcher's own files, which the command cannot write.
fn scratch_log(dir: &Path) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).context(|| "cannot make a log for the proxy")?;
    Ok(dir.join(format!("trace-{}.jsonl", std::process::id())))
}

/// Each `HOST:PORT` that the proxy of launch `pid` refused, and why.
fn refusals(log: &Path, start: u64, pid: Pid) -> impl Iterator<Item = (String, String)> {
    let file = as_caller(|| File::open(log)).and_then(|mut file| file.seek(SeekFrom::Start(start)).map(|_| file));
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let events = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let refused = events.filter(move |event| event["pid"] == pid.as_raw() && event["allowed"] == false);
    refused.filter_map(|event| {
        Some((format!("{}:{}", event["host"].as_str()?, event["port"]), event["reason"].as_str()?.to_owned()))
    })
}
