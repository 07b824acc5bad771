//! The user's own `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.

use super::lab::*;
use crate::support::*;

fn behind_a_proxy(w: &World, command: Args) -> Cmd {
    w.launch(args!["--allow-host", "*.test"], command)
        .env("HTTPS_PROXY", "http://me:hunter2@lan.corp:3128")
        .env("http_proxy", "127.0.0.1:3128")
        .env("NO_PROXY", "direct.test")
}

#[test]
fn allowed_hosts_go_through_it_with_its_password_unless_exempt() {
    in_own_network(|| {
        name_server();
        let upstream = web_server("127.0.0.1:3128");
        web_server("192.0.2.1:443");
        let w = named(World::plain());
        let inside = Inside::of(behind_a_proxy(&w, args!["probe", "dial"]));
        inside.gets("direct.test:443", &["hello from 192.0.2.1:443"]);
        inside.gets("a.elsewhere:443", &["403"]);
        inside.gets("lan.test:443", &["403", "loopback"]);
        assert!(upstream.all().is_empty());

        // Only the upstream proxy need be able to resolve it.
        inside.gets("nowhere.test:443", &["hello from 127.0.0.1:3128"]);
        let seen = upstream.all();
        has(
            &seen[0],
            &["CONNECT nowhere.test:443 ", "Basic bWU6aHVudGVyMg=="],
        );
        has(&seen[1], &["GET http://nowhere.test:443/ "]);
        let refusal = ask(inside.proxy(), "CONNECT refused.test:443 HTTP/1.1\r\n\r\n");
        has(&refusal, &["502", "upstream", "407"]);
    });
}

#[test]
fn a_second_request_on_a_connection_is_not_slipped_past_the_allowlist() {
    in_own_network(|| {
        name_server();
        let upstream = web_server("127.0.0.1:3128");
        let w = named(World::plain());
        let inside = Inside::of(behind_a_proxy(&w, args!["probe", "dial"]));
        for body in [
            "\r\n",
            "Content-Length: 2\r\n\r\nab",
            "Transfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n",
        ] {
            let requests = format!(
                "POST http://a.test/ HTTP/1.1\r\nHost: b.elsewhere\r\n{body}\
                 GET http://b.elsewhere/ HTTP/1.1\r\n\r\n"
            );
            has(&ask(inside.proxy(), &requests), &["hello from"]);
            let seen = upstream.all().pop().unwrap();
            assert!(
                seen.ends_with(body) && !seen.contains("elsewhere"),
                "{seen}"
            );
        }
    });
}

#[test]
fn the_command_sees_neither_its_password_nor_its_exemptions() {
    in_own_network(|| {
        let w = World::plain();
        let launch = behind_a_proxy(&w, args!["probe", "dump"]);
        let launch = launch.env("ALL_PROXY", "socks5://me:hunter2@lan.corp");
        launch.run().ok().omits("hunter2").omits("direct.test");
    });
}

#[test]
fn one_that_cannot_be_used_stops_the_launch() {
    let w = World::plain();
    let launch = w.sh(args!["--allow-host", "a.test"], "echo ran");
    let out = launch
        .env("HTTPS_PROXY", "socks5://me:hunter2@lan.corp")
        .run();
    out.refused(&["HTTPS_PROXY", "http://"]).omits("hunter2");
}
