//! `inbounds trace`.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use nix::sys::signal::Signal;

use crate::saved_paths::paste_commands;
use crate::support::*;

fn trace(w: &World, options: Args, command: Args) -> Cmd {
    w.subcommand(args!["trace"], options, command)
}

/// The ready flags at the end of a trace, and what follows them.
fn suggestions(out: &Out) -> (&str, &str) {
    let parts = out
        .stderr
        .split_once("As flags:\n")
        .and_then(|(_, rest)| rest.split_once('\n'));
    parts.unwrap_or_else(|| panic!("nothing is suggested: {out:?}"))
}

#[test]
fn what_no_command_saves_can_be_appended_to_a_policy_that_has_the_same_key() {
    for w in World::three_hosts() {
        let _listener = UnixListener::bind(w.other.join("socket")).unwrap();
        w.own(&w.other);
        let policy = w.user_policy("[files]\nsockets = []");
        let connect = args!["probe", "connect", "../other/socket"];
        let traced = trace(&w, args![], connect.clone()).run().denied();
        let (_, section) = traced
            .stderr
            .split_once("append to your policy:\n")
            .unwrap();
        w.file(&policy, w.read(&policy) + section);
        w.launch(args![], connect).run().ok();
    }
}

#[test]
fn the_flags_and_the_commands_each_make_the_command_work() {
    for w in World::each() {
        let odd = w.file("odd/it's \"a\" ${b} \\ $(touch c)\n\u{202e}", "");
        let out = w.dir("out");
        let program = w.script("tools/run", "#!/bin/sh\n");
        let calls = args![
            "read",
            "../other/secret",
            ",",
            "read",
            odd,
            ",",
            "mkdir",
            out.join("new"),
            ",",
            "exec",
            program
        ];
        let command = [args!["probe"], calls].concat();
        let traced = trace(&w, args![], command.clone())
            .run()
            .denied()
            .says("4 denied")
            .omits("\u{202e}");
        let (flags, commands) = suggestions(&traced);

        let pasted = format!("inbounds {flags} -- \"$@\"");
        w.bare([args!["bash", "-c", pasted, "bash"], command.clone()].concat())
            .run()
            .ok();
        std::fs::remove_dir(out.join("new")).unwrap();
        paste_commands(&w, commands);
        w.launch(args![], command).run().ok();
        assert!(!w.work.join("c").exists());
    }
}

#[test]
fn denials_in_grandchildren_are_grouped_by_directory() {
    let w = World::plain();
    (0..8).for_each(|number| drop(w.file(format!("data/{number}"), "")));
    let script = "for n in 0 1 2 3 4 5 6 7 0 1; do (cd ../data && cat $n); done";
    let out = trace(&w, args![], args!["sh", "-c", script])
        .run()
        .says("8 denied")
        .says("and 3 more");
    assert_eq!(
        suggestions(&out).0.trim(),
        format!("--read {}", w.path("data").display())
    );
}

#[test]
fn credentials_are_marked_and_never_suggested() {
    let w = World::plain();
    let secrets = [".ssh/id_test", ".netrc", ".tool/credentials.toml"]
        .map(|name| w.file(w.home.join(name), "dummy"));
    let beside = ["a", "b", "c"].map(|name| w.file(w.home.join(".tool").join(name), ""));
    let command = args!["cat"]
        .into_iter()
        .chain(secrets.iter().chain(&beside).map(Into::into))
        .collect();
    let out = trace(&w, args![], command)
        .run()
        .omits("dummy")
        .says("credentials, for which nothing is suggested");
    let files_only: Vec<_> = beside
        .iter()
        .map(|file| format!("--read {}", file.display()))
        .collect();
    assert_eq!(suggestions(&out).0.trim(), files_only.join(" "));
}

#[test]
fn what_would_fail_anyway_and_what_programs_do_without_is_left_out() {
    let w = World::plain();
    let habit = w.file("home/me/.viminfo", "");
    let closed = w.file("other/closed", "");
    w.chmod(&closed, 0);
    let calls = args![
        "probe",
        "read",
        habit,
        ",",
        "read",
        closed,
        ",",
        "read",
        "../missing",
        ",",
        "list",
        ".."
    ];
    trace(&w, args![], calls.clone())
        .run()
        .denied()
        .says("no denials, besides 2")
        .omits("--read");
    trace(&w, args!["--all"], calls)
        .run()
        .says("2 denied")
        .says(".viminfo")
        .omits("closed");
}

#[test]
fn a_file_hidden_by_the_private_tmp_is_a_denial() {
    for w in World::each() {
        let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        w.own(file.path());
        let out = trace(&w, args![], args!["probe", "read", file.path()])
            .run()
            .denied();
        assert_eq!(
            suggestions(&out).0.trim(),
            format!("--read {}", file.path().display())
        );
    }
}

#[test]
fn sockets_are_named_where_the_kernel_gets_as_far_as_the_name() {
    for w in World::on([Host::NEWEST, Host::old(6)]) {
        let socket = w.other.join("socket");
        let _server = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        let traced = |options| trace(&w, options, args!["probe", "connect", socket]).run();
        let flag = format!("--socket {}", socket.display());
        let out = traced(args![]).denied().says(flag);
        if w.host.abi() >= 9 {
            out.says("`sockets` is enforced: Landlock");
        } else {
            out.says("`sockets` is enforced: the broker");
            let closed = traced(args!["--no-broker"]).denied();
            closed.says("make a Unix socket").omits("As flags");
        }
    }
}

#[test]
fn an_outside_abstract_socket_is_listed_and_a_name_that_nobody_has_is_not() {
    use std::os::linux::net::SocketAddrExt;
    for w in World::three_hosts() {
        let name = w.root.to_str().unwrap();
        let connect = args!["probe", "connect", format!("@{name}")];
        let traced = || trace(&w, args![], connect.clone()).run().denied();
        traced().says("no denials");
        let address = std::os::unix::net::SocketAddr::from_abstract_name(name).unwrap();
        let _server = UnixListener::bind_addr(&address).unwrap();
        traced().says("connect to an abstract socket");
    }
}

#[test]
fn a_priority_that_is_refused_for_its_target_is_listed() {
    for w in World::users().needing(Need::Abi(6)) {
        for call in ["setpriority", "sched-setattr", "ioprio"] {
            // The probe is a child of the shell, and the `true` keeps it one.
            let script = format!("sh -c 'exec probe {call} $$'; true");
            let traced = trace(&w, args![], args!["sh", "-c", script]).run();
            traced.says("set the priority").says("--without signals");

            let traced = trace(&w, args![], args!["probe", call, "0"]).run();
            traced.ok().omits("set the priority");
        }
    }
}

#[test]
fn what_the_proxy_and_the_namespace_refuse_is_listed() {
    let w = World::plain();
    if !w.meets(Need::Namespaces) {
        return;
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let script = format!(
        "proxy=${{HTTPS_PROXY##*:}}; exec 3<>/dev/tcp/127.0.0.1/${{proxy%/}}
         printf 'CONNECT other.test:443 HTTP/1.1\\r\\n\\r\\n' >&3; head -1 <&3; \
         : </dev/tcp/127.0.0.1/{port}"
    );
    for log in [args![], args!["--audit-log", w.path("log")]] {
        let options = [args!["--allow-host", "allowed.test"], log].concat();
        let out = trace(&w, options, args!["bash", "-c", script])
            .run()
            .prints("403");
        assert_eq!(
            suggestions(&out).0.trim(),
            format!("--allow-host other.test --allow-port {port}")
        );
    }
}

#[test]
fn input_output_and_status_are_the_commands() {
    let w = World::plain();
    let out = trace(&w, args![], args!["sh", "-c", "cat; exit 42"])
        .stdin("in")
        .run()
        .exits(42)
        .says("no denials");
    assert_eq!(out.stdout, "in");
    trace(&w, args![], args!["sh", "-c", "kill -40 $$"])
        .run()
        .exits(128 + 40);
    trace(&w, args![], args!["no-such-program"])
        .run()
        .exits(127)
        .omits("no denials");
    trace(&w, args!["-C", "/etc"], args!["true"])
        .run()
        .refused(&["blocked"]);
}

#[test]
fn a_signal_ends_the_command_and_the_list_still_comes() {
    let w = World::plain();
    let script = "cat ../other/secret; echo ready; exec sleep 60";
    let mut running = trace(&w, args![], args!["sh", "-c", script]).spawn();
    BufReader::new(running.child().stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    running.signal(Signal::SIGTERM);
    running.wait().exits(128 + 15).says("1 denied");

    let mut terminal = trace(&w, args![], args!["sh", "-c", script]).pty();
    terminal.expect("ready");
    terminal.send("\x03");
    terminal.expect("1 denied");
}

#[test]
fn a_stopped_process_stays_stopped_until_it_is_continued() {
    let script = "sh -c 'kill -STOP $$; echo second' & sleep 0.3; echo first
                  while kill -CONT $! 2>/dev/null; do sleep 0.05; done";
    assert_eq!(
        trace(&World::plain(), args![], args!["sh", "-c", script])
            .run()
            .stdout,
        "first\nsecond\n"
    );
}

#[test]
fn it_follows_a_command_that_becomes_another_user() {
    if !is_real_root() {
        return cannot_run("--user needs root");
    }
    let w = World::new(User::Root, Host::NEWEST);
    trace(
        &w,
        args!["--user", "54321"],
        args!["probe", "read", w.secret],
    )
    .run()
    .denied()
    .says("1 denied");
}

#[test]
fn where_tracing_is_forbidden_nothing_runs() {
    let w = World::plain();
    let forbidden = args![
        "with-errno",
        libc::SYS_ptrace.to_string(),
        libc::EPERM.to_string()
    ];
    trace(&w, args![], args!["probe", "create", "ran"])
        .with(forbidden)
        .run()
        .refused(&["ptrace"]);
    assert!(!w.work.join("ran").exists());
}

#[test]
fn a_client_that_does_not_block_is_listed_unless_it_reached_a_server_of_its_own() {
    let w = World::plain();
    if !w.meets(Need::Namespaces) {
        return;
    }
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let run = |calls: Args| {
        trace(
            &w,
            args!["--allow-host", "a.test"],
            [args!["probe"], calls].concat(),
        )
        .run()
    };
    run(args!["tcp-timed", address.to_string()])
        .denied()
        .says(format!("--allow-port {}", address.port()));
    run(args![
        "serve",
        address.to_string(),
        ",",
        "tcp-timed",
        address.to_string()
    ])
    .ok()
    .says("no denials");
}
