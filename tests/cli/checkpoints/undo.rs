//! An undo restores everything or the paths that it is given, and can be undone.

use super::*;

/// One of each kind of thing that a workspace can hold.
fn furnish(w: &World) {
    w.file("work/large", noise(1, 1_500_000));
    as_user(
        w,
        "mkdir -p src/deep empty fixed
         echo code >src/main.c; echo deep >src/deep/file; echo KEY=1 >.env; : >nothing
         printf 'a\\r\\nb\\0' >\"$(printf 'odd\\377\\n name')\"; echo dash >./-n
         echo '#!/bin/sh' >tool; chmod 4750 tool; echo kept >fixed/file; chmod 555 fixed
         ln -s src/main.c link; ln -s nowhere dead; ln src/main.c twin; mkfifo pipe",
    );
}

#[test]
fn a_wiped_workspace_comes_back_byte_for_byte_outside_any_repository() {
    for w in World::three_hosts() {
        furnish(&w);
        let before = tree(&w, "work");
        run(
            &w,
            "chmod -R u+w .; find . -mindepth 1 -delete; echo new >new",
        );
        assert_eq!(tree(&w, "work").len(), 2);
        undo(&w, args![])
            .ok()
            .prints("restored: src/main.c")
            .prints("removed: new");
        assert_same(&tree(&w, "work"), &before);
        diff(&w).ok().prints("nothing has changed");
        undo(&w, args![]).ok().prints("nothing to undo");
        assert_same(&tree(&w, "work"), &before);
    }
}

#[test]
fn changes_of_kind_and_mode_are_undone_even_if_they_shut_the_user_out() {
    for w in plain_on_three_hosts() {
        furnish(&w);
        let before = tree(&w, "work");
        run(
            &w,
            "rm -r empty link nothing pipe; echo file >empty; mkdir -p link/in; mkfifo nothing
             probe listen pipe; chmod u+w fixed; echo more >fixed/more; chmod 555 fixed
             echo other >src/deep/file; mkdir -p new/in; echo x >new/in/x
             chmod 000 tool src/deep/file src/deep src new/in/x new/in new .",
        );
        let from_outside = |action| {
            let review = w.inbounds(args!["review", "-C", w.work, action]);
            review.cwd(&w.root).run()
        };
        from_outside("--diff").exits(1).prints("+other");
        assert_eq!(w.work.metadata().unwrap().mode() & 0o777, 0);
        from_outside("--undo").ok();
        assert_same(&tree(&w, "work"), &before);
    }
}

#[test]
fn a_change_that_keeps_the_size_and_the_time_is_found() {
    let w = World::plain();
    w.file("work/file", "good\n");
    let disguised = "cp -p file $TMPDIR/was; echo evil >file; touch -r $TMPDIR/was file";
    run(&w, disguised);
    // The next checkpoint must not take the file for what it was, either.
    run(&w, "rm file");
    undo(&w, args![]).ok();
    assert_eq!(w.read("work/file"), "evil\n");
    undo(&w, args!["--from", "1"]).ok();
    assert_eq!(w.read("work/file"), "good\n");
}

#[test]
fn an_undo_is_undone_with_the_users_later_edits() {
    for w in plain_on_three_hosts() {
        furnish(&w);
        let before = tree(&w, "work");
        run(&w, "echo agent >>src/main.c; rm large");
        as_user(&w, "echo mine >>src/main.c; echo notes >notes");
        let edited = tree(&w, "work");

        undo(&w, args![])
            .ok()
            .prints("`inbounds review --undo --from 2` takes this undo back");
        assert_same(&tree(&w, "work"), &before);
        undo(&w, args!["--from", "2"]).ok().prints("--from 3");
        assert_same(&tree(&w, "work"), &edited);
    }
}

#[test]
fn named_paths_are_restored_and_nothing_else_is() {
    let w = World::plain();
    furnish(&w);
    run(
        &w,
        "rm -r src .env; mkdir added; echo 1 >added/1; echo 2 >added/2",
    );
    let after_run = tree(&w, "work");

    undo(&w, args!["src/deep/", "./added/../added/1"]).ok();
    assert_eq!(w.read("work/src/deep/file"), "deep\n");
    for path in ["src/main.c", ".env", "added/1"] {
        assert!(!exists(w.work.join(path)), "{path}");
    }
    assert!(exists(w.path("work/added/2")));

    // Taking that back leaves alone what has been done elsewhere since.
    w.file("work/since", "");
    undo(&w, args!["--from", "2"]).ok();
    fs::remove_file(w.path("work/since")).unwrap();
    fs::remove_dir(w.path("work/src")).unwrap();
    assert_same(&tree(&w, "work"), &after_run);

    let from_subdirectory = w.inbounds(args!["review", "--undo", "../.env"]);
    from_subdirectory.cwd(w.path("work/added")).run().ok();
    assert_eq!(w.read("work/.env"), "KEY=1\n");
}

#[test]
fn a_path_that_cannot_be_restored_is_refused_before_anything_changes() {
    let w = World::plain();
    w.file("work/a", "a");
    w.file("work/node_modules/x", "x");
    run(&w, "rm a");
    for (path, why) in [
        ("typo", "does not exist, and did not"),
        ("../other/secret", "is not among"),
        ("node_modules/x", "is left out"),
        ("", "it is blank"),
    ] {
        undo(&w, args!["a", path]).refused(&[why]);
    }
    undo(&w, args!["--from", "9"]).refused(&["there is no checkpoint 9"]);
    undo(&w, args!["--accept"]).refused(&["cannot be used with"]);
    assert!(!exists(w.path("work/a")));
    assert_eq!(stored(&w, ".list").len(), 1);
}

#[test]
fn added_directories_are_restored_too_and_a_deleted_workspace_is_made_again() {
    for w in plain_on_three_hosts() {
        w.file("work/a", "a");
        w.file("lib/b", "b");
        let before = [tree(&w, "work"), tree(&w, "lib")];
        let options = args!["--checkpoint", "--add-dir", "../lib"];
        w.sh(options, "rm a ../lib/b").run().ok();
        fs::remove_dir(&w.work).unwrap();
        let review = w.inbounds(args!["review", "-C", w.work, "--undo"]);
        review.cwd(&w.root).run().ok();
        assert_eq!([tree(&w, "work"), tree(&w, "lib")], before);
    }
}

#[test]
fn a_workspace_without_a_checkpoint_does_not_get_that_of_one_above_it() {
    let w = World::plain();
    undo(&w, args![]).refused(&["there is no checkpoint of"]);
    diff(&w).refused(&["--checkpoint makes one"]);

    let inner = w.dir("work/inner");
    run(&w, "true");
    w.sh(args!["-C", inner], ": >made").run().ok();
    undo(&w, args!["-C", inner]).refused(&["there is no checkpoint of"]);
    assert!(exists(inner.join("made")));
}

#[test]
fn root_gives_each_file_back_to_its_owner() {
    let worlds = World::users().needing(Need::User(User::Root));
    for w in worlds.needing(Need::RealRoot) {
        let file = w.file("work/theirs", "x");
        std::os::unix::fs::chown(&file, Some(4321), Some(4322)).unwrap();
        run(&w, "rm -f theirs");
        undo(&w, args![]).ok();
        let meta = file.metadata().unwrap();
        assert_eq!((meta.uid(), meta.gid()), (4321, 4322));
    }
}

#[test]
fn a_file_that_was_on_the_way_to_a_named_path_comes_back_when_the_undo_is_undone() {
    let w = World::plain();
    w.file("work/dir/file", "saved");
    run(&w, "rm -r dir");
    w.file("work/dir", "later work");
    undo(&w, args!["--json", "dir/file"]).ok();
    assert_eq!(w.read("work/dir/file"), "saved");
    undo(&w, args!["--from", "2"]).ok();
    assert_eq!(w.read("work/dir"), "later work");
}

#[test]
fn an_older_checkpoint_of_a_subdirectory_is_not_taken_for_the_latest_run() {
    let w = World::plain();
    let inner = w.dir("work/inner");
    w.sh(args!["--checkpoint", "-C", inner], ": >first")
        .run()
        .ok();
    run(&w, ": >inner/second");
    let from_inner = |words: Args| {
        w.inbounds([args!["review", "--undo"], words].concat())
            .cwd(&inner)
            .run()
    };
    from_inner(args![]).refused(&["has a newer one; choose the workspace with -C"]);
    from_inner(args!["-C", ".."]).ok();
    assert!(exists(inner.join("first")) && !exists(inner.join("second")));
}

#[test]
fn nothing_is_made_above_a_saved_directory() {
    let w = World::plain();
    w.file("above/lib/file", "saved");
    let options = args!["--checkpoint", "--write", "../above/lib"];
    w.sh(options, ": >made").run().ok();
    fs::remove_dir_all(w.path("above")).unwrap();
    undo(&w, args![]).refused(&["above is gone; make that directory first"]);
    assert!(exists(w.path("work/made")));
    w.dir("above");
    undo(&w, args![]).ok();
    assert_eq!(w.read("above/lib/file"), "saved");
}
