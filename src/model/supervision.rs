//! A launch whose launcher stays until the command and all that it started have ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The longest timeout. A longer one is more likely a mistake than a wish.
const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// How a launch is supervised. Its JSON is a stored format.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Supervision {
    timeout_ms: Option<u64>,
}

impl Supervision {
    pub fn timeout(self) -> Option<Duration> {
        self.timeout_ms.map(Duration::from_millis)
    }

    /// Of several timeouts, the shortest holds.
    pub fn limit_to(&mut self, timeout: Duration) {
        let shortest = self.timeout().unwrap_or(timeout).min(timeout);
        self.timeout_ms = Some(shortest.as_millis() as u64);
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BadTimeout {
    #[error("a timeout is a number with a unit, such as 90s, 30m or 1h30m")]
    Malformed,
    #[error("`M` would mean months; write minutes as `m`")]
    Months,
    #[error("a timeout must be between a millisecond and 365 days")]
    OutOfRange,
}

pub fn parse_timeout(text: &str) -> Result<Duration, BadTimeout> {
    let timeout = humantime::parse_duration(text).map_err(|_| BadTimeout::Malformed)?;
    if text.contains('M') {
        return Err(BadTimeout::Months);
    }
    if timeout < Duration::from_millis(1) || timeout > MAX_TIMEOUT {
        return Err(BadTimeout::OutOfRange);
    }
    Ok(timeout)
}

/// How a supervised run has ended. Its JSON is a stored format.
#[derive(Serialize)]
pub struct RunEnd {
    /// The launcher's exit status, as a shell reports it.
    pub status: u8,
    /// The signal that ended the command, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    pub timed_out: bool,
    pub duration_ms: u64,
    pub processes_ended: usize,
    /// Those that not even SIGKILL has ended, as when a file system does not answer.
    #[serde(skip_serializing_if = "is_zero")]
    pub processes_left: usize,
    pub review: ReviewOutcome,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

/// What `inbounds review` would say when a run has ended.
#[derive(Serialize)]
#[serde(tag = "result", rename_all = "lowercase")]
pub enum ReviewOutcome {
    Clean,
    Findings {
        findings: usize,
        /// A line for each. The user sees these, and the log does not.
        #[serde(skip)]
        headlines: Vec<String>,
    },
    Failed {
        reason: String,
    },
    /// The launch has no workspace, or an outer launch has the review record.
    Skipped,
}
