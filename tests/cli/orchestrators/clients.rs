//! A client runs what its server tells it to, so it has nothing that the server lacks.

use super::*;

/// Listens where tmux would once `listen` exists, and runs until `stop` does.
const SERVER: &str = r#"echo "$TMUX_TMPDIR" >draft; mv draft sockets; probe await listen , \
    listen "$TMUX_TMPDIR/s" , create listening , await stop"#;

fn start_server(w: &World, options: Args) -> Running {
    start_server_for("9889", w, options)
}

fn start_server_for(port: &str, w: &World, options: Args) -> Running {
    let launch = w.launch(options, args!["cao-server", SERVER]);
    let running = launch.env("CAO_API_PORT", port).spawn();
    wait_until("the server starts", || w.work.join("sockets").exists());
    running
}

fn client(w: &World, code: &str) -> Cmd {
    w.launch(args![], args!["cao", code])
}

#[test]
fn a_client_reaches_a_socket_that_its_server_makes_later() {
    for w in three_hosts() {
        let _server = start_server(&w, args![]);
        let code = r#"pwd; touch "$CAO_HOME_DIR/started"
            until [ -e ../listening ]; do sleep 0.01; done; probe connect "$TMUX_TMPDIR/s""#;
        let part = w.dir("work/part");
        let client = client(&w, code).cwd(&part).spawn();
        let has_started = || {
            w.snapshot("home")
                .keys()
                .any(|path| path.ends_with("started"))
        };
        wait_until("the client starts", has_started);
        w.file("work/listen", "");
        client.wait().ok().prints(part);
    }
}

#[test]
fn a_client_has_no_workspace_no_key_and_no_network() {
    for w in three_hosts() {
        let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = service.local_addr().unwrap().port().to_string();
        let _server = start_server_for(&port, &w, args![]);
        w.file("work/secret", "");
        for dir in [&w.work, &w.other] {
            let code = format!("probe list . , read secret , create new , tcp 127.0.0.1:{port}");
            client(&w, &code).cwd(dir).run().denied();
            w.bare(args!["cao", code]).cwd(dir).run().ok();
            std::fs::remove_file(dir.join("new")).unwrap();
        }
        let to_api = client(&w, &format!("probe tcp 127.0.0.1:{port}; env"));
        let to_api = to_api
            .env("CAO_API_PORT", &port)
            .env("ANTHROPIC_API_KEY", "the-key");
        to_api.run().ok().prints("ok\n").omits("the-key");
    }
}

#[test]
fn neither_a_later_server_nor_an_agent_reaches_a_servers_socket() {
    for w in three_hosts() {
        w.file("work/listen", "");
        let _server = start_server(&w, args![]);
        wait_until("the server listens", || w.work.join("listening").exists());
        let connect = format!("probe connect {}/s", w.read("work/sockets").trim());
        client(&w, &connect).run().ok();
        w.launch(args![], args!["cao-server", connect])
            .run()
            .denied();

        let own = r#"export FAKE_DO="probe connect $TMUX_TMPDIR/s"
            probe listen "$TMUX_TMPDIR/s" , create ready , await done >/dev/null &
            probe await ready && $FAKE_DO && claude && touch done && wait"#;
        w.launch(args![], args!["cao-server", own])
            .run()
            .ok()
            .says("EACCES");

        // Those two have ended, so the first is still the one that a client finds.
        client(&w, &connect).run().ok();
    }
}

#[test]
fn a_client_of_a_read_only_server_can_write_no_more_than_that() {
    let w = plain();
    w.user_policy("files.write = ['{root}/other']");
    let write = format!("probe write {}", w.secret.display());
    client(&w, &write).run().ok();
    w.launch(args!["-p", "read-only"], args!["cao-server", "true"])
        .run()
        .ok();
    client(&w, &write).run().denied();
}

#[test]
fn the_sockets_of_a_server_that_ended_long_ago_are_removed() {
    let w = plain();
    let launch = || w.launch(args![], args!["cao-server", r#"printf %s "$TMUX_TMPDIR""#]);
    let old = std::path::PathBuf::from(launch().run().ok().stdout);
    launch().run().ok();
    assert!(old.is_dir());
    let notes = w.home.join(".local/state/inbounds/servers/cao");
    w.bare(args![
        "find",
        notes,
        "-exec",
        "touch",
        "-d",
        "2 days ago",
        "{}",
        "+"
    ])
    .run()
    .ok();
    launch().run().ok();
    assert!(!old.exists());
    assert_eq!(notes.read_dir().unwrap().count(), 1);
}

#[test]
fn a_server_inside_another_launch_removes_old_sockets_too() {
    let script = r#"serve() { inbounds cao-server 'printf %s "$TMUX_TMPDIR"'; }
        old=$(serve) && serve && test -d "$old" &&
        find "$TMPDIR" -path '*/servers/cao/*' -exec touch -d '2 days ago' {} + &&
        serve && test ! -e "$old""#;
    plain().sh(args!["-p", "claude"], script).run().ok();
}

#[test]
fn a_port_that_is_no_number_is_refused() {
    let w = plain();
    client(&w, "true")
        .env("CAO_API_PORT", "http")
        .run()
        .refused(&["CAO_API_PORT", "port"]);
}

#[test]
fn a_client_has_none_of_what_its_servers_options_take_away() {
    for w in three_hosts() {
        let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = service.local_addr().unwrap().port().to_string();
        let secrets = w.file(w.home.join(".aws/cli-agent-orchestrator/.env"), "");
        let tight = w.policy("tight.toml", "env.drop = ['NOTE']");
        let mut options = args!["-p", tight, "--strict", "--net", "none"];
        let mut calls = args![
            "probe",
            "tcp",
            format!("127.0.0.1:{port}"),
            ",",
            "chmod",
            w.secret
        ];
        if w.has_mounts() {
            options.extend(args!["--hide", secrets]);
            calls.extend(args![",", "read", secrets]);
        }
        let _server = start_server_for(&port, &w, options);
        // This grant comes too late for the server.
        w.user_policy("files.read = ['{root}/other']");
        calls.extend(args![",", "read", w.secret]);

        let code = calls.join(" ".as_ref()).into_string().unwrap();
        client(&w, &code).env("CAO_API_PORT", &port).run().denied();
        w.bare(calls).run().ok();
        client(&w, "env")
            .env("NOTE", "the-note")
            .run()
            .ok()
            .omits("the-note");
    }
}

#[test]
fn without_a_confined_server_a_client_reaches_none_and_says_so() {
    for w in three_hosts() {
        let unconfined = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = unconfined.local_addr().unwrap().port().to_string();
        let call = || client(&w, &format!("probe tcp 127.0.0.1:{port}")).env("CAO_API_PORT", &port);
        call().run().denied().says("no confined server is running");
        let on_another_port = start_server(&w, args![]);
        call().run().denied().says("no confined server");
        drop(on_another_port);
        std::fs::remove_file(w.work.join("sockets")).unwrap();

        let server = start_server_for(&port, &w, args![]);
        call().run().ok();
        drop(server);
        call().run().denied().says("no confined server");
    }
}

#[test]
fn a_client_prefers_the_real_server_on_its_own_port() {
    let w = plain();
    let start = |name: &str, options, program, port| {
        let code = format!("printf %s $TMUX_TMPDIR >draft; mv draft {name}; probe await stop");
        let launch = w.launch(options, args![program, "-c", code]);
        let running = launch.env("CAO_API_PORT", port).spawn();
        wait_until("it starts", || w.work.join(name).exists());
        running
    };
    let _running = [
        start("first", args![], "cao-server", "7001"),
        start("second", args![], "cao-server", "7002"),
        start("shell", args!["-p", "cao"], "sh", "7001"),
    ];
    for (port, name) in [("7001", "work/first"), ("7002", "work/second")] {
        let asked = client(&w, "echo $TMUX_TMPDIR").env("CAO_API_PORT", port);
        asked.run().ok().prints(w.read(name));
    }
}

#[test]
fn a_client_leaves_its_servers_copies_of_settings_in_place() {
    for w in three_hosts() {
        w.file(
            w.home.join(".npmrc"),
            "//npm.example.invalid/:_authToken=dummy\nfund=false\n",
        );
        w.file(w.home.join(".gitconfig"), "[user]\nname = Me\n");
        let _server = start_server(&w, args![]);
        let before = w.snapshot(w.home.join(".local/state"));
        assert!(before.keys().any(|path| path.ends_with("npmrc")));
        client(&w, "true").run().ok();
        assert!(before.keys().all(|path| path.symlink_metadata().is_ok()));
    }
}

#[test]
fn a_client_gets_no_host_from_a_policy_and_no_port_that_its_server_does_not_share() {
    for w in three_hosts() {
        w.user_policy("network.allow_hosts = ['example.invalid']\nnetwork.allow_ports = [7001]");
        let _server = start_server(&w, args![]);
        let plan = w.plan(args![], args!["cao"]);
        if w.has_mounts() {
            assert_eq!(plan["network"]["mode"], "none");
            assert!(plan["notices"].to_string().contains("--no-namespaces"));
        } else {
            assert_eq!(strings(&plan["network"]["hosts"]), ["localhost:9889"]);
        }
    }
}
