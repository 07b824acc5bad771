//! Reading which connections the proxy refused. No system call of the command fails for those.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use nix::unistd::Pid;
use serde::Deserialize;

use crate::model::ProxyDecision;
use crate::plan::Plan;
use crate::state::refused_log;

/// The fields that `trace` needs from one line of the log.
#[derive(Deserialize)]
struct Entry {
    /// The launch whose proxy made the decision.
    pid: i32,
    #[serde(flatten)]
    decision: ProxyDecision,
}

/// The workspace's log of refused hosts, which all of its launches share.
pub struct ProxyLog(File);

impl ProxyLog {
    /// There is none for a launch that has no allowlist of its own.
    pub fn open_at_end(plan: &Plan) -> Option<Self> {
        if !plan.has_own_allowlist() {
            return None;
        }
        let mut file = refused_log::open(&plan.store)?;
        file.seek(SeekFrom::End(0)).ok()?;
        Some(Self(file))
    }

    /// What the proxy of `launch` has refused since the log was opened.
    pub fn refusals_of(self, launch: Pid) -> Vec<ProxyDecision> {
        let mut refusals = Vec::new();
        for line in BufReader::new(self.0).lines().map_while(Result::ok) {
            if let Ok(entry) = serde_json::from_str::<Entry>(&line)
                && entry.pid == launch.as_raw()
            {
                refusals.push(entry.decision);
            }
        }
        refusals
    }
}
