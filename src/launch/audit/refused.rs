//! Reading back what a launch's proxy has refused. No system call of the command fails for that.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::fd::{AsRawFd, RawFd};

use nix::unistd::Pid;
use serde::Deserialize;

use crate::model::ProxyDecision;
use crate::plan::Plan;
use crate::state::refused_log;

/// The fields that are needed from one line of the log.
#[derive(Deserialize)]
pub struct Refusal {
    /// The launch whose proxy made the decision.
    pid: i32,
    /// Only the use of this credential was refused, and not the connection.
    pub credential: Option<String>,
    #[serde(flatten)]
    pub decision: ProxyDecision,
}

pub struct Refusals {
    pub found: Vec<Refusal>,
    /// The log is full, so there may have been more.
    pub is_partial: bool,
}

/// The workspace's log of refused hosts, which all of its launches share.
pub struct RefusedLog(File);

impl RefusedLog {
    pub fn open_at_end(plan: &Plan) -> Option<Self> {
        if !plan.notes_refused_hosts() {
            return None;
        }
        let mut file = refused_log::open(&plan.store)?;
        file.seek(SeekFrom::End(0)).ok()?;
        Some(Self(file))
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// What the proxy of `launch` has refused since the log was opened.
    pub fn refusals_of(self, launch: Pid) -> Refusals {
        let is_partial = !refused_log::has_room(&self.0);
        let mut found = Vec::new();
        for line in BufReader::new(self.0).lines().map_while(Result::ok) {
            if let Ok(refusal) = serde_json::from_str::<Refusal>(&line)
                && refusal.pid == launch.as_raw()
            {
                found.push(refusal);
            }
        }
        Refusals { found, is_partial }
    }
}
