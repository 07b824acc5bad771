//! What the proxy does with a request.

use std::io::{BufRead, Read};
use std::sync::{Arc, Barrier};

use nix::sys::signal::{Signal, kill};

use super::lab::*;
use crate::audit::records;
use crate::support::*;

fn networks() -> [Args; 2] {
    [
        args![],
        args!["--allow-host", "api.test", "--allow-host", "other.test"],
    ]
}

fn request_with_key(session: &Session) -> String {
    let header = session.bearer("MY_KEY");
    format!("GET / HTTP/1.1\r\nHost: api.test\r\n{header}\r\n")
}

#[test]
fn the_key_reaches_its_own_host_and_any_other_gets_the_placeholder() {
    in_own_network(|| {
        let mock = Mock::start();
        for w in World::three_hosts().map(with_mock) {
            for network in networks() {
                let session = Session::with_key(&w, network);
                let placeholder = &session.env["MY_KEY"];
                assert!(placeholder.starts_with("sk-dummy-") && placeholder.ends_with(MARK));
                let header = session.bearer("MY_KEY");

                has(
                    &session.ask("api.test", "GET /a?b", &header),
                    &["200 OK", "\r\n\r\nok"],
                );
                has(&mock.take(), &["GET /a?b HTTP/1.1\r\n", &bearer(KEY)]);

                // The other host's own certificate arrives, so its TLS is untouched.
                let tunnel = |host| session.inside.tunnel(&format!("{host}:443"));
                assert!(handshake(tunnel("api.test"), "api.test", &mock_ca()).is_err());
                let mut other = handshake(tunnel("other.test"), "other.test", &mock_ca()).unwrap();
                exchange(&mut other, &format!("GET / HTTP/1.1\r\n{header}\r\n"));
                assert_eq!(mock.take(), format!("GET / HTTP/1.1\r\n{header}\r\n"));
            }
        }
    });
}

#[test]
fn nothing_but_the_whole_token_in_its_own_header_is_swapped() {
    in_own_network(|| {
        let mock = Mock::answering(|request, connection| match request.contains("/moved") {
            true => reply(connection, "307 Moved\r\nLocation: https://other.test/", ""),
            false => reply(connection, "200 OK", "ok"),
        });
        let w = with_mock(World::plain());
        let earlier = Session::with_key(&w, args![]).env["MY_KEY"].clone();
        let session = Session::with_key(&w, args![]);
        let token = &session.env["MY_KEY"];
        assert_ne!(*token, earlier);

        let length = token.len();
        let mut connection = session.connect("api.test");
        for rest in [
            format!("Origin: {token}\r\nCookie: {token}\r\nX-Api-Key: {token}\r\n\r\n"),
            format!("Content-Length: {length}\r\n\r\n{token}"),
            format!("Authorization: {token}\r\n\r\n"),
            format!("Authorization: Bearer {token}x\r\n\r\n"),
            format!("Authorization: Echo {token}\r\n\r\n"),
            format!("Authorization: Bearer {earlier}\r\n\r\n"),
            "Authorization: Bearer a-session's-own\r\n\r\n".to_owned(),
        ] {
            let request = format!("POST /{token}?key={token} HTTP/1.1\r\nHost: api.test\r\n{rest}");
            has(&exchange(&mut connection, &request), &["200 OK"]);
            assert_eq!(mock.take(), request);
        }

        // Beside a token that is swapped, the others stay as they are.
        let header = session.bearer("MY_KEY");
        let request = format!(
            "POST /{token} HTTP/1.1\r\nHost: api.test\r\n{header}Accept-Encoding: identity\r\nContent-Length: {length}\r\n\r\n{token}"
        );
        exchange(&mut connection, &request);
        assert_eq!(mock.take(), request.replace(&header, &bearer(KEY)));

        // The client follows a redirect, and the proxy does not.
        has(
            &session.ask("api.test", "GET /moved", &header),
            &["307 Moved"],
        );
        lacks(&mock.take(), "other.test");
    });
}

#[test]
fn a_request_that_could_bring_the_key_back_or_take_it_elsewhere_is_refused() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = with_mock(World::plain());
        let log = w.path("audit.jsonl");
        let session = Session::with_key(&w, args!["--audit-log", log]);
        let header = session.bearer("MY_KEY");
        let own = "Host: api.test\r\n";
        let long = format!("{own}X-Long: {}\r\n", "a".repeat(33 * 1024));
        let many = format!("{own}{}", "X-Many: a\r\n".repeat(130));
        let cases = [
            (
                "GET /",
                "Host: other.test\r\n",
                "421",
                "leads to api.test:443",
            ),
            (
                "GET /",
                "Host: api.test:8443\r\n",
                "421",
                "must name that host",
            ),
            (
                "GET /",
                "Host: api.test\r\nHost: other.test\r\n",
                "421",
                "must name",
            ),
            ("GET /", "", "421", "must name"),
            ("GET https://other.test/", own, "421", "must name"),
            ("TRACE /", own, "405", "TRACE is not passed on"),
            ("trace /", own, "405", "TRACE is not passed on"),
            (
                "POST /",
                &format!("{own}X-HTTP-Method-Override: TRACE\r\n"),
                "403",
                "override",
            ),
            (
                "GET /",
                &format!("{own}{header}"),
                "403",
                "authorization twice",
            ),
            (
                "POST /api/oauth/claude_cli/create_api_key",
                own,
                "403",
                "a new key",
            ),
            (
                "POST /v1//organization/API%5Fkeys/",
                own,
                "403",
                "a new key",
            ),
            ("GET /a/../b", own, "403", "several ways"),
            (
                "GET /",
                &long,
                "431",
                "limited to 32768 bytes and 128 headers",
            ),
            (
                "GET /",
                &many,
                "431",
                "limited to 32768 bytes and 128 headers",
            ),
        ];
        for (call, headers, status, message) in cases {
            let request = format!("{call} HTTP/1.1\r\n{headers}{header}\r\n");
            let response = exchange(&mut session.connect("api.test"), &request);
            has(
                &response,
                &[&format!("HTTP/1.1 {status}"), "inbounds: ", message],
            );
            assert_eq!(mock.take(), "", "{call}");
        }
        session.ask("api.test", "POST /secret-path", &header);
        has(&mock.take(), &[KEY]);

        let mut lines = records(&w, &log);
        assert_eq!(
            lines.remove(0)["credentials"][0]["hosts"][0],
            "api.test:443"
        );
        let allowed = lines.pop().unwrap();
        assert_eq!(lines.len(), cases.len());
        assert!(
            lines
                .iter()
                .all(|line| line["allowed"] == false && line["reason"].is_string())
        );
        for (field, value) in [
            ("event", "credential"),
            ("credential", "MY_KEY"),
            ("host", "api.test"),
            ("method", "POST"),
        ] {
            assert_eq!(allowed[field], value);
        }
        assert_eq!(allowed["allowed"], true);
        for secret in [KEY, MARK, "secret-path"] {
            lacks(&w.read(&log), secret);
        }
    });
}

#[test]
fn an_event_arrives_before_the_server_sends_the_next() {
    in_own_network(|| {
        let received = Arc::new(Barrier::new(2));
        let awaited = received.clone();
        Mock::answering(move |_, connection| {
            send(
                connection,
                "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
            );
            for number in 0..3 {
                send(connection, &format!("9\r\ndata: {number}\n\n\r\n"));
                awaited.wait();
            }
            send(connection, "0\r\n\r\n");
        });
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let mut connection = session.connect("api.test");
        let header = session.bearer("MY_KEY");
        exchange(
            &mut connection,
            &format!("GET / HTTP/1.1\r\nHost: api.test\r\n{header}\r\n"),
        );
        let mut events = connection
            .lines()
            .map(Result::unwrap)
            .filter(|line| line.starts_with("data"));
        for number in 0..3 {
            assert_eq!(events.next().unwrap(), format!("data: {number}"));
            received.wait();
        }
    });
}

#[test]
fn a_websocket_gets_the_key_and_no_other_upgrade_is_offered() {
    in_own_network(|| {
        let mock = Mock::answering(|request, connection| {
            if !request.contains("Upgrade") {
                return reply(connection, "200 OK", "");
            }
            send(
                connection,
                "HTTP/1.1 101 Yes\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhi",
            );
            let mut frame = String::new();
            connection.read_line(&mut frame).unwrap();
            send(connection, &frame);
        });
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let header = session.bearer("MY_KEY");
        let offer = |protocol| format!("{header}Connection: Upgrade\r\nUpgrade: {protocol}\r\n");
        has(
            &session.ask("api.test", "GET /", &offer("h2c")),
            &["200 OK"],
        );
        lacks(&mock.take(), "h2c");

        let mut socket = session.connect("api.test");
        let request = format!(
            "GET / HTTP/1.1\r\nHost: api.test\r\n{}\r\n",
            offer("websocket")
        );
        has(&exchange(&mut socket, &request), &["101"]);
        has(&mock.take(), &[&bearer(KEY)]);
        send(&mut socket, &header);
        let mut echoed = vec![0; 2 + header.len()];
        socket.read_exact(&mut echoed).unwrap();
        assert_eq!(String::from_utf8(echoed).unwrap(), format!("hi{header}"));
    });
}

#[test]
fn a_connection_outlives_the_servers_end_of_it() {
    in_own_network(|| {
        // It closes each connection after one response, without having said so.
        let mock = Mock::answering(|_, connection| {
            reply(connection, "200 OK", "ok");
            *connection.get_mut() = Box::new(std::io::Cursor::new(Vec::new()));
        });
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let request = request_with_key(&session);
        let mut connection = session.connect("api.test");
        has(&exchange(&mut connection, &request), &["200 OK"]);
        // The proxy may not have seen the end yet, and then one request fails as it would directly.
        let mut later = (0..2).map(|_| exchange(&mut connection, &request));
        assert!(later.any(|response| response.contains("200 OK")));
        assert_eq!(mock.take().matches(KEY).count(), 2);
    });
}

#[test]
fn if_the_proxy_dies_requests_fail() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = with_mock(World::plain());
        let session = Session::with_key(&w, args![]);
        let request = request_with_key(&session);
        let mut open = session.connect("api.test");
        has(&exchange(&mut open, &request), &["200 OK"]);
        mock.take();

        kill(the_proxy(&w), Signal::SIGKILL).unwrap();
        wait_until("the port is closed", || {
            session.inside.connect("proxy").is_none()
        });
        assert_eq!(exchange(&mut open, &request), "");
        assert_eq!(mock.take(), "");
    });
}

#[test]
fn another_local_user_cannot_use_the_proxy() {
    in_own_network(|| {
        let mock = Mock::start();
        for w in World::users()
            .needing(Need::RealRoot)
            .needing(Need::User(User::Plain))
            .map(with_mock)
        {
            let session = Session::with_key(&w, args![]);
            let address = session.env["HTTPS_PROXY"].trim_start_matches("http://");
            // This process is root, and the launch is another user's.
            let stranger = std::net::TcpStream::connect(address).unwrap();
            let request = "CONNECT api.test:443 HTTP/1.1\r\n\r\n";
            assert_eq!(crate::network::lab::ask(stranger, request), "");
            session.ask("api.test", "GET /", &session.bearer("MY_KEY"));
            assert_eq!(mock.take().matches(KEY).count(), 1);
        }
    });
}

#[test]
fn a_use_that_cannot_be_recorded_is_refused() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = with_mock(World::plain());
        let log = w.path("audit.jsonl");
        let session = Session::with_key(&w, args!["--audit-log", log]);
        let header = session.bearer("MY_KEY");
        has(&session.ask("api.test", "GET /", &header), &["200 OK"]);
        mock.take();

        let limit = format!("--fsize={}", log.metadata().unwrap().len());
        for helper in w.helpers() {
            w.bare(args!["prlimit", limit, format!("--pid={helper}")])
                .run()
                .ok();
        }
        has(
            &session.ask("api.test", "GET /", &header),
            &["503", "cannot write the audit log"],
        );
        assert_eq!(mock.take(), "");
    });
}

#[test]
fn a_users_limits_on_a_known_key_hold_in_each_of_its_headers() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = with_mock(World::plain());
        w.user_policy(
            "[[credential]]\nvariables = ['ANTHROPIC_API_KEY']\nhosts = ['api.anthropic.com']\n\
             only = ['/v1/*']\nrefuse = ['/v1/files*']",
        );
        let session = Session::start(&w, args![], &[("ANTHROPIC_API_KEY", KEY)]);
        let own = format!("X-Api-Key: {}\r\n", session.env["ANTHROPIC_API_KEY"]);
        for header in [own, session.bearer("ANTHROPIC_API_KEY")] {
            let ask = |call| session.ask("api.anthropic.com", call, &header);
            has(&ask("GET /v1/files"), &["403"]);
            has(&ask("GET /v2/messages"), &["403"]);
            assert_eq!(mock.take(), "");
            has(&ask("GET /v1/messages"), &["200 OK"]);
            has(&mock.take(), &[KEY]);
        }
    });
}
