//! When there is a broker, what it holds, and when it ends.

use nix::sys::signal::{Signal, kill};

use super::*;
use crate::enforcement::sockets::listen;

#[test]
fn a_default_launch_has_a_broker_only_below_abi_9() {
    for w in World::three_hosts() {
        let broker = &w.plan(args![], args!["true"])["host"]["broker"];
        assert_eq!(broker.is_object(), w.host.abi() < 9);
        let _running = w.sh(args![], ": >ready; exec sleep 600").spawn();
        wait_until("the command runs", || w.path("work/ready").exists());
        assert_eq!(w.helpers().is_empty(), broker.is_null());
    }
}

#[test]
fn the_command_keeps_the_pid_exactly_when_the_plan_says_so_and_inherits_nothing() {
    for w in brokered() {
        let bare = w.bare(args![w.bin.join("probe"), "dump"]).run().json();
        for options in [args![], strict(), args!["--no-broker"]] {
            let plan = w.plan(options.clone(), args!["true"]);
            let needs_parent = has_yama() && !(w.has_mounts() && w.user == User::Plain);
            let has_parent = plan["host"]["broker"]["position"] == "parent";
            assert_eq!(has_parent, needs_parent && options != args!["--no-broker"]);

            let running = w.launch(options, args!["probe", "dump"]).spawn();
            let pid = running.pid;
            let dump = running.wait().json();
            assert_eq!(dump["pid"] == pid, !has_parent);
            assert_eq!(dump["fds"].to_string(), "[0,1,2]");
            for field in ["SigIgn", "SigBlk"] {
                assert_eq!(dump["status"][field], bare["status"][field]);
            }
        }
    }
}

fn has_yama() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    scope.is_ok_and(|scope| scope.trim() != "0")
}

pub fn a_daemon_outlives_the_command(w: &World) {
    let daemon = "probe await go , talk own , create done";
    let script = format!("setsid {daemon} >/dev/null 2>&1 & exit 3");
    w.sh(strict(), &script).run().exits(3);
    the_broker(w);
    w.file("work/go", "");
    wait_until("the broker has ended", || w.helpers().is_empty());
    assert!(w.path("work/done").exists());
}

#[test]
fn a_daemon_keeps_working_and_the_broker_ends_with_it() {
    for w in brokered() {
        a_daemon_outlives_the_command(&w);
    }
}

/// Runs `probe CALLS` once `meanwhile` has been given the broker's id.
fn after(w: &World, calls: Args, meanwhile: impl FnOnce(Pid)) -> Out {
    let _ = std::fs::remove_file(w.path("work/go"));
    let waits = words("probe talk own , create ready , await go ,");
    let running = w.launch(strict(), [waits, calls].concat()).spawn();
    wait_until("the command runs", || w.path("work/ready").exists());
    meanwhile(the_broker(w));
    w.file("work/go", "");
    running.wait()
}

#[test]
fn if_it_dies_its_calls_fail_and_the_command_cannot_take_its_place() {
    for w in brokered() {
        let (_listener, path) = listen(&w, "other/server");
        let calls = args!["connect", path, ",", "listen", "again", ",", "new-listener"];
        let out = after(&w, calls.clone(), |broker| {
            kill(broker, Signal::SIGKILL).unwrap();
            wait_until("the broker has ended", || !w.helpers().contains(&broker));
        });
        out.exits(1).prints("ENOSYS\nENOSYS\nEBUSY");
        w.bare([args!["probe"], calls].concat()).run().ok();
    }
}

#[test]
fn it_outlasts_a_signal_that_asks_every_process_to_end() {
    for w in brokered() {
        let ask_to_end = |broker| kill(broker, Signal::SIGTERM).unwrap();
        after(&w, args!["talk", "again"], ask_to_end).ok();
    }
}

#[test]
fn it_is_confined_itself() {
    for w in brokered() {
        let is_confined = |broker| {
            assert_eq!(status(broker, "NoNewPrivs"), "1");
            assert_eq!(status(broker, "Seccomp"), "2");
            let may_keep = if has_yama() { 1 << 19 } else { 0 };
            let kept = u64::from_str_radix(&status(broker, "CapPrm"), 16).unwrap();
            assert_eq!(
                kept & !may_keep,
                0,
                "only CAP_SYS_PTRACE, and only for Yama"
            );
        };
        after(&w, args!["stat", "."], is_confined).ok();
    }
}

#[test]
fn a_process_that_forbids_debugging_is_still_served() {
    for w in brokered() {
        w.allows(strict(), words("no-debugging , talk own , create new"));
    }
}

#[test]
fn it_keeps_no_descriptor_of_a_call_that_is_over() {
    for w in restricted().needing(Need::RealRoot) {
        w.file("work/file", "");
        let calls = "repeat 50 talk own , repeat 50 write file , repeat 50 chmod file , \
                     repeat 50 system-v 1 , create first , await go , \
                     repeat 200 talk own , repeat 200 write file , repeat 200 chmod file , \
                     repeat 200 system-v 1 , create second , await never";
        let _running = w
            .launch(strict(), [args!["probe"], words(calls)].concat())
            .spawn();
        let open_after = |stage: &str| {
            wait_until(stage, || w.work.join(stage).exists());
            let listing = std::fs::read_dir(format!("/proc/{}/fd", the_broker(&w)));
            listing.unwrap().count()
        };
        let first = open_after("first");
        w.file("work/go", "");
        // The last call may still hold a few.
        assert!(open_after("second") <= first + 4);
    }
}
