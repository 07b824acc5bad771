//! No process of a supervised run outlives it.

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::*;
use crate::audit::records;

/// A script that starts a daemon which makes `calls`, and that ends once the daemon is there.
fn leaving(calls: &str) -> String {
    format!("probe detach , {calls}; probe await alive >/dev/null; exit 3")
}

#[test]
fn a_daemon_in_its_own_session_is_ended_and_named() {
    for w in hosts() {
        let script = leaving("name daemon , stay alive");
        let out = w.sh(args!["--supervise"], &script).run().exits(3);
        out.says("the command exited with 3")
            .says("ended 1 process: daemon (pid");
        assert_nothing_runs(&w);

        // The same daemon outlives a launch that is not supervised.
        std::fs::remove_file(w.path(FLAG)).unwrap();
        w.sh(args![], &script).run().exits(3);
        w.inbounds(args!["review"]).run().prints("still running");
    }
}

#[test]
fn a_leftover_gets_sigterm_and_time_to_act_on_it_even_if_it_is_stopped() {
    for w in hosts() {
        let daemon = "trap 'echo saved >saved; exit' TERM; : >alive; kill -STOP $$; sleep 60";
        w.script("work/daemon", &format!("#!/bin/sh\n{daemon}\n"));
        let script = "setsid ./daemon & until grep -q stopped /proc/$!/status; do sleep 0.01; done";
        w.sh(args!["--supervise"], script).run().ok();
        assert_eq!(w.read("work/saved"), "saved\n");
    }
}

/// Each of these takes the whole time of grace, so the worlds run side by side.
fn is_killed(worlds: impl Iterator<Item = World>, calls: &str, adjust: fn(Cmd) -> Cmd) {
    let script = format!("trap '' TERM; {}", leaving(calls));
    let start = |w: World| (adjust(w.sh(args!["--supervise"], &script)).spawn(), w);
    for (running, w) in Vec::from_iter(worlds.map(start)) {
        running.wait().exits(3).omits("could not be ended");
        assert_nothing_runs(&w);
    }
}

#[test]
fn one_that_ignores_sigterm_and_has_lost_its_first_thread_is_killed() {
    is_killed(hosts(), "stay-in-thread alive", |cmd| cmd);
}

#[test]
fn one_that_keeps_forking_and_exiting_is_killed() {
    // It keeps a core busy, so only one runs at a time.
    for w in hosts().skip(2) {
        is_killed([w].into_iter(), "stay-hopping alive", |cmd| cmd);
    }
}

#[test]
fn one_that_proc_hides_is_killed_and_counted() {
    for w in World::on([Host::CONTAINER]).needing(Need::User(User::Plain)) {
        if w.meets(Need::RealRoot) {
            let script = leaving("undumpable , stay alive");
            let launch = w.sh(args!["--supervise", "--no-broker"], &script);
            launch.hidepid().run().exits(3).says("ended 1 process");
            assert_nothing_runs(&w);
        }
    }
}

#[test]
fn another_launch_in_the_same_workspace_is_left_alone() {
    for w in hosts() {
        let other = w.launch(args![], args!["probe", "stay", "other"]).spawn();
        wait_until("the other runs", || w.path("work/other").exists());
        let out = w.sh(args!["--supervise"], &leaving("stay alive")).run();
        out.says("ended 1 process").says("(running)");
        std::fs::remove_file(w.path("work/other")).unwrap();
        other.wait().ok();
    }
}

#[test]
fn killing_the_launchers_whole_group_still_ends_the_run_and_records_that() {
    for w in hosts() {
        let log = w.path("log");
        let options = args!["--supervise", "--audit-log", log];
        let running = w.sh(options, "probe detach , stay alive; sleep 60").spawn();
        wait_until("the daemon runs", || w.path(FLAG).exists());
        killpg(Pid::from_raw(running.pid as i32), Signal::SIGKILL).unwrap();
        assert_eq!(running.wait().signal, Some(libc::SIGKILL));
        assert_nothing_runs(&w);
        let end = records(&w, &log).pop().unwrap();
        assert_eq!(
            (&end["event"], &end["status"]),
            (&"end".into(), &137.into())
        );
    }
}

#[test]
fn the_command_can_signal_neither_the_supervisor_nor_the_launcher() {
    for w in hosts() {
        let running = w.sh(
            args!["--supervise"],
            ": >ready; probe await pids >/dev/null; for pid in $(cat pids); do probe kill $pid 0; done",
        );
        let running = running.spawn();
        wait_until("the command runs", || w.path("work/ready").exists());
        let pids = Vec::from_iter(w.helpers().iter().map(Pid::to_string));
        assert!(pids.len() >= 3, "{pids:?}");
        for pid in &pids {
            w.bare(args!["probe", "kill", pid, "0"]).run().ok();
        }
        std::fs::rename(w.file("pids", pids.join(" ")), w.path("work/pids")).unwrap();
        let out = running.wait().denied();
        assert_eq!(out.stdout.lines().count(), pids.len());
    }
}

#[test]
fn the_command_does_not_go_on_without_its_supervisor() {
    for w in hosts().take(3) {
        let script = "echo $PPID >parent; : >ready; exec sleep 600";
        let running = w.sh(args!["--supervise"], script).spawn();
        wait_until("the command runs", || w.path("work/ready").exists());
        let supervisor = w.read("work/parent").trim().parse().unwrap();
        kill(Pid::from_raw(supervisor), Signal::SIGKILL).unwrap();
        assert_eq!(running.wait().signal, Some(libc::SIGKILL));
    }
}

#[test]
fn a_nested_launch_supervises_its_own_command() {
    for w in hosts() {
        let script = leaving("stay alive");
        let inner = args!["inbounds", "--supervise", "sh", "-c", script];
        let out = w.launch(args!["--require", "signals"], inner).run();
        out.exits(3).says("ended 1 process");
        assert_nothing_runs(&w);
    }
}

#[test]
fn the_commands_status_survives_a_supervisor_that_is_killed_afterwards() {
    let w = World::plain();
    let script = "echo $PPID >parent
        (trap ': >asked' TERM; : >ready; while [ -e parent ]; do sleep 0.01; done) >/dev/null 2>&1 &
        probe await ready; exit 3";
    let running = w.sh(args!["--supervise"], script).spawn();
    wait_until("the run is ending", || w.path("work/asked").exists());
    let supervisor = w.read("work/parent").trim().parse().unwrap();
    kill(Pid::from_raw(supervisor), Signal::SIGKILL).unwrap();
    running.wait().exits(3);
}
