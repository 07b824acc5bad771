//! `inbounds policy allow --host`, before a launch and during one.

use std::io::{Read, Write};

use super::lab::*;
use crate::saved_paths::{allow, events, paste_commands};
use crate::support::*;

const ALLOWED: &[&str] = &["HTTP/1.1 200", "hello from"];
const REFUSED: &[&str] = &["HTTP/1.1 403"];

fn allowlist() -> Args {
    args!["--allow-host", "listed.test"]
}

#[test]
fn a_saved_host_joins_an_allowlist_and_never_turns_one_on() {
    for w in World::three_hosts() {
        allow(&w, args!["--host", "*.saved.test"]).run().ok();
        allow(&w, args!["--host", "localhost:81", "--everywhere"])
            .run()
            .ok();
        let network = |options| w.plan(options, args!["true"])["network"].take();
        assert_eq!(network(args![])["mode"], "open");
        assert_eq!(network(args!["--net", "open"])["mode"], "open");
        assert!(strings(&network(args!["--net", "none"])["hosts"]).is_empty());

        let joined = network(allowlist());
        assert_eq!(
            strings(&joined["hosts"]),
            ["listed.test", "*.saved.test", "localhost:81"]
        );
        assert_eq!(joined["ports"][0], 81);
        let elsewhere = network([allowlist(), args!["--cwd", w.other]].concat());
        assert_eq!(strings(&elsewhere["saved"]), ["localhost:81"]);

        allow(&w, args!["--host", "localhost"]).run().ok();
        let nested = [args!["inbounds"], allowlist(), args!["true"]].concat();
        w.launch(allowlist(), nested).run().ok();
    }
}

#[test]
fn the_proxys_command_allows_a_host_in_running_launches_until_it_is_removed() {
    in_own_network(|| {
        name_server();
        web_server("192.0.2.1:80");
        for w in World::three_hosts().map(named) {
            let logged = args!["--audit-log", w.path("log")];
            let inside = Inside::start(&w, [allowlist(), logged].concat());
            let elsewhere = Inside::start(&w, [allowlist(), args!["--cwd", w.other]].concat());
            let refusal = ask(inside.proxy(), "CONNECT new.test:80 HTTP/1.1\r\n\r\n");
            has(&refusal, REFUSED);

            paste_commands(&w, &refusal);
            inside.gets("new.test:80", ALLOWED);
            inside.gets("new.test:81", REFUSED);
            elsewhere.gets("new.test:80", REFUSED);

            allow(&w, args!["--host", "new.test", "--everywhere"])
                .run()
                .ok();
            allow(&w, args!["--host", "new.test", "--remove"])
                .run()
                .ok();
            inside.gets("new.test:80", ALLOWED);
            elsewhere.gets("new.test:80", ALLOWED);

            allow(&w, args!["--host", "new.test", "--everywhere", "--remove"])
                .run()
                .ok();
            inside.gets("new.test:80", REFUSED);
            elsewhere.gets("new.test:80", REFUSED);

            let changes = events(&w, "log", "allowlist");
            assert!(changes.iter().all(|line| line["host"] == "new.test"));
            let kinds = Vec::from_iter(changes.iter().map(|line| &line["change"]));
            assert_eq!(kinds, ["added", "added", "removed", "removed"]);
        }
    });
}

#[test]
fn removing_a_host_ends_its_connections_and_no_others() {
    in_own_network(|| {
        serve("192.0.2.1:7", echo);
        serve("192.0.2.1:8", echo);
        serve("127.0.0.1:9", echo);
        for w in World::three_hosts() {
            let hosts = ["192.0.2.1:7", "192.0.2.1:8", "localhost:9"];
            for host in hosts {
                allow(&w, args!["--host", host]).run().ok();
            }
            let inside = Inside::start(&w, args!["--allow-host", "192.0.2.1:8"]);
            let mut streams = [
                inside.tunnel("192.0.2.1:8"),
                inside.tunnel("192.0.2.1:7"),
                inside.connect("127.0.0.1:9").unwrap(),
            ];
            for stream in &mut streams {
                stream.write_all(b"x").unwrap();
                stream.read_exact(&mut [0]).unwrap();
            }
            for host in hosts {
                allow(&w, args!["--remove", "--host", host]).run().ok();
            }

            let [listed, saved @ ..] = &mut streams;
            for stream in saved {
                assert_eq!(stream.read(&mut [0]).unwrap(), 0);
            }
            listed.write_all(b"x").unwrap();
            listed.read_exact(&mut [0]).unwrap();
            assert_eq!(ask(inside.connect("127.0.0.1:9").unwrap(), "x"), "");
        }
    });
}

#[test]
fn a_running_launch_keeps_to_its_ceiling_and_to_public_addresses() {
    in_own_network(|| {
        name_server();
        web_server("192.0.2.1:80");
        web_server("127.0.0.1:80");
        for w in World::users().needing(Need::RealRoot).map(named) {
            allow(&w, args!["--host", "early.other"]).run().ok();
            // Only the launch has this ceiling, so saving does not know of it.
            let ceiling = "version = 1\n[ceiling]\nallow_hosts = ['*.test']\n";
            w.etc_file("inbounds/policies/narrow.toml", ceiling);
            let inside = Inside::start(&w, [allowlist(), args!["-p", "narrow"]].concat());
            for host in ["late.other", "late.test", "lan.test"] {
                allow(&w, args!["--host", host]).run().ok();
            }
            inside.gets("late.test:80", ALLOWED);
            inside.gets("early.other:80", &["403", "system policy"]);
            inside.gets("late.other:80", &["403", "system policy"]);
            inside.gets("lan.test:80", &["403", "loopback address"]);
            Inside::start(&w, allowlist()).gets("late.other:80", ALLOWED);
        }
    });
}

#[test]
fn a_command_that_can_write_the_policy_gains_no_host_by_it() {
    in_own_network(|| {
        web_server("192.0.2.1:80");
        let w = World::new(User::Plain, Host::RESTRICTED);
        let policy = w.policy("work/inbounds.toml", "");
        w.link("home/me/.config/inbounds/policy.toml", policy);
        let script = "printf '[[saved]]\\nhosts = [\"192.0.2.1\"]\\n' >> inbounds.toml && \
                      exec probe dial";
        let inside = Inside::of(w.sh(allowlist(), script));
        allow(&w, args!["--host", "another.test"]).run().ok();
        inside.gets("192.0.2.1:80", REFUSED);
        allow(&w, args!["--host", "192.0.2.1"]).run().ok();
        inside.gets("192.0.2.1:80", ALLOWED);
    });
}

#[test]
fn why_inside_agrees_with_the_proxy_as_hosts_come_and_go() {
    in_own_network(|| {
        for w in World::three_hosts() {
            allow(&w, args!["--host", "old.test"]).run().ok();
            let script = "ask() { for host in old.test new.test listed.test localhost:81; \
                          do inbounds why $host >> answers; printf $?; done; echo; }; \
                          ask; probe create asked , await changed > /dev/null; ask";
            let running = w.sh(allowlist(), script).spawn();
            wait_until("it has asked", || w.path("work/asked").exists());
            paste_commands(&w, &w.read("work/answers"));
            allow(&w, args!["--remove", "--host", "old.test"])
                .run()
                .ok();
            w.file("work/changed", "");
            running.wait().ok().prints("0101\n1000\n");
            has(&w.read("work/answers"), &["only the proxy leads there"]);
        }
    });
}
