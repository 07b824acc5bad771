//! Unix sockets are the same on every host.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::enforcement::sockets::listen;

#[test]
fn the_commands_own_sockets_work_wherever_it_may_write() {
    for w in World::matrix() {
        let script = r#"probe talk own , talk "$PWD/own" , talk "$TMPDIR/own" ,
            talk "/dev/shm/$NAME" , listen "@$NAME" , connect "@$NAME""#;
        let script = script.replace('\n', "");
        for options in [args![], strict()] {
            let launch = w.sh(options, &script);
            launch.env("NAME", w.root.file_name().unwrap()).run().ok();
        }
    }
}

#[test]
fn no_socket_is_made_where_the_command_may_not_write() {
    for w in brokered() {
        w.link("work/way-out", &w.other);
        w.denies(
            args!["--read", w.other],
            args!["listen", w.other.join("a"), ",", "listen", "way-out/b"],
        );
    }
}

#[test]
fn a_socket_gets_the_mode_that_the_umask_gives() {
    for w in World::three_hosts() {
        w.sh(args![], "umask 077; probe listen own").run().ok();
        let mode = w.path("work/own").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o700);
    }
}

#[test]
fn an_outside_socket_is_reached_in_a_directory_that_the_user_chose_for_writing() {
    for w in World::three_hosts() {
        let (_in_workspace, _) = listen(&w, "work/server");
        let (_elsewhere, path) = listen(&w, "other/server");
        w.allows(args![], args!["connect", "server"]);
        w.allows(args!["--write", w.other], args!["connect", path]);
    }
}

#[test]
fn a_link_in_the_workspace_does_not_lead_to_an_outside_socket() {
    for w in World::three_hosts() {
        let (_listener, path) = listen(&w, "other/server");
        w.link("work/link", &path);
        w.link("work/dir", &w.other);
        w.denies(
            args!["--read", w.other],
            words("connect link , connect dir/server , connect ../other/server"),
        );
    }
}

#[test]
fn a_named_socket_that_is_replaced_is_shut() {
    for w in World::three_hosts() {
        let (_named, path) = listen(&w, "other/named");
        let (_other, other) = listen(&w, "other/other");
        let calls = args![
            "probe", "create", "ready", ",", "await", "go", ",", "connect", path
        ];
        let running = w.launch(args!["--socket", path], calls).spawn();
        wait_until("the command runs", || w.path("work/ready").exists());
        std::fs::rename(other, &path).unwrap();
        w.file("work/go", "");
        running.wait().exits(1).prints("ok\nok\nEACCES");
        w.bare(args!["probe", "connect", path]).run().ok();
    }
}

/// A stand-in for claude that makes the probe's `calls`. It starts in a part of its home that it may write.
fn as_an_agent(w: &World, options: Args, calls: &str) -> Out {
    w.fake_agent("claude");
    let script = format!(
        "cd ~/.claude/projects; {}",
        calls.replace("WORK", "\"$OLDPWD\"")
    );
    let launch = w.launch(options, args!["claude"]);
    launch.env("FAKE_DO", script).run().ok()
}

#[test]
fn an_outside_socket_in_an_agents_home_stays_shut_and_cannot_be_moved_into_reach() {
    for w in World::three_hosts() {
        w.dir("home/me/.claude/projects/ide");
        let (_listener, path) = listen(&w, "home/me/.claude/projects/ide/server");
        w.dir("work/empty");
        as_an_agent(&w, args![], "probe create ide/file").says("ok");
        let moves = "probe link ide/server WORK/a , rename ide/server WORK/b , \
                     rename ide WORK/c , exchange WORK/empty ide";
        let connects = "probe connect ide/server , connect WORK/a , connect WORK/b , \
                        connect WORK/c/server , connect WORK/empty/server";
        for options in [args!["-q"], args!["-q", "--strict"]] {
            let out = as_an_agent(&w, options, &format!("{moves}; {connects}"));
            let answers: Vec<_> = out.stderr.lines().collect();
            assert_eq!(answers.len(), 9, "{out}");
            assert!(!answers.contains(&"ok"), "{out}");
        }
        w.bare(args!["probe", "link", path, "a", ",", "connect", "a"])
            .run()
            .ok();
    }
}

#[test]
fn a_directory_that_takes_the_name_of_a_chosen_one_is_not_chosen() {
    for w in World::three_hosts() {
        let chosen = w.dir("home/me/.claude/projects/chosen");
        w.dir("home/me/.claude/projects/other");
        let (_listener, _) = listen(&w, "home/me/.claude/projects/other/server");
        let calls = "probe rename chosen old , rename other/server old/server , \
                     rename other chosen >/dev/null; \
                     probe connect chosen/server , connect old/server , connect other/server";
        as_an_agent(&w, args!["-q", "--write", chosen], calls)
            .check(|out| out.stderr.lines().count() == 3, "three answers")
            .check(|out| !out.stderr.contains("ok"), "no connection");
    }
}

#[test]
fn the_command_moves_and_links_its_own_sockets() {
    for w in World::three_hosts().needing(Need::Abi(2)) {
        let calls =
            "mkdir dir , listen a , rename a dir/b , link dir/b c , connect dir/b , connect c";
        w.allows(args![], words(calls));
    }
}

#[test]
fn the_command_moves_and_links_its_own_sockets_in_a_directory_named_as_gits_objects() {
    for w in World::three_hosts().needing(Need::Abi(2)) {
        let calls = "mkdir objects , listen objects/a , rename objects/a objects/b , \
                     link objects/b objects/c , connect objects/b , connect objects/c";
        w.allows(args![], words(calls));
    }
}

#[test]
fn a_socket_that_an_earlier_launch_has_left_is_seen_to_be_stale() {
    for w in brokered() {
        w.dir("home/me/.claude");
        as_an_agent(&w, args![], "probe listen old").says("ok");
        as_an_agent(&w, args![], "probe connect old").says("ECONNREFUSED");
    }
}

#[test]
fn a_connect_that_waits_holds_up_no_other_call() {
    for w in brokered() {
        let stalls: Vec<_> = (0..8).map(|n| format!("stall full-{n} ,")).collect();
        w.allows(args![], words(&format!("{} talk own", stalls.join(" "))));
    }
}
