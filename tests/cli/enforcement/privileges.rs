//! The `privileges` guarantee, `--keep-fd`, and starting as root.

use serde_json::json;

use crate::support::*;

const NONE: &str = "0000000000000000";

fn as_root() -> Worlds {
    World::each().needing(Need::User(User::Root))
}

#[test]
fn the_command_has_no_capability_and_can_gain_none() {
    for w in World::matrix() {
        let status = &w.launch(args![], args!["probe", "dump"]).run().ok().json()["status"];
        for set in ["CapInh", "CapPrm", "CapEff", "CapAmb"] {
            assert_eq!(status[set], NONE, "{set}");
        }
        assert_eq!([&status["NoNewPrivs"], &status["Seccomp"]], ["1", "2"]);
        assert!(
            status["Uid"]
                .as_str()
                .unwrap()
                .starts_with(&format!("{}\t", w.user.uid()))
        );
        // Emptying the bounding set itself takes a capability.
        if w.user == User::Root || w.has_mounts() {
            assert_eq!(status["CapBnd"], NONE);
        }
    }
}

#[test]
fn a_setuid_program_gains_nothing() {
    if !is_real_root() {
        return cannot_run("only root can make a setuid program");
    }
    for w in World::each().needing(Need::User(User::Plain)) {
        let program = w.work.join("setuid");
        let copy = std::process::Command::new("cp")
            .args([&w.bin.join("probe"), &program])
            .status();
        assert!(copy.unwrap().success());
        // No other user may reach it meanwhile.
        w.chmod("", 0o700);
        w.chmod(&program, 0o4755);
        let effective = |cmd: Cmd| {
            cmd.run().ok().json()["status"]["Uid"]
                .as_str()
                .unwrap()
                .split('\t')
                .nth(1)
                .unwrap()
                .to_owned()
        };
        assert_eq!(
            effective(w.launch(args![], args![program, "dump"])),
            w.user.uid().to_string()
        );
        assert_eq!(effective(w.bare(args![program, "dump"])), "0");
    }
}

#[test]
fn no_user_namespace_is_made() {
    if !mounts_work(User::Plain) {
        return cannot_run("the control needs user namespaces");
    }
    for w in World::matrix() {
        w.denies(
            args![],
            args!["clone-user", ",", "clone3-user", ",", "unshare-user"],
        );
    }
}

#[test]
fn io_uring_is_reported_missing() {
    for w in World::matrix() {
        w.launch(args![], args!["probe", "io-uring"])
            .run()
            .denied()
            .prints("ENOSYS");
        w.bare(args!["probe", "io-uring"]).run().omits("ENOSYS");
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn the_other_system_call_tables_do_not_bypass_the_filter() {
    for w in World::each() {
        for table in ["x32", "i386"] {
            let control = w.bare(args!["probe", table]).run();
            let confined = w
                .launch(args![], args!["probe", table])
                .with(args!["with-no-core"])
                .run()
                .fails();
            // A kernel built without the table refuses by itself.
            assert!(control.code != Some(0) || confined.stdout != "ok\n");
        }
    }
}

#[test]
fn inherited_descriptors_are_closed() {
    for w in World::matrix() {
        let open = |cmd: Cmd| {
            cmd.with(args!["with-fd", "7", w.secret])
                .with(args!["with-fd", "900", w.other])
                .run()
        };
        let probe = args!["probe", "read-fd", "7", ",", "read-at", "900", "secret"];
        open(w.launch(args![], probe.clone())).denied();
        open(w.bare(probe)).ok();
        assert_eq!(
            open(w.launch(args![], args!["probe", "dump"])).ok().json()["fds"],
            json!([0, 1, 2])
        );
    }
}

#[test]
fn keep_fd_keeps_exactly_the_named_descriptors() {
    for w in World::each() {
        let open = |cmd: Cmd| {
            ["5", "7", "8", "9"]
                .iter()
                .fold(cmd, |cmd, fd| cmd.with(args!["with-fd", fd, w.secret]))
                .run()
        };
        let options = args!["--keep-fd", "9", "--keep-fd", "7"];
        assert_eq!(
            open(w.launch(options.clone(), args!["probe", "dump"]))
                .ok()
                .json()["fds"],
            json!([0, 1, 2, 7, 9])
        );
        open(w.launch(options, args!["probe", "read-fd", "7"])).ok();
    }
}

#[test]
fn keep_fd_never_hands_over_one_of_the_launchers_own_descriptors() {
    for w in World::each() {
        for fd in ["3", "4", "12"] {
            w.sh(args!["--keep-fd", fd], "echo ran")
                .run()
                .refused(&["--keep-fd", fd]);
        }
    }
}

#[test]
fn a_kept_directory_descriptor_does_not_open_its_files() {
    for w in World::each() {
        let probe = args!["probe", "read-at", "7", "secret"];
        let out = w
            .launch(args!["--keep-fd", "7"], probe.clone())
            .with(args!["with-fd", "7", w.other])
            .run();
        if out.code == Some(125) {
            out.refused(&["directory"])
        } else {
            out.denied()
        };
        w.bare(probe)
            .with(args!["with-fd", "7", w.other])
            .run()
            .ok();
    }
}

#[test]
fn root_keeps_none_of_its_powers() {
    for w in as_root() {
        w.file("work/locked", "");
        w.chmod("work/locked", 0);
        w.denies(
            args![],
            args!["read", "locked", ",", "chroot", ",", "unshare-mounts"],
        );
        if w.meets(Need::RealRoot) {
            w.denies(args![], args!["mknod-null", "device"]);
        }
    }
}

#[test]
fn root_reads_only_what_everyone_may_read_under_etc() {
    for w in as_root() {
        let public = [
            "passwd",
            "ssh/ssh_config",
            "ssh/host_key.pub",
            "ssl/certs/ca.pem",
        ];
        let private = [
            "shadow",
            "ssh/ssh_host_ed25519_key",
            "ssl/private/site.key",
            "app/conf/deep/token",
        ];
        for name in public.iter().chain(&private) {
            w.etc_file(name, "");
        }
        for (name, mode) in [
            ("shadow", 0o640),
            (private[1], 0o600),
            ("ssl/private", 0o710),
            (private[3], 0o600),
        ] {
            w.chmod(format!("etc/{name}"), mode);
        }
        let reads = |names: [&str; 4]| {
            names
                .map(|name| args!["read", format!("/etc/{name}")])
                .join(&then())
        };
        w.allows(args![], reads(public));
        w.denies(args![], reads(private));
        // Without mounts, an earlier command could have done this.
        w.chmod("etc/shadow", 0o644);
        w.denies(args![], args!["read", "/etc/shadow"]);
        w.denies(
            args![],
            args!["write", "/etc/passwd", ",", "create", "/etc/new"],
        );
    }
}

#[test]
fn root_becomes_the_user_that_was_named() {
    if !is_real_root() {
        return cannot_run("only root can become another user");
    }
    for w in as_root() {
        w.etc_file("passwd", "builder:x:4001:4002::{root}/home/me:/bin/sh\n");
        w.etc_file("group", "builders:x:4002:\n");
        for (name, uid, gid) in [
            ("4001:4005", 4001, 4005),
            ("builder", 4001, 4002),
            ("workspace", 4001, 4003),
        ] {
            for dir in [&w.work, &w.home, &w.path("tmp")] {
                std::os::unix::fs::chown(dir, Some(4001), Some(4003)).unwrap();
            }
            let script = format!("probe create made-by-{gid} >/dev/null && exec probe dump");
            let status = &w.sh(args!["--user", name], &script).run().ok().json()["status"];
            assert_eq!(status["Uid"], format!("{uid}\t{uid}\t{uid}\t{uid}"));
            assert_eq!(status["Gid"], format!("{gid}\t{gid}\t{gid}\t{gid}"));
            assert_eq!([&status["CapEff"], &status["CapPrm"]], [NONE, NONE]);
            assert!(
                !status["Groups"]
                    .as_str()
                    .unwrap()
                    .split(' ')
                    .any(|group| group == "0")
            );
            let made = w.work.join(format!("made-by-{gid}")).metadata().unwrap();
            assert_eq!(std::os::unix::fs::MetadataExt::uid(&made), uid);
        }
    }
}

#[test]
fn a_user_that_cannot_be_become_is_refused() {
    for w in World::users() {
        for name in ["no-such-user", "", "12:", "4294967295", "99999999999"] {
            w.sh(args!["--user", name], "echo ran")
                .run()
                .refused(&["--user"]);
        }
    }
    World::plain()
        .sh(args!["--user", "4001"], "echo ran")
        .run()
        .refused(&["--user", "root"]);
}
