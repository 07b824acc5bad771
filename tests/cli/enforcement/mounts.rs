//! The `metadata` and `protect` guarantees, which need the mount layer.

use crate::support::*;

fn worlds() -> Worlds {
    World::matrix().needing(Need::Namespaces)
}

fn restamp(path: impl AsRef<std::path::Path>) -> Args {
    let path = path.as_ref();
    args!["chmod", path, ",", "chown", path, ",", "utimes", path]
}

#[test]
fn modes_owners_and_times_change_only_in_writable_grants() {
    for w in worlds() {
        let readable = w.file("read/file", "");
        w.allows(args![], restamp(w.file("work/file", "")));
        w.denies(
            args!["--read", readable],
            [restamp(&w.secret), args![","], restamp(&readable)].concat(),
        );
        // tmpfs has no user attributes before Linux 6.6.
        if w.bare(args!["probe", "setxattr", "file"]).run().code == Some(0) {
            w.denies(args![], args!["setxattr", w.secret]);
        }
    }
}

#[test]
fn a_protected_path_is_not_changed_replaced_or_moved_even_by_its_parent() {
    for w in worlds() {
        for name in ["a/b/file", "a/b/dir/inner", "spare"] {
            w.file(w.work.join(name), "");
        }
        let options = args!["--protect", "a/b/file", "--protect", "a/b/dir"];
        w.allows(
            options.clone(),
            args!["read", "a/b/file", ",", "create", "a/b/sibling"],
        );
        w.denies(
            options,
            args![
                "write",
                "a/b/file",
                ",",
                "truncate",
                "a/b/file",
                ",",
                "chmod",
                "a/b/file",
                ",",
                "link",
                "a/b/file",
                "a/b/alias",
                ",",
                "create",
                "a/b/dir/new",
                ",",
                "unlink",
                "a/b/dir/inner",
                ",",
                "rename",
                "a/b/sibling",
                "a/b/file",
                ",",
                "unlink",
                "a/b/file",
                ",",
                "rename",
                "a/b/dir",
                "a/b/gone",
                ",",
                "rename",
                "a/b",
                "a/c",
                ",",
                "rename",
                "a",
                "z",
            ],
        );
    }
}

#[test]
fn a_hidden_path_is_not_read() {
    for w in worlds() {
        w.file("work/.env", "hidden words");
        w.file("work/keys/one", "hidden words");
        let options = args!["--hide", ".env", "--hide", "keys"];
        w.denies(
            options,
            args![
                "read", ".env", ",", "read", "keys/one", ",", "link", ".env", "alias", ",",
                "rename", "keys", "k"
            ],
        );
    }
}

#[test]
fn the_command_cannot_undo_the_mounts() {
    for w in worlds().needing(Need::User(User::Root)) {
        let dir = w.dir("work/dir");
        let probe = args![
            "probe",
            "mount-writable",
            dir,
            ",",
            "open-tree",
            w.work,
            ",",
            "fsopen",
            ",",
            "umount",
            dir,
            ",",
            "mount",
            dir,
            ",",
            "unshare-mounts",
        ];
        w.launch(args!["--protect", dir], probe.clone())
            .run()
            .denied();
        w.bare(probe).bind(&dir, &dir).run().ok();
    }
}

#[test]
fn the_mounts_do_not_leak_to_the_caller() {
    for w in worlds() {
        w.file("work/file", "");
        let script = "cat /proc/self/mountinfo > before; \
            inbounds -q --protect file -- true && cat /proc/self/mountinfo > after";
        w.bare(args!["sh", "-c", script])
            .bind(&w.other, &w.other)
            .run()
            .ok();
        assert_eq!(w.read("work/before"), w.read("work/after"));
    }
}

#[test]
fn other_programs_files_in_tmp_and_dev_shm_are_out_of_sight() {
    for w in worlds() {
        let theirs = ["/tmp", "/dev/shm"].map(|dir| tempfile::NamedTempFile::new_in(dir).unwrap());
        for file in &theirs {
            w.own(file.path());
            w.denies(
                args![],
                args!["read", file.path(), ",", "stat", file.path()],
            );
        }
    }
}

#[test]
fn protection_that_was_asked_for_is_refused_where_nothing_can_hold_it() {
    for w in World::on([Host::CONTAINER]) {
        w.file("work/file", "");
        for options in [args!["--no-broker", "--protect"], args!["--hide"]] {
            w.sh([options, args!["file"]].concat(), "echo ran")
                .run()
                .refused(&["file", "mount"]);
        }
    }
}

#[test]
fn a_device_in_a_readable_directory_can_be_hidden() {
    use nix::sys::stat::{Mode, SFlag, makedev, mknod};
    for w in World::users()
        .needing(Need::Namespaces)
        .needing(Need::RealRoot)
    {
        let zero = w.other.join("zero");
        mknod(&zero, SFlag::S_IFCHR, Mode::S_IRUSR, makedev(1, 5)).unwrap();
        w.own(&zero);
        let read = || args!["head", "-c", "1", zero];
        w.launch(args!["--read", w.other], read()).run().ok();
        w.launch(args!["--read", w.other, "--hide", zero], read())
            .run()
            .fails();
    }
}

/// Root mounts a file system with the file `late` in it on each of `dirs` while a launch runs, in a
/// mount namespace of the test's own. Then the launch runs `script`.
fn after_mounting(w: &World, options: Args, dirs: &str, script: &str) -> Out {
    let outside = r#"mount --make-rshared /; rm -f ready go
        probe with-user "$OWNER" "$@" &
        until [ -e ready ]; do sleep 0.02; done
        for dir in $DIRS; do
            mount -t tmpfs late "$dir"; : >"$dir/late"; chown "$OWNER" "$dir/late"
        done
        : >go; wait $!"#;
    let inside = format!(": >ready; until [ -e go ]; do sleep 0.02; done; {script}");
    let command = [
        args!["sh", "-ec", outside, "sh", w.bin.join("inbounds")],
        w.host.flags(),
        options,
        args!["sh", "-c", inside],
    ];
    let root = World::new(User::Root, w.host);
    let run = root.bare(command.concat()).bind(&w.bin, &w.bin);
    run.cwd(&w.work)
        .env("HOME", &w.home)
        .env("TMPDIR", w.path("tmp"))
        .env("OWNER", w.user.owner().to_string())
        .env("DIRS", dirs)
        .run()
}

#[test]
fn a_mount_that_is_made_outside_during_a_run_appears_in_a_writable_grant() {
    for w in World::three_hosts().needing(Need::RealRoot) {
        w.dir("work/data");
        after_mounting(&w, args![], "data", "probe write data/late").ok();
    }
}

#[test]
fn a_later_mount_makes_nothing_writable_that_the_plan_keeps_unchanged() {
    let hosts = World::on([Host::NEWEST, Host::DESKTOP]);
    for w in hosts.needing(Need::Namespaces).needing(Need::RealRoot) {
        for dir in ["work/kept/data", "work/hidden", "read/data", "other/data"] {
            w.dir(dir);
        }
        w.file("work/parent/late", "");
        let read = args!["--read", w.path("read")];
        let options = args![
            "--protect",
            "kept",
            "--protect",
            "parent/late",
            "--hide",
            "hidden"
        ];
        let dirs = "kept/data parent hidden ../read/data ../other/data";
        let calls = "probe write kept/data/late , write parent/late , read hidden/late , \
            chmod ../read/data/late , chmod ../other/data/late";
        after_mounting(&w, [read.clone(), options].concat(), dirs, calls).denied();

        let unguarded = [read, args!["--without", "metadata"]].concat();
        after_mounting(&w, unguarded, dirs, calls).ok();
    }
}
