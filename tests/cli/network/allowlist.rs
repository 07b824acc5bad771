//! What `--allow-host` and `--allow-port` let through, and what they close.

use std::io::{Read, Write};
use std::net::{Shutdown, UdpSocket};

use super::lab::*;
use crate::support::*;

#[test]
fn an_allowed_host_is_reached_and_another_is_refused_with_the_flag_to_add() {
    in_own_network(|| {
        let asked = name_server();
        for port in [80, 443, 8080] {
            web_server(&format!("{PUBLIC}:{port}"));
        }
        for w in World::matrix().map(named) {
            let inside = Inside::start(&w, args!["--allow-host", "a.test"]);
            inside.gets("a.test:443", &["hello from 192.0.2.1:443"]);
            inside.gets("a.test:80", &["hello from 192.0.2.1:80"]);
            inside.gets("a.test:8080", &["403", "add --allow-host a.test:8080\n"]);
            inside.gets("b.test:443", &["403", "add --allow-host b.test\n"]);
            inside.gets("192.0.2.1:443", &["403", "add --allow-host 192.0.2.1\n"]);
            inside.gets("localhost:81", &["403", "add --allow-port 81\n"]);
        }
        assert!(!asked.all().is_empty(), "the allowed name is looked up");
        let only_allowed = asked.all().iter().all(|name| name == "a.test");
        assert!(only_allowed, "a refused name is never looked up");
    });
}

#[test]
fn wildcards_ports_and_addresses_match_as_documented() {
    in_own_network(|| {
        name_server();
        web_server("[::]:81");
        let w = named(World::plain());
        let allowed = ["*.A.test.:81", "192.0.2.1:81", "127.0.0.2:81"];
        let inside = Inside::start(&w, allowed.map(|host| args!["--allow-host", host]).concat());
        for host in ["x.a.test", "Y.X.A.TEST.", "192.0.2.1", "127.0.0.2"] {
            inside.gets(&format!("{host}:81"), &["hello from"]);
        }
        for target in [
            "a.test:81",
            "xa.test:81",
            "x.a.test.b.test:81",
            "x.a.test:443",
        ] {
            inside.gets(target, &["403"]);
        }
        inside.gets("nowhere.a.test:81", &["502", "nowhere.a.test"]);
    });
}

#[test]
fn nothing_goes_around_the_proxy_not_even_dns() {
    in_own_network(|| {
        serve("0.0.0.0:443", drop);
        let asked = name_server();
        let _listening = UdpSocket::bind("0.0.0.0:443").unwrap();
        for w in World::three_hosts().map(named) {
            for options in [args!["--allow-host", "a.test"], args!["--allow-port", "81"]] {
                let before = asked.all().len();
                let mut calls = args!["resolve", "a.test", ",", "tcp", "127.0.0.1:443"];
                for call in ["tcp", "udp", "fast-open"] {
                    calls.extend(args![",", call, format!("{PUBLIC}:443")]);
                }
                w.denies(options, calls);
                assert_eq!(asked.all().len(), before + 1, "only the control asks");
            }
        }
    });
}

#[test]
fn families_that_a_namespace_does_not_contain_are_refused() {
    in_own_network(|| {
        // VSOCK reaches a virtual machine's host from any network namespace.
        let socket = |family: i32| args![",", "socket", family.to_string(), "1", "0"];
        let mut calls = [libc::AF_VSOCK, libc::AF_BLUETOOTH, 63]
            .map(socket)
            .concat();
        calls[0] = "probe".into();
        let w = World::plain();
        let filtered = w
            .launch(args!["--net", "none"], calls.clone())
            .run()
            .denied();
        w.launch(args!["--allow-port", "81"], calls)
            .run()
            .prints(filtered.stdout);
        w.allows(args!["--allow-port", "81"], args!["socket", "2", "1", "0"]);
    });
}

#[test]
fn an_allowed_port_is_at_the_same_address_inside_in_both_families() {
    in_own_network(|| {
        for address in ["127.0.0.1:80", "[::1]:5432", "127.0.0.1:82"] {
            web_server(address);
        }
        for w in World::three_hosts() {
            let options = args!["--allow-port", "80", "--allow-host", "localhost:5432"];
            let inside = Inside::start(&w, options);
            for address in ["127.0.0.1:80", "[::1]:80", "127.0.0.1:5432", "[::1]:5432"] {
                has(&ask(inside.connect(address).unwrap(), ""), &["hello from"]);
            }
            assert!(inside.connect("127.0.0.1:82").is_none());
            inside.gets("localhost:80", &["hello from 127.0.0.1:80"]);
            inside.gets("127.0.0.1:82", &["403"]);
        }
    });
}

#[test]
fn the_proxy_moves_aside_when_its_usual_port_is_an_allowed_one() {
    in_own_network(|| {
        let w = World::plain();
        let usual = Inside::start(&w, args!["--allow-port", "81"])
            .proxy()
            .peer_addr()
            .unwrap();
        web_server(&usual.to_string());
        let inside = Inside::start(&w, args!["--allow-port", usual.port().to_string()]);
        has(
            &ask(inside.connect(&usual.to_string()).unwrap(), ""),
            &["hello from"],
        );
        inside.gets("a.test:443", &["403"]);
    });
}

#[test]
fn the_commands_own_loopback_servers_work_and_bypass_the_proxy() {
    in_own_network(|| {
        // The same port is busy outside.
        serve("[::]:8000", drop);
        for w in World::users() {
            let options = args!["--allow-host", "a.test"];
            let calls = args!["serve", "127.0.0.1:8000", ",", "tcp", "127.0.0.1:8000"];
            w.allows(options.clone(), calls);
            w.allows(
                options.clone(),
                args!["serve", "[::1]:8000", ",", "tcp", "[::1]:8000"],
            );
            let dump = w
                .launch(options, args!["probe", "dump"])
                .run()
                .silent()
                .json();
            let variable = |name: &str| dump["env"][name].as_str().unwrap();
            for name in ["https_proxy", "HTTP_PROXY", "http_proxy"] {
                assert_eq!(variable(name), variable("HTTPS_PROXY"));
            }
            for name in ["NO_PROXY", "no_proxy"] {
                has(variable(name), &["localhost", "127.0.0.1", "::1"]);
            }
        }
    });
}

#[test]
fn a_name_that_leads_to_loopback_is_refused_unless_policy_expects_it() {
    in_own_network(|| {
        name_server();
        let seen = web_server("0.0.0.0:443");
        let w = named(World::plain());
        let inside = Inside::start(&w, args!["--allow-host", "*.test"]);
        inside.gets("lan.test:443", &["403", "loopback", "private_hosts"]);
        inside.gets("mixed.test:443", &["403"]);
        assert!(seen.all().is_empty());

        w.user_policy("[network]\nprivate_hosts = ['lan.test:443', 'lan.elsewhere']");
        let inside = Inside::start(&w, args!["--allow-host", "*.test"]);
        inside.gets("lan.test:443", &["hello from 127.0.0.1"]);
        inside.gets("lan.other.test:443", &["403"]);
        inside.gets("lan.elsewhere:443", &["403", "--allow-host"]);
    });
}

#[test]
fn the_address_that_was_checked_is_the_one_connected_to() {
    in_own_network(|| {
        let asked = name_server();
        web_server("0.0.0.0:443");
        let w = named(World::plain());
        let inside = Inside::start(&w, args!["--allow-host", "flip.test"]);
        has(
            &ask(inside.tunnel("flip.test:443"), ""),
            &["hello from 192.0.2.1"],
        );
        assert_eq!(asked.all(), ["flip.test"]);
        inside.gets("flip.test:443", &["403"]);
    });
}

#[test]
fn a_tunnel_carries_bytes_unchanged_both_ways_and_passes_on_a_half_close() {
    in_own_network(|| {
        serve("127.0.0.1:81", echo);
        let w = World::plain();
        let inside = Inside::start(&w, args!["--allow-port", "81"]);
        let mut sent = vec![0; 8 << 20];
        fastrand::Rng::with_seed(5).fill(&mut sent);
        for stream in [
            inside.tunnel("localhost:81"),
            inside.connect("127.0.0.1:81").unwrap(),
        ] {
            let mut received = Vec::new();
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    (&stream).write_all(&sent).unwrap();
                    stream.shutdown(Shutdown::Write).unwrap();
                });
                (&stream).read_to_end(&mut received).unwrap();
            });
            assert!(received == sent);
        }
    });
}

#[test]
fn plain_http_passes_on_an_interim_response_and_tells_the_client_not_to_reuse_the_connection() {
    in_own_network(|| {
        serve("192.0.2.1:80", |mut stream| {
            read_head(&stream);
            stream.write_all(b"HTTP/1.1 100 Continue\r\n\r\n").unwrap();
            let mut body = [0; 4];
            stream.read_exact(&mut body).unwrap();
            stream
                .write_all(b"HTTP/1.1 200 OK\r\nConnection: keep-alive\r\n\r\n")
                .unwrap();
            stream.write_all(&body).unwrap();
        });
        let w = World::plain();
        let inside = Inside::start(&w, args!["--allow-host", PUBLIC]);
        let mut stream = inside.proxy();
        let head =
            "PUT http://192.0.2.1/ HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n";
        stream.write_all(head.as_bytes()).unwrap();
        has(&read_head(&stream), &["100 Continue"]);
        assert_eq!(
            ask(stream, "body"),
            "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nbody"
        );
    });
}

#[test]
fn without_a_network_namespace_or_the_broker_an_allowlist_is_refused_with_the_remedy() {
    for w in World::on([Host::CONTAINER, Host::RESTRICTED]) {
        for options in [
            args!["--allow-host", "a.test"],
            args!["--allow-port", "81"],
            args!["--policy", "offline-tools"],
            args!["--allow-port", "81", "--without", "network"],
        ] {
            let options = [args!["--no-broker"], options].concat();
            w.sh(options, "echo ran").run().refused(&["network"]);
        }
        let refusal = w
            .sh(args!["--no-broker", "--allow-port", "81"], "echo ran")
            .run();
        refusal.refused(&["namespace", "--net none"]);
    }
}

#[test]
fn a_bad_host_or_port_is_refused_before_anything_runs() {
    let w = World::plain();
    for host in ["", "*", "a.test:0", "https://a.test/", "a.*.test", "a\nb"] {
        let out = w.sh(args!["--allow-host", host], "echo ran").run();
        out.refused(&["*.example.com"]);
    }
    for port in ["", "0", "65536", "http"] {
        w.sh(args!["--allow-port", port], "echo ran")
            .run()
            .refused(&["--allow-port"]);
    }
    let policy = w.policy("bad.toml", "[network]\nallow_hosts = ['a..test']");
    w.sh(args!["-p", policy], "echo ran")
        .run()
        .refused(&["bad.toml:3", "a..test"]);
    for mode in ["none", "open"] {
        let both = args!["--net", mode, "--allow-host", "a.test"];
        w.sh(both, "echo ran")
            .run()
            .refused(&["--net", "contradict"]);
    }
}
