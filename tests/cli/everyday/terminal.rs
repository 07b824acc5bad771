//! Each case runs bare too, and must end the same way.

use super::*;

/// The words that start a command with and without the launcher.
fn prefixes(w: &World) -> [String; 2] {
    let flags = w.host.flags().join(" ".as_ref());
    [String::new(), format!("inbounds -q {}", flags.display())]
}

#[test]
fn suspending_resuming_resizing_and_interrupting_work() {
    let job = "#!/bin/bash\ntrap 'echo resumed' CONT; \
        trap 'exec sh -c \"stty size; exec cat\"' WINCH\n\
        echo started; while :; do read -t 0.02; done\n";
    for w in worlds() {
        w.script("work/job", job);
        for prefix in prefixes(&w) {
            let mut shell = w.bare(args!["bash", "--norc", "-i"]).pty();
            shell.send(&format!("{prefix} ./job\n"));
            shell.expect("started");
            shell.send("\x1a");
            shell.expect("Stopped");
            shell.send("fg\n");
            shell.expect("resumed");
            shell.resize(100, 30);
            shell.expect("30 100");
            shell.send("\x03");
            shell.expect("bash-");
            shell.send("exit $?\n");
            shell.wait().exits(130);
        }
    }
}

#[test]
fn an_exit_status_a_signal_and_a_closed_pipe_are_passed_on() {
    for w in worlds() {
        w.inside("exit 42").run().exits(42);
        assert_eq!(w.inside("kill -TERM $$").run().signal, Some(libc::SIGTERM));
        for prefix in prefixes(&w) {
            let script = format!("{prefix} yes | head -1; echo ${{PIPESTATUS[0]}}");
            let out = w.bare(args!["bash", "-c", script]).run();
            out.ok().prints("y\n141\n").silent();
        }
    }
}
