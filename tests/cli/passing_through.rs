//! A launcher that stays behind stands in for the command: for its status, its signals and its
//! terminal. The broker under Yama and the supervisor are both held to these checks.

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::support::*;

/// Makes a test of each of this file's checks, for the worlds that the function `$worlds` gives.
macro_rules! passes_everything_through {
    ($worlds:ident) => {
        passes_everything_through!(
            $worlds,
            the_plan_says_so_and_the_command_inherits_nothing,
            the_launcher_ends_as_the_command_does_and_leaves_nothing,
            a_signal_for_the_launchers_pid_reaches_the_command,
            a_signal_for_the_whole_group_reaches_the_command_once,
            the_launcher_stops_and_goes_on_with_the_command,
            suspending_resuming_resizing_and_interrupting_work,
            a_command_that_founds_a_process_group_keeps_the_terminal
        );
    };
    ($worlds:ident, $($check:ident),+) => {$(
        #[test]
        fn $check() {
            $crate::passing_through::$check($worlds());
        }
    )+};
}

/// A launch of `script`, which makes the file `ready` when it can be signalled.
pub fn started(w: &World, script: &str) -> Running {
    let _ = std::fs::remove_file(w.path("work/ready"));
    let running = w.sh(args!["-q"], script).spawn();
    wait_until("the command runs", || w.path("work/ready").exists());
    running
}

pub fn the_plan_says_so_and_the_command_inherits_nothing(worlds: impl Iterator<Item = World>) {
    for w in worlds {
        let plan = w.subcommand(args!["plan"], args![], args!["true"]);
        plan.run().ok().prints("a pid of its own");
        let dump = |cmd: Cmd| {
            let cmd = cmd.with(args!["with-ignored", libc::SIGCHLD.to_string()]);
            let cmd = cmd.with(args!["with-blocked", libc::SIGUSR1.to_string()]);
            cmd.run().ok().json()
        };
        let bare = dump(w.bare(args!["probe", "dump"]));
        let confined = dump(w.launch(args![], args!["probe", "dump"]));
        assert_eq!(confined["fds"].to_string(), "[0,1,2]");
        assert_eq!(confined["session"], bare["session"]);
        for field in ["SigIgn", "SigBlk"] {
            assert_eq!(confined["status"][field], bare["status"][field]);
        }
    }
}

pub fn the_launcher_ends_as_the_command_does_and_leaves_nothing(
    worlds: impl Iterator<Item = World>,
) {
    for w in worlds {
        for code in [0, 7, 125, 255] {
            w.sh(args![], &format!("exit {code}")).run().exits(code);
        }
        for signal in [
            libc::SIGTERM,
            libc::SIGKILL,
            libc::SIGPIPE,
            libc::SIGRTMAX(),
        ] {
            let out = w.sh(args![], &format!("kill -{signal} $$")).run();
            assert_eq!(out.signal, Some(signal), "{out}");
        }
        let broken = w.script("work/broken", "#!/no/such/interpreter\n");
        w.launch(args![], args![broken]).run().exits(127);
        assert_eq!(w.helpers(), []);
    }
}

pub fn a_signal_for_the_launchers_pid_reaches_the_command(worlds: impl Iterator<Item = World>) {
    for w in worlds {
        let script = "sleep 600 & trap 'kill $!; exit 9' TERM; : >ready; wait";
        let running = started(&w, script);
        running.signal(Signal::SIGTERM);
        running.wait().exits(9);

        // The output ends only if the command does.
        for signal in [Signal::SIGUSR1, Signal::SIGKILL] {
            let running = started(&w, ": >ready; exec sleep 600");
            running.signal(signal);
            assert_eq!(running.wait().signal, Some(signal as i32));
        }
    }
}

pub fn a_signal_for_the_whole_group_reaches_the_command_once(worlds: impl Iterator<Item = World>) {
    for w in worlds {
        // Real-time signals are queued, so each delivery is counted.
        let signal = libc::SIGRTMIN() + 2;
        let counts = args!["probe", "count-signals", signal.to_string(), "ready"];
        let running = w.launch(args![], counts).spawn();
        wait_until("the command runs", || w.path("work/ready").exists());
        let launcher = running.pid.to_string();
        // The first signal shows that the launcher is ready too. The last one ends the count.
        let send = |target: &str, signal: i32| args!["kill", target, signal.to_string()];
        let sends = [
            send(&launcher, signal),
            args!["await", "counted"],
            send(&format!("-{launcher}"), signal),
            send(&launcher, signal + 1),
        ];
        w.bare([args!["probe"], sends.join(&then())].concat())
            .run()
            .ok();
        running.wait().ok().prints("2 signals");
    }
}

pub fn the_launcher_stops_and_goes_on_with_the_command(worlds: impl Iterator<Item = World>) {
    for w in worlds {
        let running = started(&w, "echo $$ >pid; : >ready; probe await go");
        let launcher = Pid::from_raw(running.pid as i32);
        let command = Pid::from_raw(w.read("work/pid").trim().parse().unwrap());
        let both_are = |stopped: bool| {
            let is_so = |pid| (status(pid, "State") == "T") == stopped;
            wait_until("both have followed", || is_so(launcher) && is_so(command));
        };
        for (stopped, continued) in [(command, launcher), (command, command)] {
            kill(stopped, Signal::SIGSTOP).unwrap();
            both_are(true);
            kill(continued, Signal::SIGCONT).unwrap();
            both_are(false);
        }
        killpg(launcher, Signal::SIGSTOP).unwrap();
        both_are(true);
        killpg(launcher, Signal::SIGCONT).unwrap();
        both_are(false);
        w.file("work/go", "");
        running.wait().ok();
    }
}

/// An interactive shell, in which `run` stands for the launcher.
fn job_control(w: &World) -> Pty {
    let flags = w.host.flags().join(" ".as_ref());
    let launcher = format!("#!/bin/sh\nexec inbounds -q {} \"$@\"\n", flags.display());
    w.script(w.bin.join("run"), &launcher);
    let mut shell = w.bare(args!["sh", "-i"]).env("PS1", "prompt> ").pty();
    shell.expect("prompt> ");
    shell
}

pub fn suspending_resuming_resizing_and_interrupting_work(worlds: impl Iterator<Item = World>) {
    for w in worlds {
        let script = "trap 'size=new' WINCH; echo started
            until [ $size ]; do sleep 0.01; done; echo resized
            read line; echo \"got $line\"; exec probe create read , await never";
        w.script("work/job", &format!("#!/bin/sh\n{script}\n"));
        let mut shell = job_control(&w);
        shell.send("run ./job\n");
        shell.expect("started");
        shell.resize(100, 30);
        shell.expect("resized");
        shell.send("\x1a");
        shell.expect("Stopped");
        shell.send("fg\n");
        shell.expect("./job");
        shell.send("more\n");
        shell.expect("got more");
        wait_until("the job has read", || w.path("work/read").exists());
        shell.send("\x03");
        shell.expect("prompt> ");
        shell.send("echo status $?; exit\n");
        shell.wait().prints("status 130");
    }
}

pub fn a_command_that_founds_a_process_group_keeps_the_terminal(
    worlds: impl Iterator<Item = World>,
) {
    for w in worlds {
        let mut shell = job_control(&w);
        shell.send("run probe found-group , create ready , read-fd 0; exit\n");
        wait_until("the command runs", || w.path("work/ready").exists());
        shell.send("\n");
        shell.wait().ok();
    }
}
