//! The other tests mean something only if their surroundings are what they claim to be.

use crate::support::*;

#[test]
fn a_bare_command_runs_as_the_chosen_user_in_a_clean_environment() {
    for w in World::users() {
        w.fake_agent("agent");
        let seen = w.bare(args!["agent", "a b"]).run().ok().json();
        assert_eq!(strings(&seen["argv"]), ["a b"]);
        assert_eq!(seen["env"]["CARGO_MANIFEST_DIR"], serde_json::Value::Null);
        let status = &seen["status"];
        assert!(
            status["Uid"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{}\t", w.user.uid()))
        );
        assert_eq!(
            status["CapEff"] == "0000000000000000",
            w.user == User::Plain
        );
        w.bare(args!["probe", "write", w.secret, ",", "create", "new"])
            .run()
            .ok();
        w.bare(args!["probe", "read", "missing"])
            .run()
            .denied()
            .prints("ENOENT");
    }
}

#[test]
fn a_worlds_own_etc_is_seen_only_by_its_commands() {
    for w in World::users().needing(Need::OwnMounts) {
        w.etc_file("only-in-this-world", "here");
        w.bare(args!["cat", "/etc/only-in-this-world"])
            .run()
            .ok()
            .prints("here");
        assert!(!std::path::Path::new("/etc/only-in-this-world").exists());
    }
}

#[test]
fn a_command_on_a_pty_has_it_as_its_controlling_terminal() {
    for w in World::users() {
        let mut pty = w
            .bare(args![
                "sh",
                "-c",
                "stty size; read x </dev/tty; echo got $x"
            ])
            .pty();
        pty.expect("24 80");
        pty.send("it\n");
        pty.wait().ok().prints("got it");
    }
}

#[test]
fn a_test_that_is_left_with_no_world_says_so_and_fails_in_ci() {
    const NAME: &str = "harness::a_test_that_is_left_with_no_world_says_so_and_fails_in_ci";
    const AGAIN: &str = "INBOUNDS_TEST_NO_WORLD";
    if std::env::var_os(AGAIN).is_some() {
        let worlds = World::users().needing(Need::Abi(u32::MAX));
        assert_eq!(worlds.into_iter().count(), 0);
        return;
    }
    let mut again = std::process::Command::new(std::env::current_exe().unwrap());
    again.args([NAME, "--exact"]).env(AGAIN, "1");

    let local = again.env_remove("CI").output().unwrap();
    let said = String::from_utf8_lossy(&local.stderr);
    assert!(local.status.success(), "{local:?}");
    assert!(said.contains("NOT RUN") && said.contains("Abi("), "{said}");

    let in_ci = again.env("CI", "1").output().unwrap();
    let said = String::from_utf8_lossy(&in_ci.stdout);
    assert!(!in_ci.status.success(), "{in_ci:?}");
    assert!(said.contains("cannot run in CI"), "{said}");
}

#[test]
fn the_matrix_has_each_of_the_three_hosts() {
    let all = Host::all();
    for wanted in [Host::NEWEST, Host::DESKTOP, Host::RESTRICTED] {
        let same = |host: &Host| host.abi() == wanted.abi() && host.namespaces == wanted.namespaces;
        assert!(all.iter().any(same), "{wanted:?} is not in {all:?}");
    }
}
