//! How checkpoints are stored, listed and removed.

use super::*;

/// Replaces the value of `field` in the header of a checkpoint's list.
fn edit_header(list: &Path, field: &str, value: serde_json::Value) {
    let bytes = fs::read(list).unwrap();
    let (line, rest) = bytes.split_at(memchr::memchr(b'\n', &bytes).unwrap());
    let mut header: serde_json::Value = serde_json::from_slice(line).unwrap();
    header[field] = value;
    fs::write(list, [header.to_string().as_bytes(), rest].concat()).unwrap();
}

#[test]
fn contents_are_stored_once_and_only_the_user_can_read_them() {
    let w = World::plain();
    for copy in ["a", "b", "c"] {
        w.file(format!("work/{copy}/small"), noise(1, 100_000));
        w.file(format!("work/{copy}/large"), noise(2, 2_000_000));
    }
    run(&w, "mv a moved; touch b/*");
    run(&w, "rm -r b c moved");
    undo(&w, args![]).ok();
    let size = stored_bytes(&w);
    assert!((2_100_000..2_110_000).contains(&size), "{size}");
    for (path, (mode, ..)) in w.snapshot(folder(&w)) {
        assert_eq!(mode & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_later_checkpoint_reads_only_what_has_changed() {
    for w in World::users().needing(Need::Program("strace")) {
        w.file("work/untouched", "same");
        w.file("work/edited", "one");
        // A file that has only just changed is read again, since it could change in the same tick.
        let opens = || {
            let launch = args!["--checkpoint", "true"];
            faults::traced(&w, args!["-e", "trace=/^open"], launch)
                .run()
                .ok();
            w.read("calls")
        };
        assert!(opens().contains("work/untouched"));
        wait_until("its time has settled", || {
            !opens().contains("work/untouched")
        });
        w.file("work/edited", "two");
        let calls = opens();
        assert!(calls.contains("work/edited") && !calls.contains("work/untouched"));
    }
}

#[test]
fn past_thirty_launches_the_newest_twenty_stay_with_their_contents() {
    let w = World::plain();
    w.file("work/constant", "always there");
    for number in 1..=31 {
        w.file("work/file", format!("version {number}."));
        if number == 1 {
            w.file("work/large", noise(1, 1 << 20));
        }
        run(&w, "rm -f file large");
        let expected = if number <= 30 { number } else { 20 };
        assert_eq!(stored(&w, ".list").len(), expected);
    }
    assert!(!is_stored(&w, "version 11.") && stored(&w, ".file").is_empty());
    undo(&w, args!["--from", "11"]).refused(&["there is no checkpoint 11"]);
    fs::remove_file(w.path("work/constant")).unwrap();
    undo(&w, args!["--from", "12"]).ok();
    assert_eq!(w.read("work/file"), "version 12.");
    assert_eq!(w.read("work/constant"), "always there");
}

#[test]
fn an_old_checkpoint_expires_when_a_new_one_is_made_and_never_because_its_workspace_is_gone() {
    let w = World::plain();
    w.file("work/file", "the only copy");
    run(&w, "true");
    let long_ago = "2001-01-01T00:00:00Z";
    edit_header(&stored(&w, ".list")[0], "time", long_ago.into());
    fs::remove_dir_all(&w.work).unwrap();
    let age = "find $HOME/.local/state -exec touch -h -d 2001-01-01 {} +";
    w.bare(args!["sh", "-c", age]).cwd(&w.other).run().ok();

    w.sh(args![], "true").cwd(&w.other).run().ok();
    assert!(exists(folder(&w).with_file_name("expired")));
    w.inbounds(args!["state", "prune"]).cwd(&w.other).run().ok();
    let review = w.inbounds(args!["review", "-C", w.work, "--undo"]);
    review.cwd(&w.other).run().ok();
    assert_eq!(w.read("work/file"), "the only copy");

    w.file("work/file", "another");
    run(&w, "true");
    undo(&w, args!["--from", "1"]).refused(&["there is no checkpoint 1"]);
    assert!(!is_stored(&w, "the only copy"));
}

#[test]
fn state_lists_and_clears_them() {
    let w = World::plain();
    w.file("work/file", noise(1, 3_000_000));
    run(&w, "rm file");
    undo(&w, args![]).ok();
    let list = || w.inbounds(args!["state", "list"]).run().ok();
    list()
        .prints("3.0 MB")
        .prints("checkpoint 1 (")
        .prints("before a launch)\n")
        .prints("checkpoint 2 (")
        .prints("before an undo)\n");
    let folder = folder(&w);
    w.inbounds(args!["state", "clear"])
        .run()
        .ok()
        .prints("removed 2 checkpoints");
    assert!(!exists(folder));
    list().omits("checkpoint 1");
    undo(&w, args![]).refused(&["there is no checkpoint"]);
}

#[test]
fn one_from_a_later_release_is_neither_misread_nor_removed() {
    let w = World::plain();
    w.file("work/file", "from the future");
    run(&w, "rm file");
    edit_header(&stored(&w, ".list")[0], "version", 2.into());
    undo(&w, args![]).refused(&["checkpoint 1 is from a later release"]);

    run(&w, "true");
    let long_ago = "2001-01-01T00:00:00Z";
    edit_header(&stored(&w, ".list")[1], "time", long_ago.into());
    run(&w, "true");
    assert_eq!(stored(&w, ".list").len(), 2);
    assert!(is_stored(&w, "from the future"));
}

#[test]
fn launches_at_the_same_time_each_get_a_whole_one() {
    let w = World::plain();
    w.file("work/file", "mine");
    let start = |_| w.sh(args!["--checkpoint"], "true").spawn();
    for running in Vec::from_iter((0..6).map(start)) {
        running.wait().ok();
    }
    for number in 1..=6 {
        let review = args!["review", "--diff", "--from", number.to_string()];
        w.inbounds(review).run().ok();
    }
    assert_eq!(stored(&w, ".pack").len(), 1);
}
