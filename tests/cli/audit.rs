//! The audit log.

use serde_json::Value;

use crate::support::*;

pub fn records(w: &World, log: impl AsRef<std::path::Path>) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    w.read(log).lines().map(parse).collect()
}

#[test]
fn a_launch_is_one_line_that_says_who_got_what() {
    for w in World::each() {
        w.fake_agent("claude");
        let log = w.path("log");
        let settings = w.dir("settings");
        let policy = w.user_policy("");
        let options = args!["--audit-log", log, "-s", settings];
        let plan = w.plan(options.clone(), args!["claude"]);
        let seen = w.launch(options, args!["claude"]).run().ok().json();
        let [record] = &records(&w, &log)[..] else {
            panic!("not one line")
        };
        for key in [
            "version",
            "cwd",
            "settings_dir",
            "agent",
            "grants",
            "guarantees",
            "policies",
        ] {
            assert_eq!(record[key], plan[key], "{key}");
        }
        assert!(
            record["policies"]
                .to_string()
                .contains(policy.to_str().unwrap())
        );
        assert_eq!(
            (&record["event"], &record["pid"], &record["uid"]),
            (&"launch".into(), &seen["pid"], &w.user.uid().into())
        );
        assert!(!record["time"].is_null());
        assert_eq!(w.snapshot(&log)[&log].0 & 0o077, 0);
    }
}

#[test]
fn a_refusal_is_logged_with_its_reason_on_one_line() {
    let w = World::plain();
    w.user_policy("audit.log = '{root}/log'");
    w.sh(args!["--add-dir", "/etc"], "true").run().refused(&[]);
    w.sh(args!["--cwd", "two\nlines"], "true")
        .run()
        .refused(&[]);
    w.sh(args!["--no-namespaces", "--no-broker", "--strict"], "true")
        .run()
        .refused(&[]);
    let records = records(&w, "log");
    assert_eq!(records.len(), 3);
    for (record, word) in records.iter().zip(["/etc", "lines", "metadata"]) {
        assert_eq!(record["event"], "refusal");
        assert!(
            record["reason"].as_str().unwrap().contains(word),
            "{record}"
        );
    }
}

#[test]
fn no_secret_value_or_prompt_text_is_logged() {
    let w = World::plain();
    w.fake_agent("claude");
    let run = |agent: Args| {
        let options = args![
            "--audit-log",
            w.path("log"),
            "--env",
            "GIVEN=hunter2",
            "--env",
            "GH_TOKEN"
        ];
        w.launch(options, [args!["claude"], agent].concat())
            .env("GH_TOKEN", "hunter2")
            .env("ANTHROPIC_API_KEY", "hunter2")
            .run()
    };
    run(args![
        "-p",
        "hunter2",
        "--system-prompt",
        "hunter2",
        "--settings",
        r#"{"env":{"K":"hunter2"}}"#
    ])
    .ok();
    run(args!["-p", "hunter2", "--add-dir", "/etc"]).refused(&[]);
    run(args!["--settings", r#"{"env":{"K":"hunter2""#]).refused(&[]);
    // A list option swallows the prompt that follows it.
    run(args!["--add-dir", ".", "say hunter2"]).refused(&[]);
    assert_eq!(records(&w, "log").len(), 4);
    assert!(!w.read("log").contains("hunter2"), "{}", w.read("log"));
}

#[test]
fn two_hundred_concurrent_launches_all_succeed_and_write_whole_lines() {
    let w = World::plain();
    w.file("work/.mcp.json", "{}");
    let running: Vec<_> = (0..200)
        .map(|_| {
            w.launch(args!["--audit-log", w.path("log")], args!["true"])
                .spawn()
        })
        .collect();
    let mut pids: Vec<_> = running.iter().map(|launch| u64::from(launch.pid)).collect();
    for launch in running {
        launch.wait().ok();
    }
    let mut logged: Vec<_> = records(&w, "log")
        .iter()
        .map(|record| record["pid"].as_u64().unwrap())
        .collect();
    pids.sort();
    logged.sort();
    assert_eq!(logged, pids);
}

#[test]
fn the_command_cannot_write_the_log() {
    for w in World::matrix() {
        let log = w.other.join("log");
        let options = || args!["--audit-log", log];
        let seen = w
            .launch(options(), args!["probe", "dump"])
            .run()
            .ok()
            .json();
        assert_eq!(seen["fds"], serde_json::json!([0, 1, 2]));
        w.denies(
            options(),
            args!["write", log, ",", "truncate", log, ",", "unlink", log],
        );
    }
}

#[test]
fn a_log_that_the_command_could_write_or_redirect_is_refused() {
    for w in World::each() {
        w.link("other/inward", w.file("work/file", ""));
        w.link("work/outward", &w.secret);
        w.link("work/dir", &w.other);
        let before = [w.snapshot("work"), w.snapshot("other")];
        for log in ["log", "../other/inward", "outward", "dir/log"] {
            w.sh(args!["--audit-log", log], "echo ran")
                .run()
                .refused(&["audit"]);
        }
        assert_eq!([w.snapshot("work"), w.snapshot("other")], before);
    }
}

#[test]
fn nothing_starts_when_the_log_cannot_be_written() {
    let w = World::plain();
    w.chmod(w.file("locked", ""), 0o400);
    w.bare(args!["probe", "mkfifo", "../fifo"]).run().ok();
    for log in [
        w.path("locked"),
        w.other.clone(),
        w.secret.join("log"),
        w.path("fifo"),
        "/dev/full".into(),
    ] {
        w.sh(args!["--audit-log", log], "echo ran")
            .timeout(20)
            .run()
            .refused(&[log.to_str().unwrap()]);
    }
}

#[test]
fn root_writes_no_log_of_a_named_policy_when_it_cannot_become_the_user() {
    for w in World::users().needing(Need::User(User::Root)) {
        let log = w.path("log");
        let policy = w.policy("team.toml", "audit.log = '{root}/log'");
        let unknown_user = args!["--user", "no-such-user", "--policy", policy];
        w.sh(unknown_user, "true").run().refused(&["no such user"]);
        assert!(!log.exists());

        let missing_path = args!["--read", "missing", "--policy", policy];
        w.sh(missing_path, "true").run().refused(&["missing"]);
        assert_eq!(records(&w, &log)[0]["event"], "refusal");
    }
}

#[test]
fn a_read_only_launch_that_is_refused_for_its_log_follows_no_link_to_another() {
    for w in World::each() {
        let plant = r#"ln -s "$0" "$(dirname "$XDG_CACHE_HOME")/state/logs""#;
        w.launch(args![], args!["sh", "-c", plant, w.other])
            .run()
            .ok();
        let body = "files.read_only = true\naudit.log = '${state}/logs/new.log'";
        let policy = w.policy("reader.toml", body);
        w.sh(args!["--policy", policy], "true")
            .run()
            .refused(&["audit log"]);
        assert!(!w.other.join("new.log").exists());
    }
}
