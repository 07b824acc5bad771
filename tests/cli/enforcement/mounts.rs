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
