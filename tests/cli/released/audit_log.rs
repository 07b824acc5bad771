//! This build carries on the release's audit log.

use super::fixtures::{self, json_lines, string};
use super::json_fields::{assert_keeps_fields, recorded_options};
use super::stage::Stage;
use crate::support::*;

/// The fields whose values depend on neither the host, the user nor the wording of a message.
const SAME_VALUE: [&str; 9] = [
    "event",
    "cwd",
    "settings_dir",
    "agent",
    "program",
    "status",
    "host",
    "port",
    "allowed",
];

/// A time with each digit replaced by a zero.
fn time_format(time: &str) -> String {
    time.replace(char::is_numeric, "0")
}

#[test]
fn the_same_events_are_appended_after_the_old_lines_with_every_old_field() {
    let Some(stage) = Stage::new(User::Plain) else {
        return;
    };
    stage.step("before_launch");
    let old_log = fixtures::text("audit.jsonl");
    stage.world.file("logs/audit.jsonl", &old_log);

    let logged = args!["--audit-log", "/srv/logs/audit.jsonl"];
    let launch = [logged.clone(), recorded_options(), args!["claude"]].concat();
    stage
        .inbounds(launch)
        .env("FAKE_DO", "ask-proxy 127.0.0.1:8123 refused.example:443")
        .run()
        .ok();
    let refusal = [logged, args!["--add-dir", "/etc", "true"]].concat();
    stage.inbounds(refusal).run().refused(&["/etc"]);

    let log = stage.world.read("logs/audit.jsonl");
    let added = log.strip_prefix(&old_log).expect("old lines are intact");
    let old_lines = json_lines(&old_log);
    assert_eq!(old_lines.len(), 4);
    // Later builds may log events of new kinds between these.
    let mut new_lines = json_lines(added);
    new_lines.retain(|line| ["launch", "proxy", "refusal"].contains(&string(&line["event"])));
    assert_eq!(new_lines.len(), old_lines.len(), "{added}");

    for (old, new) in old_lines.iter().zip(&new_lines) {
        assert_keeps_fields(string(&old["event"]), old, new);
        for field in SAME_VALUE {
            assert_eq!(new[field], old[field], "{field} in {new}");
        }
        assert_eq!(
            time_format(string(&new["time"])),
            time_format(string(&old["time"]))
        );
    }
}
