//! Which servers get a key, and the ways to them.

use std::io::{BufReader, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::thread;

use super::lab::*;
use crate::support::*;

/// The system trusts nobody.
fn without_roots(w: World) -> World {
    let w = with_mock(w);
    w.etc_file("ssl/certs/ca-certificates.crt", "");
    w
}

fn ask_with(w: &World, variables: &[(&str, &str)]) -> String {
    w.user_policy(POLICY);
    let session = Session::start(w, args![], &[&[("MY_KEY", KEY)], variables].concat());
    session.ask("api.test", "GET /", &session.bearer("MY_KEY"))
}

#[test]
fn a_server_gets_a_key_only_if_a_root_that_no_command_can_write_vouches_for_it() {
    in_own_network(|| {
        let mock = Mock::start();
        let w = without_roots(World::plain());
        has(&ask_with(&w, &[]), &["502", "UnknownIssuer"]);

        let planted = w.file("work/ca.pem", mock_ca());
        let own = w.file(
            "home/me/roots/ca.pem",
            format!("\u{feff}{}", mock_ca().replace('\n', "\r\n")),
        );
        let link = w.link("work/link.pem", &own);
        for file in [&planted, &link] {
            let variables = [("SSL_CERT_FILE", file.to_str().unwrap())];
            has(&ask_with(&w, &variables), &["502", "UnknownIssuer"]);
            w.launch(args!["--credentials", "outside"], args!["true"])
                .env("MY_KEY", KEY)
                .env("SSL_CERT_FILE", file)
                .run()
                .says("a command could have written");
        }
        has(
            &ask_with(&w, &[("SSL_CERT_DIR", w.work.to_str().unwrap())]),
            &["502"],
        );
        assert_eq!(mock.take(), "");

        let dir = own.parent().unwrap();
        for (name, path) in [
            ("SSL_CERT_FILE", &*own),
            ("NODE_EXTRA_CA_CERTS", &own),
            ("SSL_CERT_DIR", dir),
        ] {
            has(
                &ask_with(&w, &[(name, path.to_str().unwrap())]),
                &["200 OK"],
            );
            has(&mock.take(), &[KEY]);
        }
    });
}

#[test]
fn tools_keep_the_roots_that_they_had_and_get_no_private_key() {
    let w = without_roots(World::plain());
    w.user_policy(POLICY);
    let private_key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let own = w.file("home/me/own.pem", private_key + &mock_ca());
    let variables = [
        ("MY_KEY", KEY),
        ("NODE_EXTRA_CA_CERTS", own.to_str().unwrap()),
    ];
    let count = |text: String| text.matches("BEGIN").count();

    let session = Session::start(&w, args![], &variables);
    has(&session.file_of("NODE_EXTRA_CA_CERTS"), &[&mock_ca()]);
    assert_eq!(count(session.file_of("NODE_EXTRA_CA_CERTS")), 2);

    // A variable would override what git's own settings name.
    w.file("home/me/corp.pem", mock_ca());
    w.file("home/me/.gitconfig", "[http]\nsslCAInfo = ~/corp.pem\n");
    let second = Session::start(&w, args![], &variables[..1]);
    has(&second.file_of("GIT_SSL_CAINFO"), &[&mock_ca()]);
    assert_eq!(count(second.file_of("NODE_EXTRA_CA_CERTS")), 1);
    lacks(
        &session.file_of("SSL_CERT_FILE"),
        &second.file_of("NODE_EXTRA_CA_CERTS"),
    );
}

#[test]
fn the_files_of_roots_go_once_their_launch_has_ended() {
    let w = with_mock(World::plain());
    let (running, ended) = (
        Session::with_key(&w, args![]),
        Session::with_key(&w, args![]),
    );
    let files = [&running, &ended].map(|each| std::path::PathBuf::from(&each.env["SSL_CERT_FILE"]));
    drop(ended);
    wait_until("its proxy has ended", || w.helpers().len() == 1);
    Session::with_key(&w, args![]);
    assert_eq!(files.map(|file| file.exists()), [true, false]);
}

#[test]
fn the_key_goes_through_the_companys_proxy_whose_password_stays_outside_too() {
    in_own_network(|| {
        let mock = Mock::start();
        let asked = Arc::new(Mutex::new(String::new()));
        let seen = asked.clone();
        serve(&format!("{PUBLIC}:3128"), move |mut client| {
            *seen.lock().unwrap() += &read_head(&client);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect((PUBLIC, 443)).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| std::io::copy(&mut &client, &mut &server));
                let _ = std::io::copy(&mut &server, &mut &client);
            });
        });
        let upstream = format!("http://me:dummy-password@{PUBLIC}:3128");
        for w in World::three_hosts()
            .needing(Need::User(User::Plain))
            .map(with_mock)
        {
            // Only the company's proxy can look names up.
            w.etc_file("hosts", "");
            w.user_policy(POLICY);
            for options in [args![], args!["--allow-host", "*.test"]] {
                let variables = [
                    ("MY_KEY", KEY),
                    ("HTTPS_PROXY", &upstream),
                    ("http_proxy", &upstream),
                ];
                let session = Session::start(&w, options, &variables);
                lacks(&format!("{:?}", session.env), "dummy-password");
                session.ask("api.test", "GET /", &session.bearer("MY_KEY"));
                has(&mock.take(), &[KEY]);
                session.ask("other.test", "GET /", &session.bearer("MY_KEY"));
                has(&mock.take(), &[MARK]);
                let asked = std::mem::take(&mut *asked.lock().unwrap());
                has(
                    &asked,
                    &[
                        "CONNECT api.test:443",
                        "CONNECT other.test:443",
                        "Proxy-Authorization",
                    ],
                );
            }
        }
    });
}

#[test]
fn no_proxy_keeps_its_entries_except_those_that_would_bypass_a_key() {
    let w = with_mock(World::plain());
    w.user_policy(POLICY);
    let variables = [
        ("MY_KEY", KEY),
        ("no_proxy", "corp.example, .test,10.0.0.0/8,*"),
    ];
    let session = Session::start(&w, args![], &variables);
    assert_eq!(
        session.env["NO_PROXY"],
        "corp.example,10.0.0.0/8,localhost,127.0.0.1,::1"
    );
    assert!(!session.env.contains_key("HTTP_PROXY"));
}

/// The ways in which clients ask for `http://127.0.0.1:4000/`. Without an allowlist, only the
/// proxy's own port leads to the proxy.
fn ask_gateway(session: &Session, has_allowlist: bool) -> Vec<String> {
    let rest = format!(
        "HTTP/1.1\r\nHost: localhost:4000\r\n{}\r\n",
        session.bearer("ANTHROPIC_AUTH_TOKEN")
    );
    let mut ways = vec![
        (
            session.inside.proxy(),
            format!("GET http://localhost:4000/ {rest}"),
        ),
        (
            session.inside.tunnel("127.0.0.1:4000"),
            format!("GET / {rest}"),
        ),
    ];
    if has_allowlist {
        ways.push((
            session.inside.connect("127.0.0.1:4000").unwrap(),
            format!("GET / {rest}"),
        ));
    }
    let ask = |(stream, request): (TcpStream, String)| {
        exchange(&mut BufReader::new(Box::new(stream)), &request)
    };
    ways.into_iter().map(ask).collect()
}

fn gateway_session(w: &World, options: Args) -> Session {
    let variables = [
        ("ANTHROPIC_AUTH_TOKEN", KEY),
        ("ANTHROPIC_BASE_URL", "http://127.0.0.1:4000"),
    ];
    Session::start(w, [args!["-p", "claude"], options].concat(), &variables)
}

/// A server of the world's user at port 4000, which prints each request that it gets.
fn gateway(bind: &str) -> Args {
    let script = format!(
        "import socket\n\
         server = socket.create_server({bind})\n\
         open('listening', 'w').close()\n\
         while True:\n    \
             client = server.accept()[0]\n    \
             request = client.recv(9999)\n    \
             client.sendall(b'HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s' % (len(request), request))"
    );
    args!["/usr/bin/python3", "-c", script]
}

fn listening(w: &World, server: Cmd) -> Running {
    let running = server.spawn();
    wait_until("it listens", || {
        std::fs::remove_file(w.work.join("listening")).is_ok()
    });
    running
}

const USUAL: &str = "('127.0.0.1', 4000)";

#[test]
fn a_base_url_on_loopback_gets_the_key_over_plain_http() {
    in_own_network(|| {
        for w in World::three_hosts().needing(Need::Program("python3")) {
            let _server = listening(&w, w.bare(gateway(USUAL)));
            for (options, has_allowlist) in [(args![], false), (args!["-p", "offline-tools"], true)]
            {
                for echoed in ask_gateway(&gateway_session(&w, options), has_allowlist) {
                    has(&echoed, &[&bearer(KEY)]);
                }
            }
        }
    });
}

#[test]
fn no_key_goes_to_a_listener_that_is_or_could_be_a_commands() {
    in_own_network(|| {
        let worlds = World::on([Host::NEWEST, Host::RESTRICTED]);
        for w in worlds.needing(Need::Program("python3")) {
            let is_refused = |session: &Session| {
                for response in ask_gateway(session, false) {
                    has(&response, &["502", "no key goes there"]);
                }
            };
            // The user's server ends during the launch, and a command takes its port.
            let users = listening(&w, w.bare(gateway(USUAL)));
            let session = gateway_session(&w, args![]);
            has(&ask_gateway(&session, false)[0], &[KEY]);
            drop(users);
            let commands = listening(&w, w.launch(args![], gateway(USUAL)));
            is_refused(&session);

            // The command is still there at the next launch.
            is_refused(&gateway_session(&w, args![]));
            drop(commands);

            let _shared = listening(&w, w.bare(gateway(&format!("{USUAL}, reuse_port=True"))));
            is_refused(&gateway_session(&w, args![]));
        }
    });
}

#[test]
fn a_base_url_keeps_its_port_and_may_have_tls_on_loopback() {
    in_own_network(|| {
        let answer = |_: &str, connection: &mut Connection| reply(connection, "200 OK", "");
        let gateway = Mock::at("127.0.0.1:8443", true, answer);
        let other_port = Mock::at("127.0.0.1:8444", true, answer);
        let w = with_mock(World::plain());
        let variables = [
            ("ANTHROPIC_AUTH_TOKEN", KEY),
            ("ANTHROPIC_BASE_URL", "https://localhost:8443/v1"),
        ];
        let session = Session::start(
            &w,
            args!["-p", "claude", "--allow-port", "8444"],
            &variables,
        );
        for (port, mock, expected) in [(8443, gateway, KEY), (8444, other_port, MARK)] {
            let stream = session
                .inside
                .connect(&format!("127.0.0.1:{port}"))
                .unwrap();
            let mut connection =
                handshake(stream, "localhost", &session.file_of("SSL_CERT_FILE")).unwrap();
            let header = session.bearer("ANTHROPIC_AUTH_TOKEN");
            exchange(
                &mut connection,
                &format!("GET / HTTP/1.1\r\nHost: localhost:{port}\r\n{header}\r\n"),
            );
            has(&mock.take(), &[expected]);
        }
    });
}

#[test]
fn a_base_url_that_a_command_could_have_written_gets_no_key() {
    let w = World::plain();
    w.fake_agent("claude");
    let settings = |host| format!(r#"{{"env": {{"ANTHROPIC_BASE_URL": "https://{host}:8443"}}}}"#);
    w.file("home/me/.claude/settings.json", settings("mine.test"));
    w.file("work/.claude/settings.json", settings("project.test"));
    let plan = || {
        let plan = w.subcommand(
            args!["plan"],
            args!["--credentials", "outside"],
            args!["claude"],
        );
        plan.env("ANTHROPIC_API_KEY", KEY)
            .run()
            .ok()
            .omits("project.test")
    };
    plan().prints("mine.test:8443");

    // With a login inside, a command can write the agent's home.
    let login = w.file("home/me/.claude/.credentials.json", "{}");
    w.launch(args![], args!["claude"]).run().ok();
    std::fs::remove_file(login).unwrap();
    plan().omits("mine.test").prints("could have written");
}
