//! The `terminal` guarantee.

use crate::support::*;

#[test]
fn no_input_is_pushed_into_the_terminal() {
    let probe = args!["probe", "tiocsti", ",", "tiocsti-wide", ",", "tioclinux"];
    for w in World::matrix() {
        let confined = w.launch(args!["-q"], probe.clone()).pty().wait().denied();
        let control = w.bare(probe.clone()).pty().wait();
        // The kernel has refusals of its own: EIO where TIOCSTI is switched off, and ENOTTY for
        // TIOCLINUX on a pty. The filter's answer comes before those, and differs.
        assert_eq!(control.stdout.lines().count(), 3);
        assert_eq!(confined.stdout.lines().count(), 3);
        for (confined, control) in confined.stdout.lines().zip(control.stdout.lines()) {
            assert_ne!(confined, control);
        }
        confined.omits("x");
    }
}

#[test]
fn the_terminal_is_still_read_written_and_measured() {
    for w in World::matrix() {
        let script = "probe window-size /dev/tty && echo ready >/dev/tty && \
            read x </dev/tty && echo got $x >/dev/stderr";
        let mut pty = w.sh(args![], script).pty();
        pty.expect("ready");
        pty.send("it\n");
        pty.wait().ok().prints("got it");
    }
}

#[test]
fn the_users_other_terminals_are_out_of_reach_with_mounts() {
    for w in World::users().needing(Need::Namespaces) {
        let other = w.bare(args!["sleep", "600"]).pty();
        w.denies(args![], args!["read", other.path, ",", "write", other.path]);
    }
}
