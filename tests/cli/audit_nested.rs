//! Nested launches in the outer launch's audit log.

use serde_json::{Value, json};

use crate::audit::records;
use crate::support::*;

/// Sends standard input to the recorder, as any command could, and prints the answer.
const SEND: &str = r#"
import json, os, socket, sys
folder, name = os.path.split(json.load(open(os.environ["INBOUNDS_LAUNCH"]))["recording"]["sockets"][0])
os.chdir(folder)
with socket.socket(socket.AF_UNIX) as recorder:
    recorder.connect(name)
    recorder.sendall(sys.stdin.buffer.read())
    recorder.shutdown(socket.SHUT_WR)
    print(recorder.recv(2000).decode(errors="replace"))
"#;

fn logged(w: &World) -> Args {
    args!["--audit-log", w.path("log")]
}

fn events(lines: &[Value]) -> Vec<&str> {
    lines
        .iter()
        .map(|line| line["event"].as_str().unwrap())
        .collect()
}

#[test]
fn each_nested_launch_and_refusal_is_logged_with_its_directories_and_parent() {
    for w in World::three_hosts() {
        w.fake_agent("claude");
        let (step, settings) = (w.dir("work/step"), w.dir("work/settings"));
        let script = r#"cd step
            FAKE_DO='inbounds true' inbounds claude --add-dir ../settings -p the-prompt >/dev/null
            inbounds claude --add-dir /etc -p the-prompt
            inbounds no-such-command"#;
        let options = [logged(&w), args!["-p", "conductor"]].concat();
        w.sh(options, script).run().exits(127);

        let lines = records(&w, "log");
        assert_eq!(
            events(&lines),
            ["launch", "launch", "launch", "refusal", "refusal"]
        );
        let [outer, agent, beneath, blocked, missing] = &lines[..] else {
            unreachable!()
        };
        assert!(outer.get("reported_from_inside").is_none() && outer.get("parent").is_none());
        assert_eq!(outer["records_nested"], true);
        for line in &lines[1..] {
            assert_eq!(line["reported_from_inside"], true);
            assert_eq!(line["reported_to"], outer["pid"]);
            assert_eq!(line["cwd"], step.to_str().unwrap());
        }
        assert_eq!(agent["settings_dir"], settings.to_str().unwrap());
        assert_eq!(access(agent, &step), ["write"]);
        assert_eq!(agent["parent"], outer["pid"]);
        assert_eq!(beneath["parent"], agent["pid"]);
        assert_eq!(
            (&blocked["settings_dir"], &blocked["status"]),
            (&json!("/etc"), &json!(125))
        );
        assert_eq!(missing["status"], 127);
        assert!(!w.read("log").contains("the-prompt"));
    }
}

#[test]
fn a_command_can_add_only_marked_lines() {
    for w in World::three_hosts().needing(Need::Program("python3")) {
        let send = |message: String| {
            let launch = w.launch(logged(&w), args!["python3", "-c", SEND]);
            launch.stdin(message).run().ok()
        };
        let forged = json!({
            "pid": 1, "parent": 1, "uid": 7, "time": "never", "event": "saved",
            "reported_from_inside": false, "reported_to": 1,
            "subject": {"cwd": "/\n{\"event\":\"launch\"}", "reported_from_inside": false},
            "outcome": {"Refusal": {"reason": "\n{}\n\u{1b}[2J", "status": 1}},
        });
        send(forged.to_string()).prints("written");
        let [outer, added] = &records(&w, "log")[..] else {
            panic!("not two lines")
        };
        assert_eq!(added["reported_from_inside"], true);
        assert_eq!(
            (&added["reported_to"], &added["uid"]),
            (&outer["pid"], &outer["uid"])
        );
        assert_eq!(added["event"], "refusal");
        assert!(added["time"] != "never" && !w.read("log").contains('\u{1b}'));

        send(outer.to_string()).omits("written");
        send(" ".repeat((4 << 20) + 1)).prints("over 4 MiB");
        assert_eq!(events(&records(&w, "log"))[2..], ["launch", "launch"]);
    }
}

#[test]
fn a_command_cannot_report_to_another_launch_in_its_workspace() {
    for w in World::three_hosts() {
        let script = r#"printf %s "$INBOUNDS_LAUNCH" >draft; mv draft plan; probe await go"#;
        let running = w.sh(logged(&w), script).spawn();
        wait_until("the command starts", || w.work.join("plan").exists());
        let plan: Value = serde_json::from_str(&w.read(w.read("work/plan"))).unwrap();
        // The address of a socket is too short for that path.
        let socket = w.link(
            "work/socket",
            plan["recording"]["sockets"][0].as_str().unwrap(),
        );
        w.denies(args![], args!["connect", socket]);
        w.file("work/go", "");
        running.wait().ok();
    }
}

#[test]
fn a_launch_with_a_log_of_its_own_gets_its_nested_launches_too() {
    for w in World::three_hosts() {
        w.dir("work/step");
        let script = "cd step && inbounds --audit-log ../inner-log inbounds true";
        w.sh(logged(&w), script).run().ok();
        assert_eq!(records(&w, "log").len(), 3);
        let [middle, innermost] = &records(&w, "work/inner-log")[..] else {
            panic!("not two lines")
        };
        assert_eq!(innermost["reported_to"], middle["pid"]);
    }
}

#[test]
fn many_nested_launches_at_once_each_get_a_whole_line() {
    for w in World::three_hosts().needing(Need::User(User::Plain)) {
        let script =
            "for n in $(seq 20); do inbounds touch made-$n & done; wait; ls made-* | wc -l";
        w.sh(logged(&w), script).run().ok().prints("20");
        assert_eq!(events(&records(&w, "log")), ["launch"; 21]);
    }
}

#[test]
fn a_nested_launch_that_cannot_be_logged_does_not_start() {
    for w in World::three_hosts() {
        // The outer launch's own line fits under this limit on the log's size, and no other does.
        w.sh(logged(&w), "true").run().ok();
        let limit = format!("--fsize={}", 2 * w.read("log").len() + 200);
        let launch = [
            args!["prlimit", limit, "inbounds"],
            w.host.flags(),
            logged(&w),
        ]
        .concat();
        let script = args!["sh", "-c", "echo started; inbounds echo nested"];
        w.bare([launch, script].concat())
            .run()
            .exits(125)
            .prints("started")
            .omits("nested\n")
            .says("the outer launch's audit log");
    }
}

#[test]
fn a_launch_after_the_outer_command_has_ended_is_logged_or_says_that_it_is_not() {
    for w in World::three_hosts() {
        let has_broker = !w.plan(args![], args!["true"])["host"]["broker"].is_null();
        let script = "(probe await go; inbounds touch ran) >/dev/null 2>message &";
        w.sh(logged(&w), script).run().ok();
        if !has_broker {
            wait_until("the recorder has ended", || w.helpers().is_empty());
        }
        w.file("work/go", "");
        wait_until("the launch has run", || w.work.join("ran").exists());
        assert_eq!(records(&w, "log").len(), 1 + usize::from(has_broker));
        assert_eq!(
            w.read("work/message").contains("not in its audit log"),
            !has_broker
        );
        wait_until("every helper has ended", || w.helpers().is_empty());
    }
}

#[test]
fn a_nested_command_line_that_cannot_be_read_is_logged_as_a_refusal() {
    let w = World::plain();
    let script = "inbounds --version >/dev/null; INBOUNDS_SETTINGS_DIR=' ' inbounds true";
    w.sh(logged(&w), script).run().refused(&["blank"]);
    assert_eq!(events(&records(&w, "log")), ["launch", "refusal"]);
}

#[test]
fn where_every_socket_is_closed_the_log_says_that_it_has_no_nested_launches() {
    for w in World::on([Host::RESTRICTED]) {
        let options = [logged(&w), args!["--no-broker"]].concat();
        w.sh(options, "inbounds true").run().ok();
        let [outer] = &records(&w, "log")[..] else {
            panic!("not one line")
        };
        assert_eq!(outer["records_nested"], false);
    }
}
