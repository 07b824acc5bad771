//! The command can neither reach a checkpoint nor turn an undo against the user.

use nix::sys::signal::{Signal, kill};

use super::*;

#[test]
fn the_command_can_neither_read_nor_change_a_checkpoint() {
    for w in World::three_hosts() {
        w.file("work/file", "mine");
        run(&w, "true");
        let list = &stored(&w, ".list")[0];
        let new = folder(&w).join("new");
        w.denies(args![], args!["read", list]);
        w.denies(args![], args!["create", new]);
        let inside = w.sh(args![], "inbounds review --undo").run();
        inside.refused(&["run `inbounds review` outside"]);

        w.user_policy("files.read = ['~/.local']");
        let out = w.sh(args!["--checkpoint"], "true").run();
        out.refused(&["the command could reach the checkpoints"]);
    }
}

#[test]
fn modes_and_times_that_a_command_sets_on_a_checkpoint_do_no_harm() {
    for w in World::on([Host::RESTRICTED]).needing(Need::User(User::Plain)) {
        w.file("work/file", "mine");
        run(&w, "rm file");
        let mut spoil = args!["sh", "-ec", "touch -c -d 2001-01-01 $@; chmod 000 $@", "sh"];
        spoil.extend(stored(&w, "").into_iter().map(Into::into));
        spoil.push(folder(&w).into());
        w.launch(args![], spoil).run().ok();

        run(&w, "true");
        undo(&w, args!["--from", "1"]).ok();
        assert_eq!(w.read("work/file"), "mine");
    }
}

#[test]
fn no_planted_link_is_followed() {
    for w in World::three_hosts() {
        for name in ["dir/secret", "file", "moded/secret"] {
            w.file(w.work.join(name), "mine");
        }
        w.chmod("work/moded", 0o700);
        let before = tree(&w, "work");
        let outside = (tree(&w, "other"), w.snapshot("other"));
        let plant = "rm -r dir file moded; ln -s ../other dir; ln -s ../other moded
            ln -s ../other/secret file; ln -s ../other added";
        for paths in [args!["dir/secret", "file", "moded", "added"], args![]] {
            run(&w, plant);
            undo(&w, args!["added/secret"]).refused(&["does not exist"]);
            undo(&w, paths).ok();
            assert_same(&tree(&w, "work"), &before);
            assert_eq!((tree(&w, "other"), w.snapshot("other")), outside);
        }
        assert!(!is_stored(&w, "the secret"));
    }
}

#[test]
fn nothing_is_written_through_a_hard_link() {
    let w = World::plain();
    w.file("work/file", "mine");
    w.file("work/same", "the secret\n");
    w.chmod("work/same", 0o600);
    let outside = tree(&w, "other");
    run(&w, "rm file same");
    as_user(&w, "ln ../other/secret file; ln ../other/secret same");
    undo(&w, args![]).ok();
    assert_eq!(w.read("work/file"), "mine");
    assert_same(&tree(&w, "other"), &outside);
}

#[test]
fn no_program_is_run() {
    for w in World::users().needing(Need::Program("strace")) {
        as_user(&w, "git init -q; mkdir target");
        let calls = w.path("calls");
        let trace = args!["strace", "-f", "-qq", "-e", "trace=execve", "-o", calls];
        for action in ["--diff", "--undo"] {
            run(&w, "echo x >.gitattributes");
            let review = args![w.bin.join("inbounds"), "review", action];
            w.bare([trace.clone(), review].concat()).run();
            assert_eq!(w.read(&calls).matches("execve(").count(), 1);
        }
    }
}

#[test]
fn it_is_refused_while_a_process_of_the_run_is_alive() {
    for w in World::three_hosts() {
        w.file("work/file", "mine");
        run(&w, "rm file; probe detach , stay alive; probe await alive");
        undo(&w, args![]).refused(&["still running: probe (pid"]);
        assert!(!exists(w.path("work/file")));

        fs::remove_file(w.path("work/alive")).unwrap();
        wait_until("it has ended", || undo(&w, args![]).code == Some(0));
        assert_eq!(w.read("work/file"), "mine");
    }
}

#[test]
fn an_edit_during_the_undo_is_not_overwritten() {
    for w in World::users().needing(Need::Program("strace")) {
        w.file("work/a", "first");
        w.file("work/b", "first");
        run(&w, "echo agent | tee a b");
        // It stops once it has replaced `a`.
        let stop = args!["-P", w.work, "-e", "inject=/^renameat:signal=STOP:when=1"];
        let undoing = faults::traced(&w, stop, args!["review", "--undo"]).spawn();
        wait_until("it has begun", || w.read("work/a") == "first");
        w.file("work/b", "the user's edit");
        wait_until("it has ended", || {
            for pid in w.helpers() {
                let _ = kill(pid, Signal::SIGCONT);
            }
            w.helpers().is_empty()
        });
        undoing.wait().refused(&["it has changed during the undo"]);
        assert_eq!(w.read("work/b"), "the user's edit");
    }
}
