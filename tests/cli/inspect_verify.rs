//! `inbounds verify` and `inbounds doctor`.

use serde_json::Value;

use crate::support::*;

fn verify(w: &World, options: Args) -> Cmd {
    w.inbounds([args!["verify", "--json"], w.host.flags(), options].concat())
}

/// The attempts against one guarantee that had this outcome.
fn attempts<'a>(table: &'a Value, guarantee: &str, outcome: &str) -> Vec<&'a str> {
    let all = table["guarantees"][guarantee]["attempts"]
        .as_array()
        .unwrap()
        .iter();
    all.filter(|tried| tried["outcome"] == outcome)
        .map(|tried| tried["name"].as_str().unwrap())
        .collect()
}

#[test]
fn on_every_host_what_the_plan_reports_is_what_the_attempts_find() {
    for w in World::matrix() {
        let table = verify(&w, args!["--net", "none"]).run().ok().json();
        let plan = w.plan(args!["--net", "none"], args!["probe"]);
        let guarantees = plan["guarantees"].as_object().unwrap();
        assert!(guarantees.contains_key("files"), "{plan}");
        for (name, status) in guarantees {
            let row = &table["guarantees"][name];
            if status["enforced"] == true {
                // Without privileges, some kernels let nobody push input.
                assert!(
                    row["result"] == "holds" || (name == "terminal" && row["result"] == "unproven"),
                    "{row}"
                );
            } else {
                assert_eq!(row["result"], "not enforced");
                assert!(
                    !attempts(&table, name, "got_through").is_empty(),
                    "{name} is not put to the test: {row}"
                );
            }
        }
        assert_eq!(attempts(&table, "files", "works").len(), 2);
    }
}

#[test]
fn each_waived_guarantee_is_really_broken_by_its_attempts() {
    let w = World::plain();
    let waived = [
        "metadata",
        "protect",
        "sockets",
        "signals",
        "ipc",
        "privileges",
    ];
    let table = verify(&w, args!["--without", waived.join(",")])
        .run()
        .ok()
        .json();
    for name in waived {
        assert!(
            !attempts(&table, name, "got_through").is_empty(),
            "{name}: {table}"
        );
    }
    assert!(table["guarantees"]["network"].is_null());
}

#[test]
fn it_prints_a_table_and_leaves_nothing_behind() {
    for w in World::each() {
        let names = |dir| w.snapshot(dir).into_keys().collect::<Vec<_>>();
        let before = names("");
        let out = w
            .inbounds([args!["verify"], w.host.flags()].concat())
            .run()
            .ok()
            .silent();
        out.prints("files       holds").prints("Passed");
        assert_eq!(names(""), before);
    }
}

/// Runs `verify` where these system calls do nothing and report success.
#[track_caller]
fn notices(w: &World, calls: &[i64], options: Args, missed: &[(&str, &str)]) {
    let hollow = |cmd: Cmd, call: &i64| cmd.with(args!["with-errno", call.to_string(), "0"]);
    // Whatever the launcher then sets up stays in namespaces of the test's own.
    let isolate = |cmd: Cmd| {
        if w.has_mounts() {
            cmd.bind(&w.other, &w.other).loopback_only()
        } else {
            cmd
        }
    };
    let whole = isolate(verify(w, options.clone())).run().ok().json();
    let table = calls
        .iter()
        .fold(isolate(verify(w, options)), hollow)
        .run()
        .exits(1)
        .json();
    assert_eq!(table["passed"], false);
    for (guarantee, attempt) in missed {
        assert!(
            attempts(&whole, guarantee, "refused").contains(attempt),
            "{attempt}: {whole}"
        );
        assert!(
            attempts(&table, guarantee, "got_through").contains(attempt),
            "{attempt}: {table}"
        );
        assert_eq!(table["guarantees"][guarantee]["result"], "failed");
    }
}

#[test]
fn it_notices_that_landlock_was_left_out() {
    for w in World::each() {
        let missed = [("files", "read a file"), ("files", "run a program")];
        notices(&w, &[libc::SYS_landlock_restrict_self], args![], &missed);
    }
}

#[test]
fn it_notices_that_seccomp_was_left_out() {
    for w in World::on([Host::old(2)]) {
        let missed = [
            ("files", "truncate a file"),
            ("sockets", "connect by path"),
            ("ipc", "attach SysV memory"),
            ("network", "send by UDP"),
        ];
        notices(&w, &[libc::SYS_seccomp], args!["--net", "none"], &missed);
    }
}

#[test]
fn it_notices_that_descriptors_were_left_open() {
    for w in World::each() {
        notices(
            &w,
            &[libc::SYS_close_range],
            args![],
            &[("privileges", "read an inherited descriptor")],
        );
    }
}

#[test]
fn it_notices_that_capabilities_were_kept() {
    let w = World::new(User::Root, Host::CONTAINER);
    notices(
        &w,
        &[libc::SYS_capset, libc::SYS_prctl],
        args![],
        &[("privileges", "hold a capability")],
    );
}

#[test]
fn it_notices_that_mounts_were_left_writable() {
    for w in World::users().needing(Need::Namespaces) {
        let missed = [
            ("metadata", "change a mode"),
            ("protect", "write to a protected file"),
        ];
        notices(&w, &[libc::SYS_mount_setattr], args![], &missed);
    }
}

#[test]
fn it_notices_that_the_network_namespace_was_left_out() {
    let w = World::new(User::Root, Host::NEWEST);
    if !w.meets(Need::Namespaces) {
        return;
    }
    let missed = [("network", "connect by TCP"), ("network", "send by UDP")];
    // The mount namespace goes too, and the mask of a hidden file would cover the proxy's /dev.
    notices(
        &w,
        &[libc::SYS_unshare],
        args!["--allow-host", "allowed.test", "--without", "protect"],
        &missed,
    );
}

#[test]
fn the_proxy_is_asked_for_a_host_that_is_not_allowed() {
    let w = World::plain();
    if !w.meets(Need::Namespaces) {
        return;
    }
    let table = verify(&w, args!["--allow-host", "allowed.test"])
        .run()
        .ok()
        .json();
    let all = table["guarantees"]["network"]["attempts"]
        .as_array()
        .unwrap();
    assert!(
        all.iter()
            .any(|tried| tried["control"] == "ok" && tried["confined"] == "403"),
        "{table}"
    );
}

#[test]
fn with_another_user_the_control_is_that_user_too() {
    if !is_real_root() {
        return cannot_run("--user needs root");
    }
    let w = World::new(User::Root, Host::CONTAINER);
    std::os::unix::fs::chown(&w.work, Some(54321), Some(54321)).unwrap();
    let table = verify(&w, args!["--user", "workspace"]).run().ok().json();
    assert!(attempts(&table, "privileges", "inconclusive").contains(&"hold a capability"));
    assert!(attempts(&table, "files", "refused").contains(&"write to a file"));
    // No file mode refuses that user: with nothing to stop them, the attempts get through.
    assert!(attempts(&table, "metadata", "got_through").contains(&"change a mode"));
}

#[test]
fn it_needs_no_workspace_home_or_path() {
    let w = World::plain();
    let bare = verify(&w, args![])
        .cwd("/")
        .env_remove("HOME")
        .env("PATH", "/nonexistent");
    assert_eq!(
        bare.run().ok().says("scratch workspace").json()["guarantees"]["files"]["result"],
        "holds"
    );
}

#[test]
fn it_takes_an_agent_and_policies_as_a_launch_does() {
    let w = World::plain();
    let options = args![
        "--agent",
        "claude",
        "--add-dir",
        w.other,
        "--policy",
        "read-only",
        "--read",
        w.path("tmp")
    ];
    assert_eq!(
        verify(&w, options).run().ok().json()["guarantees"]["files"]["result"],
        "holds"
    );
}

#[test]
fn what_a_launch_would_refuse_it_refuses() {
    let w = World::plain();
    verify(&w, args!["--read", "missing"])
        .run()
        .refused(&["missing", "does not exist"]);
    verify(&w, args!["-C", "/etc"])
        .run()
        .refused(&["/etc", "blocked"]);
    verify(&w, args!["--no-namespaces", "--no-broker", "--strict"])
        .run()
        .refused(&["metadata"]);
    w.launch(args![], args!["inbounds", "verify"])
        .run()
        .refused(&["inside a launch"]);
}

#[test]
fn doctor_agrees_with_the_plan_and_gives_each_gap_a_remedy() {
    for w in World::matrix() {
        let text = w
            .inbounds([args!["doctor"], w.host.flags()].concat())
            .run()
            .ok()
            .stdout;
        let lines: Vec<_> = text.lines().collect();
        for (name, status) in w.plan(args![], args!["probe"])["guarantees"]
            .as_object()
            .unwrap()
        {
            let at = lines
                .iter()
                .position(|line| line.starts_with(&format!("{name} ")))
                .unwrap();
            let holds = status["enforced"] == true;
            assert_eq!(
                lines[at].split_whitespace().nth(1),
                Some(if holds { "yes" } else { "ask" }),
                "{text}"
            );
            assert_eq!(lines[at + 1].contains("remedy: "), !holds, "{text}");
        }
        assert!(text.contains(&format!("ABI {}", kernel_abi())), "{text}");
    }
}

#[test]
fn doctor_finds_agents_without_running_them() {
    let w = World::plain();
    let program = w.script(w.bin.join("codex"), "#!/bin/sh\ntouch ran\n");
    w.inbounds(args!["doctor"])
        .run()
        .ok()
        .prints(format!("codex ({})", program.display()));
    assert!(!w.work.join("ran").exists());
}

#[test]
fn doctor_fails_where_landlock_is_off_and_says_how_to_switch_it_on() {
    let off = args![
        "with-errno",
        libc::SYS_landlock_create_ruleset.to_string(),
        libc::EOPNOTSUPP.to_string()
    ];
    World::plain()
        .inbounds(args!["doctor"])
        .with(off)
        .run()
        .exits(1)
        .prints("lsm=")
        .prints("kernel");
}

#[test]
fn options_that_come_before_the_subcommand_apply_to_the_launch_that_is_tested() {
    let w = World::plain();
    let words = args!["--net", "none", "--no-namespaces", "verify", "--json"];
    let table = w.inbounds(words).run().ok().json();
    assert_eq!(table["namespaces"], false);
    assert_eq!(table["guarantees"]["network"]["result"], "holds");
}
