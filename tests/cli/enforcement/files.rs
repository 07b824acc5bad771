//! The `files` guarantee.

use crate::support::*;

/// One of each way to change content or names in a directory made by `furnish`.
fn changes(dir: &std::path::Path) -> Args {
    let calls = [
        args!["write", dir.join("file")],
        args!["create", dir.join("new")],
        args!["mkdir", dir.join("new-dir")],
        args!["mkfifo", dir.join("fifo")],
        args!["symlink", "file", dir.join("symlink")],
        args!["link", dir.join("file"), dir.join("link")],
        args!["rename", dir.join("old"), dir.join("renamed")],
        args!["unlink", dir.join("doomed")],
        args!["rmdir", dir.join("empty")],
    ];
    calls.join(&then())
}

fn furnish(w: &World, name: &str) -> std::path::PathBuf {
    let dir = w.dir(name);
    for file in ["file", "old", "doomed"] {
        w.file(dir.join(file), "content");
    }
    w.dir(dir.join("empty"));
    w.script(dir.join("tool"), "#!/bin/sh\n");
    dir
}

fn uses(dir: &std::path::Path) -> Args {
    args![
        "read",
        dir.join("file"),
        ",",
        "list",
        dir,
        ",",
        "exec",
        dir.join("tool")
    ]
}

#[test]
fn nothing_outside_the_grant_is_read_run_or_changed() {
    for w in World::matrix() {
        let dir = furnish(&w, "other");
        w.denies(args![], [uses(&dir), args![","], changes(&dir)].concat());
    }
}

#[test]
fn the_workspace_and_writable_grants_allow_everything() {
    for w in World::matrix() {
        let dirs = ["work", "added", "written"].map(|name| furnish(&w, name));
        let calls = dirs
            .iter()
            .flat_map(|dir| [uses(dir), changes(dir)])
            .collect::<Vec<_>>();
        w.allows(
            args!["--add-dir", dirs[1], "--write", dirs[2]],
            calls.join(&then()),
        );
    }
}

#[test]
fn read_grants_and_the_settings_directory_are_read_and_run_but_not_changed() {
    for w in World::matrix() {
        let read = furnish(&w, "read");
        let settings = furnish(&w, "settings");
        let options = args!["--read", read, "--settings-dir", settings];
        w.allows(
            options.clone(),
            [uses(&read), args![","], uses(&settings)].concat(),
        );
        w.denies(
            options,
            [changes(&read), args![","], changes(&settings)].concat(),
        );
    }
}

#[test]
fn no_kind_of_truncation_reaches_an_ungranted_or_read_only_file() {
    for w in World::matrix() {
        let readable = w.file("read/file", "content");
        let ways = [
            "truncate",
            "open-truncate",
            "open-truncate-3",
            "openat2-truncate",
        ];
        let calls = ways.map(|way| args![way, w.secret, ",", way, readable]);
        let probe = [args!["probe"], calls.join(&then())].concat();
        w.launch(args!["--read", w.path("read")], probe.clone())
            .run()
            .denied();
        assert_eq!(
            [w.read(&w.secret), w.read(&readable)],
            ["the secret\n", "content"]
        );
        w.bare(probe).run().ok();
        assert_eq!(w.read(&readable), "");
    }
}

#[test]
fn a_workspace_file_is_overwritten_on_every_abi() {
    for w in World::matrix() {
        w.file("work/file", "a long first version");
        w.sh(args![], "echo short > file").run().ok();
        assert_eq!(w.read("work/file"), "short\n");
    }
}

#[test]
fn links_and_renames_do_not_bring_an_outside_file_in() {
    for w in World::matrix() {
        w.link("work/shortcut", &w.secret);
        let readable = w.file("read/file", "content");
        w.denies(
            args!["--read", w.path("read")],
            args![
                "read",
                "shortcut",
                ",",
                "read",
                "../other/secret",
                ",",
                "read",
                format!("/proc/self/root{}", w.secret.display()),
                ",",
                "link",
                readable,
                "writable-name",
                ",",
                "link",
                w.secret,
                "hard",
                ",",
                "rename",
                w.secret,
                "moved",
            ],
        );
    }
}

#[test]
fn files_move_between_workspace_directories_from_abi_2() {
    for w in World::matrix() {
        w.file("work/a/file", "");
        w.dir("work/b");
        let out = w
            .launch(
                args![],
                args![
                    "probe", "link", "a/file", "b/link", ",", "rename", "a/file", "b/file"
                ],
            )
            .run();
        if w.host.abi() >= 2 {
            out.ok()
        } else {
            out.denied().prints("EXDEV")
        };
    }
}

#[test]
fn a_grant_on_one_file_opens_neither_its_siblings_nor_its_directory() {
    for w in World::matrix() {
        let read = w.file("other/read", "");
        let write = w.file("other/write", "");
        let options = args!["--read", read, "--write", write];
        w.allows(options.clone(), args!["read", read, ",", "write", write]);
        w.denies(
            options,
            args![
                "write", read, ",", "read", w.secret, ",", "list", w.other, ",", "unlink", write
            ],
        );
    }
}

#[test]
fn home_and_the_shared_temp_directory_are_closed_but_a_private_one_is_open() {
    for w in World::matrix() {
        let key = w.file("home/me/.ssh/id", "");
        let notes = w.file("home/me/notes", "");
        let temp = w.file("tmp/theirs", "");
        w.denies(
            args![],
            args![
                "read", key, ",", "read", notes, ",", "list", w.home, ",", "read", temp
            ],
        );
        w.sh(
            args![],
            r#"probe create "$TMPDIR/mine" , write /dev/null , read /dev/urandom"#,
        )
        .run()
        .ok();
    }
}

#[test]
fn the_limits_hold_for_grandchildren() {
    for w in World::each() {
        let command = args![
            "sh",
            "-c",
            "sh -c 'probe read ../other/secret; exit $?' & wait $!"
        ];
        w.launch(args![], command.clone()).run().denied();
        w.bare(command).run().ok();
    }
}

#[test]
fn names_and_existing_hard_links_are_the_stated_limits() {
    for w in World::each() {
        std::fs::hard_link(&w.secret, w.work.join("linked")).unwrap();
        w.allows(args![], args!["stat", w.secret, ",", "read", "linked"]);
    }
}
