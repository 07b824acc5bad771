//! Scratch worlds, and ways to run the launcher or a bare control in them.

/// Arguments from any mix of strings and paths.
macro_rules! args {
    ($($word:expr),* $(,)?) => {
        $crate::support::Args::from([$(std::ffi::OsString::from(&$word)),*])
    };
}

mod host;
mod pty;
mod run;
pub mod sources;
mod world;
mod worlds;

use std::io::Write;
use std::time::{Duration, Instant};

pub use host::{Host, User, is_real_root, kernel_abi, mounts_work};
pub use pty::Pty;
pub use run::{Cmd, Out, Running};
pub use world::World;
pub use worlds::{Need, Worlds};

pub type Args = Vec<std::ffi::OsString>;

/// The word between two of the probe's calls.
pub fn then() -> std::ffi::OsString {
    ",".into()
}

/// Says, past the test runner's capture, that a case cannot run here. In CI that is a failure.
#[track_caller]
pub fn cannot_run(why: &str) {
    let place = std::panic::Location::caller();
    assert!(std::env::var_os("CI").is_none(), "cannot run in CI: {why}");
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "NOT RUN in {test} ({place}): {why}");
}

/// Waits for something that another process does.
#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(
            start.elapsed() < run::TIMEOUT,
            "timed out waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// The strings in a JSON array.
#[track_caller]
pub fn strings(array: &serde_json::Value) -> Vec<&str> {
    let Some(items) = array.as_array() else {
        panic!("not an array: {array}");
    };
    let mut strings = Vec::new();
    for item in items {
        strings.push(item.as_str().expect("a string"));
    }
    strings
}

/// The kinds of access that a plan grants on exactly this path.
pub fn access(plan: &serde_json::Value, path: impl AsRef<std::path::Path>) -> Vec<&str> {
    let mut kinds = Vec::new();
    for grant in plan["grants"].as_array().expect("a plan") {
        if grant["path"].as_str() == path.as_ref().to_str() {
            kinds.push(grant["access"].as_str().expect("a kind of access"));
        }
    }
    kinds
}

/// The first word of a field in a process's status.
pub fn status(pid: nix::unistd::Pid, field: &str) -> String {
    let text = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = text.split(&format!("\n{field}:")).nth(1).unwrap();
    line.split_whitespace().next().unwrap().to_owned()
}
