//! `inbounds trace`: runs the real launch, and afterwards lists what it was denied.

mod decode;
mod denials;
mod summary;

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::process::ExitStatusExt;

use nix::unistd::Pid;
use serde_json::Value;

use super::access::Judge;
use crate::previous::audit::refused_log;
use crate::previous::caller::Caller;
use crate::previous::cli::Request;
use crate::previous::error::{Context, Result};
use crate::previous::policy::schema::Mode;
use crate::previous::sandbox::ptrace;
use crate::previous::text::say;
use denials::Denials;

pub fn run(request: Request, all: bool) -> Result<u8> {
    let (judge, store) = Judge::planned(&request)?;
    if judge.report.program.is_none() {
        // There is nothing to run, and the launch says why.
        return crate::previous::launch(&request).map(|never| match never {});
    }
    // Only the proxy knows what it refused.
    let proxied = judge.report.network.mode == Mode::Allowlist && Caller::find()?.outer.is_none();
    let log = proxied
        .then(|| refused_log(&store))
        .flatten()
        .filter(|log| (&*log).seek(SeekFrom::End(0)).is_ok());

    let launch = || {
        let Err(error) = crate::previous::launch(&request);
        say(&error.to_string());
        error.status()
    };
    let mut denials = Denials::new(&judge, all);
    let traced = ptrace::follow(launch, |call| denials.add_call(call));
    if let (Ok((pid, _)), Some(log)) = (&traced, log) {
        refusals(log, *pid).for_each(|(host, reason)| denials.add_host(&host, reason));
    }
    let (_, status) = traced.context(
        || "cannot trace the command (is ptrace allowed here?); `inbounds why` needs no tracing",
    )?;

    // Standard output is the command's.
    let _ = std::io::stderr().write_all(summary::of(&denials, &judge).as_bytes());
    Ok(status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(125) as u8)
}

/// Each `HOST:PORT` that the proxy of launch `pid` refused, and why.
fn refusals(log: File, pid: Pid) -> impl Iterator<Item = (String, String)> {
    let lines = BufReader::new(log).lines().map_while(Result::ok);
    let events = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let refused = events.filter(move |event| event["pid"] == pid.as_raw());
    refused.filter_map(|event| {
        Some((
            format!("{}:{}", event["host"].as_str()?, event["port"]),
            event["reason"].as_str()?.to_owned(),
        ))
    })
}
