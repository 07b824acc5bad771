//! The summary of a supervised run, and its lines in the audit log.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::*;
use crate::audit::records;

/// Asks the launch's proxy for a host that is not allowed.
const REFUSED: &str = "python3 -c \"import urllib.request as u; u.urlopen('http://other.test')\"";

fn events(lines: &[Value]) -> Vec<&str> {
    Vec::from_iter(lines.iter().filter_map(|line| line["event"].as_str()))
}

#[test]
fn every_line_of_a_run_has_its_id_and_the_last_says_how_it_ended() {
    for w in hosts() {
        let log = w.path("log");
        let options = args![
            "--supervise",
            "--checkpoint",
            "--allow-host=allowed.test",
            "--audit-log",
            log
        ];
        let script = format!(
            "{REFUSED}; {REFUSED}; inbounds -q --supervise true; echo {{}} >.mcp.json
             probe detach , stay alive; probe await alive; exit 4"
        );
        w.sh(options, &script)
            .run()
            .exits(4)
            .says("the proxy refused other.test:80 (2 times)")
            .says(".mcp.json (appeared)")
            .says("since checkpoint 1");

        let lines = records(&w, &log);
        assert_eq!(
            events(&lines),
            ["launch", "proxy", "proxy", "launch", "end"]
        );
        let ids = BTreeSet::from_iter(lines.iter().map(|line| line["run"].as_str().unwrap()));
        assert_eq!(ids.len(), 1);
        assert_eq!(lines[0]["checkpoint"], 1);
        assert_eq!(lines[3]["supervision"], Value::Null);
        let end = &lines[4];
        assert_eq!(end["pid"], lines[0]["pid"]);
        assert_eq!(end["status"], 4);
        assert_eq!(end["timed_out"], false);
        assert_eq!(end["processes_ended"], 1);
        assert!(end["duration_ms"].is_u64());
        assert_eq!(end["review"], json!({"result": "findings", "findings": 1}));
    }
}

#[test]
fn each_run_has_another_id_whether_it_is_supervised_refused_or_neither() {
    let w = World::plain();
    w.user_policy("audit.log = '{root}/log'");
    w.sh(args![], "true").run().ok();
    w.sh(args!["--add-dir", "/etc"], "true").run().refused(&[]);
    w.sh(args!["--timeout", "300ms"], "sleep 600").run();
    w.sh(args!["--supervise"], "kill -USR1 $$").run();

    let lines = records(&w, "log");
    let expected = ["launch", "refusal", "launch", "end", "launch", "end"];
    assert_eq!(events(&lines), expected);
    let ids = BTreeSet::from_iter(lines.iter().map(|line| line["run"].as_str().unwrap()));
    assert_eq!(ids.len(), 4);
    assert_eq!(lines[3]["status"], 124);
    assert_eq!(lines[3]["timed_out"], true);
    assert_eq!(lines[5]["status"], 128 + libc::SIGUSR1);
    assert_eq!(lines[5]["signal"], libc::SIGUSR1);
    assert_eq!(lines[5]["review"]["result"], "clean");
}

#[test]
fn the_summary_is_escaped_stays_off_stdout_and_is_left_out_by_quiet() {
    for w in hosts() {
        let script = "probe detach , name \"$(printf 'a\\033b')\" , stay alive
            probe await alive >/dev/null; echo out";
        let out = w.sh(args!["--supervise"], script).run().ok();
        assert_eq!(out.stdout, "out\n");
        out.says("ended 1 process: a").omits("\x1b");
        w.sh(args!["--supervise", "-q"], "true").run().ok().silent();
    }
}

#[test]
fn no_request_that_the_command_leaves_behind_is_logged_after_the_end() {
    let flood = "import os, socket
port = int(os.environ['HTTPS_PROXY'].rsplit(':', 1)[1].strip('/'))
for client in [socket.create_connection(('127.0.0.1', port)) for _ in range(100)]:
    client.send(b'CONNECT other.test:443 HTTP/1.1\\r\\n\\r\\n')
os._exit(0)";
    for w in hosts() {
        let log = w.path("log");
        let options = args![
            "--supervise",
            "--allow-host=allowed.test",
            "--audit-log",
            log
        ];
        w.launch(options, args!["python3", "-c", flood]).run().ok();
        wait_until("the helpers have ended", || w.helpers().is_empty());
        assert_eq!(events(&records(&w, log)).pop(), Some("end"));
    }
}
