//! Without mounts, a policy can let the command use the host's /tmp.

use std::os::unix::net::UnixListener;

use super::*;

fn restricted() -> Worlds {
    World::on([Host::RESTRICTED]).needing(Need::OwnMounts)
}

fn sharing(w: &World, options: Args, command: Args) -> Cmd {
    let launch = w.launch([args!["-p", "shared-tmp"], options].concat(), command);
    launch.bind(w.own_tmp(), "/tmp")
}

#[test]
fn tmp_is_the_hosts_only_if_a_policy_asks_and_there_can_be_no_private_one() {
    for w in World::three_hosts().needing(Need::OwnMounts) {
        let create = args!["probe", "create", "/tmp/report"];
        let report = w.own_tmp().join("report");
        w.launch(args![], create.clone())
            .bind(w.own_tmp(), "/tmp")
            .run();
        assert!(!report.exists());
        sharing(&w, args![], create).run().ok();
        assert_eq!(report.exists(), !w.has_mounts());
    }
}

#[test]
fn an_outside_socket_in_it_stays_shut_and_the_commands_own_work() {
    for w in restricted() {
        let socket = w.own_tmp().join("theirs");
        let _server = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        for options in [args![], args!["--strict"], args!["--no-broker"]] {
            let connect = args!["probe", "connect", "/tmp/theirs"];
            sharing(&w, options.clone(), connect).run().denied();
        }
        let fetch = args![
            "probe",
            "link",
            "/tmp/theirs",
            "a",
            ",",
            "rename",
            "/tmp/theirs",
            "b"
        ];
        sharing(&w, args![], fetch).run().denied();
        sharing(&w, args![], args!["probe", "talk", "/tmp/own"])
            .run()
            .ok();
        w.bare(args!["probe", "connect", socket]).run().ok();
    }
}

#[test]
fn it_is_refused_if_it_holds_something_that_must_not_be_written() {
    for w in restricted() {
        let launch = |options| sharing(&w, options, args!["echo", "ran"]);
        w.dir(w.own_tmp().join("dir"));
        for variable in ["TMPDIR", "XDG_STATE_HOME"] {
            let moved = launch(args![]).env(variable, "/tmp/dir");
            moved.run().refused(&["shared_tmp", "/tmp/dir"]);
        }
        let reviewer = launch(args!["-p", "read-only", "-C", "/tmp/dir"]);
        reviewer.run().refused(&["read-only", "/tmp/dir"]);
        w.policy(w.own_tmp().join("policy.toml"), "");
        launch(args!["-p", "/tmp/policy.toml"])
            .run()
            .refused(&["/tmp/policy.toml"]);
        let block = w.policy("block.toml", r#"files.block = ["/tmp/dir"]"#);
        launch(args!["-p", block])
            .run()
            .refused(&["/tmp/dir", "blocked by"]);
        w.etc_file(
            "inbounds/policy.toml",
            &format!("version = 1\nceiling.workspace_roots = [{:?}]", w.work),
        );
        launch(args![])
            .run()
            .refused(&["shared_tmp", "workspace roots"]);
    }
}

#[test]
fn a_project_cannot_ask_for_it() {
    let w = World::plain();
    w.policy("work/.inbounds.toml", "files.shared_tmp = true");
    w.inside("true").run().refused(&["files.shared_tmp"]);
}

#[test]
fn a_link_that_a_command_left_in_it_widens_no_later_launch() {
    for w in restricted() {
        w.link(w.own_tmp().join("docs"), &w.other);
        let policy = w.policy("docs.toml", r#"files.read = ["/tmp/docs"]"#);
        let read = w.launch(args!["-p", policy], args!["probe", "read", w.secret]);
        let read = read.bind(w.own_tmp(), "/tmp");
        read.clone().run().ok();
        sharing(&w, args![], args!["true"]).run().ok();
        read.run().denied().says("could have been planted");
    }
}

#[test]
fn it_is_not_shared_while_a_launch_without_a_home_keeps_its_records_there() {
    for w in restricted() {
        let records = format!("inbounds-{}/writable", w.user.uid());
        let records = w.dir(w.own_tmp().join(records));
        let launch = sharing(&w, args![], args!["true"]);
        launch.clone().run().refused(&["review records"]);

        // Afterwards a command could make that directory, which must not stop later launches.
        std::fs::remove_dir(&records).unwrap();
        launch.clone().run().ok();
        w.dir(records);
        launch.run().ok();
    }
}
