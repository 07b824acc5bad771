//! Where an allowlist comes from, what limits it, and what it records.

use serde_json::Value;

use super::lab::*;
use crate::support::*;

const AGENT: &str = "[agent]\nhosts = ['api.robot.test']\nbase_url_env = ['ROBOT_URL']\n\
                     [agent.base_url_files]\n'~/.robot/settings.json' = ['ROBOT_URL']";

fn with_an_agent() -> World {
    let w = named(World::plain());
    w.policy("home/me/.config/inbounds/agents/robot.toml", AGENT);
    w.script("opt/bin/robot", "#!/bin/sh\nexec probe dial\n");
    w
}

fn hosts(w: &World, options: Args, command: &str) -> Vec<String> {
    let plan = w.plan(options, args![command]);
    assert_eq!(plan["network"]["mode"], "allowlist");
    strings(&plan["network"]["hosts"])
        .into_iter()
        .map(Into::into)
        .collect()
}

#[test]
fn each_host_set_turns_the_allowlist_on() {
    let w = World::plain();
    for (set, host) in [
        ("npm", "registry.npmjs.org"),
        ("pypi", "files.pythonhosted.org"),
        ("crates", "index.crates.io"),
        ("go", "sum.golang.org"),
        ("github", "codeload.github.com"),
    ] {
        assert!(hosts(&w, args!["--policy", set], "true").contains(&host.into()));
    }
    assert!(hosts(&w, args!["--policy", "offline-tools"], "true").is_empty());
}

#[test]
fn every_built_in_agent_brings_its_own_hosts_but_only_to_an_allowlist() {
    let w = World::plain();
    for agent in ["claude", "codex", "gemini", "qwen", "copilot", "opencode"] {
        w.fake_agent(agent);
        assert!(!hosts(&w, args!["--policy", "offline-tools"], agent).is_empty());
        assert_eq!(w.plan(args![], args![agent])["network"]["mode"], "open");
    }
}

#[test]
fn offline_tools_allows_the_agents_hosts_and_its_base_url_and_no_more() {
    in_own_network(|| {
        name_server();
        for port in [443, 8443, 11434] {
            web_server(&format!("0.0.0.0:{port}"));
        }
        let w = with_an_agent();
        let launch = w.launch(args!["--policy", "offline-tools"], args!["robot"]);
        let inside = Inside::of(
            launch
                .clone()
                .env("ROBOT_URL", "https://me:pw@lan.test:8443/v1"),
        );
        inside.gets("api.robot.test:443", &["hello from"]);
        inside.gets("lan.test:8443", &["hello from"]);
        inside.gets("lan.test:443", &["403"]);

        let inside = Inside::of(launch.env("ROBOT_URL", "http://localhost:11434"));
        has(
            &ask(inside.connect("127.0.0.1:11434").unwrap(), ""),
            &["hello from"],
        );
    });
}

#[test]
fn a_base_url_is_taken_from_settings_only_if_the_agent_cannot_write_them() {
    let w = with_an_agent();
    w.file(
        "home/me/.robot/settings.json",
        r#"{"env": {"ROBOT_URL": "https://gate.test/v1"}}"#,
    );
    let allowed = |options| hosts(&w, options, "robot").contains(&"gate.test:443".into());
    assert!(allowed(args!["-p", "offline-tools"]));
    assert!(!allowed(args![
        "-p",
        "offline-tools",
        "--write",
        w.home.join(".robot")
    ]));
}

#[test]
fn a_project_file_can_close_the_network_but_not_add_to_an_allowlist() {
    let w = World::plain();
    for key in [
        "allow_hosts = ['b.test']",
        "allow_ports = [81]",
        "private_hosts = ['a.test']",
    ] {
        w.policy("work/.inbounds.toml", &format!("[network]\n{key}"));
        let out = w.sh(args!["--allow-host", "a.test"], "echo ran").run();
        out.refused(&[key.split(' ').next().unwrap()]);
    }
    w.policy("work/.inbounds.toml", "[network]\nmode = 'none'");
    assert_eq!(
        w.plan(args!["-p", "npm"], args!["true"])["network"]["mode"],
        "none"
    );
}

#[test]
fn the_system_ceiling_closes_an_open_network_and_refuses_other_hosts() {
    if !is_real_root() {
        return cannot_run("a system policy must belong to root");
    }
    in_own_network(|| {
        name_server();
        web_server("0.0.0.0:443");
        let w = with_an_agent();
        w.etc_file(
            "inbounds/policy.toml",
            "version = 1\n[ceiling]\nallow_hosts = ['*.corp.test']",
        );
        let inside = Inside::of(
            w.launch(args![], args!["robot"])
                .env("ROBOT_URL", "https://b.test"),
        );
        assert!(inside.connect("192.0.2.1:443").is_none());
        for target in ["api.robot.test:443", "b.test:443"] {
            inside.gets(target, &["403"]);
        }
        Inside::start(&w, args!["--allow-host", "a.corp.test"]).gets("a.corp.test:443", &["hello"]);
        for options in [
            args!["--allow-host", "*.test"],
            args!["--allow-host", "a.corp.test:22"],
            args!["--allow-port", "81"],
            args!["--policy", "npm"],
        ] {
            w.sh(options, "echo ran").run().refused(&["system policy"]);
        }
    });
}

#[test]
fn a_nested_launch_keeps_the_outer_allowlist_or_closes_it_but_never_widens_it() {
    in_own_network(|| {
        name_server();
        web_server("0.0.0.0:443");
        let w = named(World::plain());
        let outer = || args!["--allow-host", "a.test", "--allow-host", "b.test"];
        let nested = |inner: Args, command: Args| {
            w.launch(
                outer(),
                [args!["inbounds"], inner, args!["--"], command].concat(),
            )
        };
        for same in [args![], outer()] {
            let inside = Inside::of(nested(same, args!["probe", "dial"]));
            inside.gets("a.test:443", &["hello from"]);
            inside.gets("c.test:443", &["403"]);
        }
        let closed = Inside::of(nested(args!["--net", "none"], args!["probe", "dial"]));
        assert!(closed.connect("proxy").is_none());
        for (inner, word) in [
            (args!["--allow-host", "c.test"], "c.test"),
            (args!["--allow-port", "81"], "81"),
            // It has no namespace to hold the command to less than the outer proxy allows.
            (args!["--allow-host", "a.test"], "b.test"),
        ] {
            nested(inner, args!["echo", "ran"]).run().refused(&[word]);
        }
    });
}

#[test]
fn each_decision_is_one_audit_line_without_path_or_header() {
    in_own_network(|| {
        name_server();
        web_server("0.0.0.0:80");
        let w = named(World::plain());
        let log = w.other.join("audit.jsonl");
        let options = args![
            "--audit-log",
            log,
            "--allow-host",
            "a.test",
            "--allow-port",
            "80"
        ];
        let inside = Inside::start(&w, options);
        for host in ["a.test", "b.test"] {
            ask(
                inside.proxy(),
                &format!("GET http://{host}/hunter2 HTTP/1.1\r\nA: hunter2\r\n\r\n"),
            );
        }
        ask(inside.connect("127.0.0.1:80").unwrap(), "");
        let text = w.read(&log);
        assert!(!text.contains("hunter2"));
        let lines: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        let expected = [("a.test", true), ("b.test", false), ("127.0.0.1", true)];
        assert_eq!(lines.len(), 1 + expected.len());
        for (line, (host, allowed)) in lines[1..].iter().zip(expected) {
            assert_eq!(
                (&line["host"], &line["allowed"]),
                (&host.into(), &allowed.into())
            );
            assert_eq!(
                (&line["port"], &line["pid"]),
                (&80.into(), &inside.child.id().into())
            );
        }
    });
}

#[test]
fn without_an_audit_log_refusals_are_kept_in_a_bounded_file_out_of_reach() {
    in_own_network(|| {
        web_server("192.0.2.1:80");
        let w = World::plain();
        let refuse_one = || {
            let inside = Inside::start(&w, args!["--allow-host", PUBLIC]);
            inside.gets("192.0.2.1:80", &["hello from"]);
            ask(inside.proxy(), "GET http://b.test/ HTTP/1.1\r\n\r\n");
        };
        refuse_one();
        let log = w
            .snapshot("home")
            .into_keys()
            .find(|path| path.ends_with("refused.jsonl"))
            .unwrap();
        let hosts = || {
            w.read(&log)
                .lines()
                .map(|line| line.parse::<Value>().unwrap()["host"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(hosts(), ["b.test"]);
        w.denies(args![], args!["read", log]);

        std::fs::File::options()
            .write(true)
            .open(&log)
            .unwrap()
            .set_len(3 << 20)
            .unwrap();
        refuse_one();
        assert_eq!(hosts(), ["b.test"]);
    });
}

#[test]
fn a_connection_that_cannot_be_logged_is_refused() {
    in_own_network(|| {
        web_server("192.0.2.1:80");
        let w = World::plain();
        let log = w.other.join("audit.jsonl");
        let script = format!(
            "ulimit -f 4096; exec inbounds --audit-log {log:?} --allow-host {PUBLIC} probe dial"
        );
        let inside = Inside::of(w.bare(args!["sh", "-c", script]));
        inside.gets("192.0.2.1:80", &["hello from"]);
        let file = std::fs::File::options().write(true).open(log).unwrap();
        file.set_len(8 << 20).unwrap();
        inside.gets("192.0.2.1:80", &["503", "audit log"]);
    });
}
