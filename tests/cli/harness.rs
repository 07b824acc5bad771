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
    if !mounts_work(User::Plain) {
        return cannot_run("needs mount namespaces");
    }
    for w in World::users() {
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
