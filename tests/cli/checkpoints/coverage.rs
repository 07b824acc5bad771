//! What a checkpoint leaves out is named, and an undo leaves it alone.

use super::*;

#[test]
fn rebuildable_directories_are_named_and_neither_copied_nor_changed() {
    for w in plain_on_three_hosts() {
        w.file("work/node_modules/a/index.js", "a package");
        w.file("work/crate/target/out", "a build");
        w.file("work/bin/target", "only a file");
        let script = "echo changed >node_modules/a/index.js; rm -r crate bin
            mkdir -p web/node_modules; : >web/node_modules/b; : >web/page";
        run(&w, script).says("without crate/target (rebuildable), node_modules (rebuildable)");
        assert!(!is_stored(&w, "a package") && is_stored(&w, "only a file"));

        for out in [diff(&w).exits(1), undo(&w, args![]).ok()] {
            out.prints("left out: node_modules (rebuildable)\n")
                .prints("left out: crate/target (rebuildable; it is gone")
                .prints("left out: web/node_modules (rebuildable; it is new)");
        }
        assert_eq!(w.read("work/node_modules/a/index.js"), "changed\n");
        assert_eq!(w.read("work/bin/target"), "only a file");
        assert!(exists(w.path("work/web/node_modules/b")));
        assert!(!exists(w.path("work/web/page")));
        diff(&w).ok();
    }
}

#[test]
fn the_list_is_data_that_a_policy_and_an_option_add_to() {
    let w = World::plain();
    let names = ["out/a", "venv/b", "x/c.iso", "data/d", "x/data/e", "raw/f"];
    for name in names {
        w.file(w.work.join(name), name);
    }
    w.user_policy(
        "[checkpoint]\nenabled = true\nrebuildable = ['out']\nkeep = ['venv']
         skip = ['*.iso', './data']",
    );
    let options = args!["--checkpoint-skip", w.work.join("raw/")];
    w.sh(options, "find . -type f -delete").run().ok();
    undo(&w, args![]).ok().prints("raw (skipped on request)");
    let restored = Vec::from_iter(names.into_iter().filter(|name| exists(w.work.join(name))));
    assert_eq!(restored, ["venv/b", "x/data/e"]);
}

#[test]
fn hidden_paths_are_not_copied_shown_or_changed() {
    for w in World::three_hosts().needing(Need::Namespaces) {
        w.file("work/.env", "first secret");
        w.file("work/keys/one", "second secret");
        w.file("work/plain", "no secret");
        let options = args!["--checkpoint", "--hide", ".env*", "--hide", "keys"];
        w.sh(options, "rm plain").run().ok().says(".env (hidden)");
        w.file("work/keys/one", "third secret");

        diff(&w).exits(1).omits("third secret");
        undo(&w, args![]).ok().prints("left out: keys (hidden)");
        assert_eq!(w.read("work/keys/one"), "third secret");
        assert!(is_stored(&w, "no secret"));
        for secret in ["first secret", "second secret", "third secret"] {
            assert!(!is_stored(&w, secret), "{secret}");
        }
    }
}

#[test]
fn what_cannot_be_saved_is_named_and_stops_nothing() {
    let w = World::plain();
    if !w.meets(Need::RealRoot) {
        return;
    }
    // These are root's, as a container may leave them.
    fs::create_dir(w.path("work/database")).unwrap();
    fs::write(w.path("work/locked"), "").unwrap();
    w.chmod("work/database", 0o700);
    w.chmod("work/locked", 0o600);
    as_user(&w, "probe listen socket");
    let options = args!["--checkpoint", "--write", w.file("single", "")];
    let dig = "mkdir -p $(printf 'd/%.0s' $(seq 200)); : >d/file";
    w.sh(options, dig)
        .run()
        .ok()
        .says("locked (you cannot read it)");

    undo(&w, args![])
        .ok()
        .prints("removed: d/file")
        .prints("database (you cannot read it)")
        .prints("socket (a socket)")
        .prints("single (granted as a single file)")
        .prints("d (nested too deep; it is new)");
    assert!(exists(w.path("work/socket")) && exists(w.path("work/locked")));
}

#[test]
fn a_file_comes_back_even_if_something_that_is_left_out_has_taken_its_place() {
    let w = World::plain();
    w.file("work/file", "mine");
    run(&w, "rm file; mkdir -p file/node_modules/x");
    undo(&w, args![])
        .ok()
        .prints("set aside: inbounds-left-out-");
    assert_eq!(w.read("work/file"), "mine");
    let mut paths = tree(&w, "work").into_keys();
    assert!(paths.any(|path| path.ends_with("node_modules/x")));
}

#[test]
fn past_the_limit_nothing_starts_or_is_copied_and_the_largest_paths_are_named() {
    let w = World::plain();
    w.file("work/a-small-file", "small");
    let huge = fs::File::create(w.file("work/data/sets/huge", "")).unwrap();
    huge.set_len(1 << 40).unwrap();
    let launch = |options| w.sh([args!["--checkpoint"], options].concat(), ": >ran");
    launch(args![]).run().refused(&[
        "more than 10240 MiB",
        "work/data/sets (1048576 MiB or more)",
        "--checkpoint-skip",
    ]);
    assert!(!exists(w.path("work/ran")));
    assert_eq!(stored(&w, ""), [] as [PathBuf; 0]);

    let skip = args!["--checkpoint-skip", "data/sets"];
    launch(skip.clone()).run().ok();
    for number in 0..30 {
        w.file(format!("work/many/{number}"), noise(number, 50_000));
    }
    w.user_policy("checkpoint.limit_mib = 1");
    launch(skip)
        .run()
        .refused(&["more than 1 MiB", "work/many ("]);
}

#[test]
fn a_huge_file_from_the_command_does_not_keep_named_paths_from_being_restored() {
    let w = World::plain();
    w.file("work/file", "mine");
    run(&w, "rm file; truncate -s 1T huge");
    diff(&w).exits(1).prints("added: huge");
    undo(&w, args![]).refused(&["nothing was changed", "work/huge", "name the paths"]);
    undo(&w, args!["file"]).ok();
    assert_eq!(w.read("work/file"), "mine");
}

#[test]
fn a_plan_shows_the_checkpoint_and_makes_none() {
    let w = World::plain();
    let options = args!["--checkpoint", "--add-dir", w.dir("work/inner")];
    let plan = w.plan(options, args!["true"]);
    let dirs = strings(&plan["checkpoint"]["dirs"]);
    assert_eq!(dirs, [w.work.to_str().unwrap()]);
    assert!(!exists(w.home.join(".local")));
}

#[test]
fn a_launch_that_can_write_no_project_makes_none_and_a_nested_one_cannot() {
    for w in plain_on_three_hosts() {
        let read_only = args!["--checkpoint", "-p", "read-only"];
        w.sh(read_only, "true").run().ok().omits("checkpoint");
        let inner = args!["inbounds", "--checkpoint", "touch", "made"];
        let out = w.launch(args![], inner.clone()).run();
        out.refused(&["start the outermost launch with --checkpoint"]);
        w.launch(args!["--checkpoint"], inner).run().ok();
        undo(&w, args![]).ok().prints("removed: made");
    }
}

#[test]
fn what_was_left_out_stays_so_under_another_name() {
    for w in plain_on_three_hosts() {
        w.file("work/data/raw/set", "the only copy");
        w.file("work/node_modules/package", "installed");
        w.file("work/.venv/python", "built");
        w.file("work/src/code", "mine");
        let options = args!["--checkpoint", "--checkpoint-skip", "data/raw"];
        let script = "mv data a; rm -r src; mv node_modules src; mv .venv old; ln -s /etc .venv";
        w.sh(options, script).run().ok();

        diff(&w).omits("the only copy").omits("installed");
        undo(&w, args![])
            .ok()
            .prints("data/raw (skipped on request; it has been moved to a/raw)")
            .prints(".venv (rebuildable; it has been moved to old)")
            .prints("set aside: inbounds-left-out-");
        assert_eq!(w.read("work/a/raw/set"), "the only copy");
        assert_eq!(w.read("work/src/code"), "mine");
        let mut left = tree(&w, "work").into_values();
        assert!(left.any(|(_, bytes)| bytes == b"installed"));
        assert!(!is_stored(&w, "the only copy") && !is_stored(&w, "installed"));
        diff(&w).ok().prints("nothing that was saved has changed");
    }
}

#[test]
fn a_hidden_file_that_has_been_moved_is_still_neither_shown_nor_copied() {
    for w in World::users().needing(Need::Namespaces) {
        w.file("work/conf/key", "a hidden secret");
        let options = args!["--checkpoint", "--hide", "conf/key"];
        w.sh(options, "true").run().ok();
        as_user(&w, "mv conf moved");
        diff(&w).omits("a hidden secret");
        undo(&w, args![]).ok();
        assert_eq!(w.read("work/moved/key"), "a hidden secret");
        assert!(!is_stored(&w, "a hidden secret"));
    }
}

#[test]
fn a_path_to_skip_may_be_written_in_any_usual_way() {
    let w = World::plain();
    w.file("work/data/top", "");
    w.file("work/src/data/inner", "");
    w.file("lib/file", "");
    let through_link = w.link("link", &w.work).join("data");
    for (pattern, skipped) in [
        (Path::new("data/"), "data"),
        (Path::new("../work/data"), "data"),
        (&through_link, "data"),
        (Path::new("../lib"), w.path("lib").to_str().unwrap()),
        (Path::new("lib"), w.path("lib").to_str().unwrap()),
    ] {
        let options = args!["--checkpoint", "-w", "../lib", "--checkpoint-skip", pattern];
        let out = w.sh(options, "true").run().ok();
        out.says(format!("without {skipped} (skipped on request)\n"));
    }
}

#[test]
fn a_workspace_near_its_limit_can_be_restored_after_it_has_grown() {
    let w = World::plain();
    w.file("work/file", noise(1, 1_000_000));
    w.user_policy("checkpoint.limit_mib = 1");
    run(&w, "cp file copy");
    undo(&w, args![]).ok().prints("removed: copy");
}
