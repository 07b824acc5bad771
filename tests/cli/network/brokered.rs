//! What is particular to an allowlist that the broker holds, without a network namespace.

use std::net::TcpStream;

use super::lab::*;
use crate::support::*;

fn restricted() -> Worlds {
    World::on([Host::RESTRICTED])
}

fn allowlist() -> Args {
    args!["--allow-port", "81"]
}

#[test]
fn the_command_reaches_its_own_listeners_and_no_other() {
    in_own_network(|| {
        serve("127.0.0.1:8001", drop);
        serve("127.0.0.11:8002", drop);
        for w in restricted() {
            for (server, address) in [
                ("127.0.0.1:8000", "127.0.0.1:8000"),
                ("0.0.0.0:8000", "127.0.0.1:8000"),
                ("[::]:8000", "127.0.0.1:8000"),
                ("[::1]:8000", "[::1]:8000"),
            ] {
                let calls = args![
                    "serve",
                    server,
                    ",",
                    "tcp",
                    address,
                    ",",
                    "tcp-timed",
                    address
                ];
                w.allows(allowlist(), calls);
            }
            let calls = ["127.0.0.1:8001", "[::ffff:127.0.0.1]:8001", "0.0.0.0:8001"];
            w.denies(allowlist(), calls.map(|to| args!["tcp", to]).join(&then()));

            // A listener of its own on the same port does not make another address its own.
            let calls = args![
                "probe",
                "serve",
                "127.0.0.1:8002",
                ",",
                "tcp",
                "127.0.0.11:8002"
            ];
            let confined = w.launch(allowlist(), calls.clone()).run();
            confined.prints("ok\nENETUNREACH");
            w.bare(calls).run().ok();
        }
    });
}

#[test]
fn its_sockets_stay_on_loopback_whatever_it_binds_them_to() {
    in_own_network(|| {
        for w in restricted() {
            let probe = args!["probe", "bind-link-local"];
            w.launch(allowlist(), probe.clone())
                .run()
                .prints("interface 1\n");
            w.bare(probe).run().prints("interface 7\n");
            w.denies(allowlist(), args!["serve", format!("{PUBLIC}:8000")]);
        }
    });
}

#[test]
fn a_port_that_was_busy_or_only_tried_is_no_obstacle() {
    in_own_network(|| {
        serve("127.0.0.1:8001", drop);
        for w in restricted() {
            let calls = args!["bind-first-free", "127.0.0.1:8001", "127.0.0.1:8002"];
            w.allows(allowlist(), [calls.clone(), args![","], calls].concat());
        }
    });
}

#[test]
fn the_networks_interfaces_can_be_listed() {
    in_own_network(|| {
        for w in restricted() {
            w.allows(allowlist(), args!["interfaces"]);
        }
    });
}

#[test]
fn no_other_program_can_use_the_proxy_and_two_launches_do_not_meet() {
    in_own_network(|| {
        web_server("127.0.0.1:81");
        for w in restricted() {
            let first = Inside::start(&w, allowlist());
            let second = Inside::start(&w, args!["--allow-port", "82"]);
            first.gets("localhost:81", &["hello from"]);
            second.gets("localhost:81", &["403"]);
            assert!(TcpStream::connect("127.0.0.1:61080").is_err());
            assert!(first.connect("127.0.0.1:61080").is_some());
        }
    });
}

#[test]
fn a_race_on_the_address_reaches_no_other_port() {
    in_own_network(|| {
        serve("127.0.0.1:81", drop);
        serve("127.0.0.1:82", drop);
        for w in restricted().needing(Need::User(User::Plain)) {
            let race = |name| {
                args![
                    "probe",
                    name,
                    "tcp",
                    "memory",
                    "127.0.0.1:81",
                    "127.0.0.1:82"
                ]
            };
            let confined = w.launch(allowlist(), race("race")).run();
            confined.exits(1).prints("EAGAIN");
            w.bare(race("naive-race")).run().ok();
        }
    });
}

#[test]
fn a_delegate_shares_the_allowlist_or_closes_the_network() {
    in_own_network(|| {
        serve("127.0.0.1:81", drop);
        serve("127.0.0.1:82", drop);
        for w in World::three_hosts() {
            let nested = |options: Args, address: &str| {
                let inner = [args!["inbounds"], options, args!["probe", "tcp", address]];
                w.launch(allowlist(), inner.concat()).run()
            };
            nested(args![], "127.0.0.1:81").ok();
            nested(args![], "127.0.0.1:82").denied();
            nested(args!["--net", "none"], "127.0.0.1:81").denied();
        }
    });
}
