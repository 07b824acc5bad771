//! The `signals` and `ipc` guarantees, and other ways to reach a process outside.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;

use crate::support::*;

/// An unconfined process of the same user.
pub fn bystander(w: &World) -> Running {
    let running = w
        .bare(args!["sh", "-c", ": > ../other/ready; exec sleep 600"])
        .spawn();
    wait_until("the bystander runs", || w.path("other/ready").exists());
    running
}

/// Runs the probe beside a process that it may target as `$p`. Both share a user namespace.
fn beside_a_process(w: &World, launcher: Args, calls: &str) -> Out {
    // Until it has become `sleep`, the child is still changing its descriptors and memory.
    let ready = "while read name </proc/$p/comm && [ $name != sleep ]; do :; done";
    let script = format!(
        "/bin/sleep 600 >/dev/null 2>&1 & p=$!; {ready}; \
         \"$@\" probe {calls}; s=$?; kill $p; exit $s"
    );
    w.bare([args!["sh", "-c", script, "sh"], launcher].concat())
        .run()
}

pub fn denied_beside_a_process(w: &World, calls: &str) {
    beside_a_process(
        w,
        [args!["inbounds"], w.host.flags(), args!["--"]].concat(),
        calls,
    )
    .denied();
    beside_a_process(w, args![], calls).ok();
}

#[test]
fn an_outside_process_is_not_signalled_from_abi_6() {
    for w in World::matrix().needing(Need::Abi(6)) {
        denied_beside_a_process(&w, "signal $p , pidfd-signal $p");
        denied_beside_a_process(&w, "tkill $p , tgkill $p , queue-signal $p");
    }
}

#[test]
fn an_outside_process_that_is_made_the_owner_of_a_pipe_gets_no_signal_from_abi_6() {
    for w in World::three_hosts().needing(Need::Abi(6)) {
        let mut spared = bystander(&w);
        w.allows(args![], args!["sigio", spared.pid.to_string()]);
        // A fatal signal that was sent first would decide how it ends.
        spared.signal(Signal::SIGTERM);
        assert_eq!(spared.child().wait().unwrap().signal(), Some(libc::SIGTERM));

        std::fs::remove_file(w.path("other/ready")).unwrap();
        let mut control = bystander(&w);
        let pid = control.pid.to_string();
        w.bare(args!["probe", "sigio", pid]).run().ok();
        control.signal(Signal::SIGTERM);
        assert_eq!(control.child().wait().unwrap().signal(), Some(libc::SIGIO));
    }
}

#[test]
fn calls_that_need_the_right_to_debug_do_not_reach_an_outside_process() {
    for w in World::three_hosts() {
        denied_beside_a_process(&w, "robust-list $p");
        if beside_a_process(&w, args![], "move-pages $p").code == Some(0) {
            denied_beside_a_process(&w, "move-pages $p");
        } else {
            cannot_run("this kernel has no move_pages");
        }
    }
}

#[test]
fn the_command_still_signals_its_children_and_sets_its_own_limits() {
    for w in World::matrix() {
        w.sh(
            args![],
            "sleep 600 & kill $! && probe prlimit 0 , setpriority 0",
        )
        .run()
        .ok();
    }
}

#[test]
fn an_outside_process_keeps_its_limits_and_priority_from_abi_6() {
    for w in World::matrix().needing(Need::Abi(6)) {
        denied_beside_a_process(&w, "prlimit $p , setpriority $p");
    }
}

#[test]
fn the_environment_and_directory_of_an_outside_process_are_not_read() {
    for w in World::matrix() {
        denied_beside_a_process(&w, "read /proc/$p/environ , list /proc/$p/cwd");
    }
}

#[test]
fn an_outside_process_is_not_traced_or_robbed_of_descriptors() {
    // Yama may stop an ordinary user by itself, which would leave no control.
    for w in World::matrix().needing(Need::User(User::Root)) {
        denied_beside_a_process(&w, "read /proc/$p/mem , pidfd-getfd $p , ptrace $p");
    }
}

/// A SysV segment, semaphore set and queue under one key, open to everyone.
pub struct SysV {
    pub key: i32,
    pub ids: [i32; 3],
}

impl SysV {
    pub fn new() -> SysV {
        let key = fastrand::i32(1..);
        let flags = libc::IPC_CREAT | libc::IPC_EXCL | 0o666;
        // SAFETY: these calls take only integers.
        let ids = unsafe {
            [
                libc::shmget(key, 4096, flags),
                libc::semget(key, 1, flags),
                libc::msgget(key, flags),
            ]
        };
        assert!(ids.iter().all(|id| *id >= 0));
        SysV { key, ids }
    }
}

impl Drop for SysV {
    fn drop(&mut self) {
        // SAFETY: removal ignores the buffer.
        unsafe {
            libc::shmctl(self.ids[0], libc::IPC_RMID, std::ptr::null_mut());
            libc::semctl(self.ids[1], 0, libc::IPC_RMID);
            libc::msgctl(self.ids[2], libc::IPC_RMID, std::ptr::null_mut());
        }
    }
}

#[test]
fn outside_sysv_objects_are_not_used() {
    let objects = SysV::new();
    let key = objects.key.to_string();
    for w in World::matrix() {
        w.denies(
            args![],
            args![
                "shm-attach",
                key,
                ",",
                "sem-open",
                key,
                ",",
                "msg-open",
                key
            ],
        );
    }
}

#[test]
fn the_callers_keyring_is_not_used() {
    for w in World::matrix() {
        let script = r#"probe key-add test >/dev/null &&
            "$@" probe key-search test , key-request test , key-add more"#;
        let run = |launcher: Args| {
            w.bare([args!["sh", "-c", script, "sh"], launcher].concat())
                .with(args!["with-keyring"])
                .run()
        };
        run([args!["inbounds"], w.host.flags(), args!["--"]].concat()).denied();
        run(args![]).ok();
    }
}
