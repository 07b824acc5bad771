//! Signals, priorities and System V objects: the command's own work, and no others.

use super::*;
use crate::enforcement::processes::{SysV, bystander};

/// The three hosts, with a broker on the newest too.
fn with_a_broker() -> impl Iterator<Item = World> {
    World::three_hosts().map(|w| {
        w.user_policy("broker.mode = 'always'");
        w
    })
}

#[test]
fn no_call_signals_an_outside_process() {
    for w in restricted() {
        let target = bystander(&w);
        let calls = "signal $p , pidfd-signal $p , tkill $p , tgkill $p , queue-signal $p , \
                     signal -$p , prlimit $p , setpriority $p , sched-setattr $p , ioprio $p , \
                     sigio $p";
        let calls = words(&calls.replace("$p", &target.pid.to_string()));
        w.denies(args!["--require", "signals"], calls);
    }
}

#[test]
fn the_command_signals_its_children_their_groups_and_orphans() {
    for w in restricted() {
        let script = "sleep 600 & probe signal $! , tkill $! , tgkill $! , queue-signal $! || exit
            kill $!; wait $!; echo child $?
            setsid sh -c ': >ready; exec sleep 600' & probe await ready , kill -$! 15 || exit
            wait $!; echo group $?
            orphan=$(sh -c 'sleep 600 >/dev/null 2>&1 & echo $!'); kill $orphan";
        let out = w.sh(strict(), script).run().ok();
        out.prints("child 143").prints("group 143");
    }
}

#[test]
fn a_signal_for_the_commands_group_spares_the_outsiders_in_it() {
    for w in restricted() {
        let launcher = [args!["inbounds"], w.host.flags(), strict()].concat();
        let inside = "sleep 600 & trap 'echo inside' USR1; kill -USR1 0; kill $! 2>/dev/null; :";
        let around = |launcher: Args| {
            let script = "trap 'echo outside' USR1; \"$@\"";
            let words = [
                args!["sh", "-c", script, "sh"],
                launcher,
                args!["sh", "-c", inside],
            ];
            w.bare(words.concat()).run().ok().prints("inside")
        };
        around(launcher).omits("outside");
        around(args![]).prints("outside");
    }
}

#[test]
fn the_command_cannot_signal_or_read_its_broker() {
    for w in brokered() {
        let script = ": >ready; probe await go >/dev/null; read p <pid; \
                      probe kill $p 9 , read /proc/$p/environ , read /proc/$p/mem , ptrace $p , \
                      pidfd-getfd $p , prlimit $p";
        let running = w.sh(strict(), script).spawn();
        wait_until("the command runs", || w.path("work/ready").exists());
        w.file("work/pid", format!("{}\n", the_broker(&w)));
        w.file("work/go", "");
        running.wait().denied().omits("ESRCH").omits("ENOENT");
    }
}

#[test]
fn the_command_sets_the_limits_and_priorities_of_its_children_only() {
    for w in with_a_broker() {
        let calls = "prlimit $p , setpriority $p , sched-setattr $p , ioprio $p";
        let script = format!("sleep 600 & p=$!; probe {calls}; s=$?; kill $p; exit $s");
        w.sh(strict(), &script).run().ok();
        let target = bystander(&w);
        w.denies(
            strict(),
            words(&calls.replace("$p", &target.pid.to_string())),
        );
    }
}

#[test]
fn the_commands_own_system_v_objects_work_even_under_a_key_that_is_taken_outside() {
    let outside = SysV::new();
    for w in with_a_broker() {
        w.allows(args![], args!["system-v", outside.key.to_string()]);
    }
}

#[test]
fn an_outside_system_v_object_is_not_reached_by_its_id() {
    let outside = SysV::new();
    let [memory, semaphores, queue] = outside.ids;
    let calls = format!("shm-stat {memory} , sem-get {semaphores} , msg-stat {queue}");
    for w in with_a_broker() {
        w.denies(args![], words(&calls));
    }
}
