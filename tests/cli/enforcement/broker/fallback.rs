//! Hosts on which no broker can run. The launch finds that out first, and says so.

use super::*;
use crate::enforcement::sockets::listen;

/// `on_host` makes a command run on such a host, and `reason` is what the launcher must say of it.
fn falls_back(w: &World, on_host: impl Fn(Cmd) -> Cmd, reason: &str) {
    let (_listener, path) = listen(w, "other/server");
    let calls = args!["probe", "listen", "own", ",", "connect", path];
    let out = on_host(w.launch(args![], calls)).run().denied();
    out.says("all Unix sockets are closed").says(reason);

    let plan = on_host(w.subcommand(args!["plan", "--json"], args![], args!["true"]));
    assert!(plan.run().ok().json()["host"]["broker"].is_null());
    let doctor = w.inbounds([args!["doctor"], w.host.flags()].concat());
    on_host(doctor).run().prints(reason);

    w.file("work/file", "");
    for options in [
        strict(),
        args!["--require", "metadata"],
        args!["--protect", "file"],
        args!["--socket", path],
        args!["--allow-port", "81"],
    ] {
        on_host(w.sh(options, ": >ran")).run().refused(&[reason]);
    }
    assert!(!w.path("work/ran").exists());
}

#[test]
fn under_yama_2() {
    for w in restricted().needing(Need::OwnMounts) {
        w.pretend_yama(2);
        falls_back(&w, |cmd| cmd, "set kernel.yama.ptrace_scope to 1");
    }
}

#[test]
fn where_another_program_holds_the_listener() {
    for w in restricted() {
        let taken = |cmd: Cmd| cmd.with(args!["with-listener"]);
        falls_back(&w, taken, "holds the only seccomp listener");
    }
}

#[test]
fn where_a_container_forbids_reading_other_processes() {
    let [call, errno] = [libc::SYS_process_vm_readv, libc::EPERM.into()].map(|n| n.to_string());
    for w in restricted() {
        let filtered = |cmd: Cmd| cmd.with(args!["with-errno", call, errno]);
        falls_back(&w, filtered, "allow process_vm_readv");
    }
}

#[test]
fn the_broker_needs_none_of_the_calls_that_docker_refuses() {
    for w in restricted() {
        let mut launch = w.launch(strict(), words("probe talk own , create new , chmod new"));
        for call in [libc::SYS_pidfd_getfd, libc::SYS_kcmp, libc::SYS_unshare] {
            launch = launch.with(args![
                "with-errno",
                call.to_string(),
                libc::EPERM.to_string()
            ]);
        }
        launch.run().ok();
    }
}
