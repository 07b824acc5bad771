//! A run that is out of time ends with 124, whatever its command does.

use super::*;

fn times_out(script: &str) -> Vec<World> {
    let start = |w: World| (w.sh(args!["-q", "--timeout", "2s"], script).spawn(), w);
    let mut worlds = Vec::new();
    for (running, w) in Vec::from_iter(hosts().map(start)) {
        running.wait().exits(124).says("timed out after 2s");
        assert_nothing_runs(&w);
        worlds.push(w);
    }
    worlds
}

#[test]
fn the_command_gets_sigterm_and_its_own_status_does_not_count() {
    for w in times_out("trap 'echo saved >saved; exit 0' TERM; sleep 600 & wait") {
        assert_eq!(w.read("work/saved"), "saved\n");
    }
}

#[test]
fn a_command_that_ignores_sigterm_is_killed() {
    times_out("trap '' TERM; sleep 600");
}

#[test]
fn a_command_that_stops_itself_and_so_the_launcher_does_not_stop_the_clock() {
    times_out("setsid sleep 600 & kill -STOP $$; sleep 600");
}

#[test]
fn a_command_that_ends_in_time_keeps_its_status() {
    for w in hosts() {
        let out = w.sh(args!["--timeout", "1h30m"], "exit 7").run();
        out.exits(7).omits("timed out");
    }
}

#[test]
fn a_timeout_that_passes_before_the_command_has_started_still_ends_it() {
    let w = World::plain();
    let out = w.launch(args!["--timeout", "1ms"], args!["sleep", "600"]);
    out.run().exits(124);
    assert_nothing_runs(&w);
}

#[test]
fn a_command_that_fills_stderr_does_not_keep_the_launcher_from_ending() {
    let w = World::plain();
    let mut running = w.sh(args!["--timeout", "500ms"], "yes >&2").spawn();
    let mut status = None;
    // Nothing reads the pipe meanwhile.
    wait_until("the launcher has ended", || {
        status = running.child().try_wait().unwrap();
        status.is_some()
    });
    assert_eq!(status.unwrap().code(), Some(124));
}

#[test]
fn the_terminal_is_put_back_as_it_was() {
    let w = World::plain();
    let script = "before=$(stty -g)
        inbounds -q --timeout 2s bash --norc -ic 'stty raw -echo; : >raw; sleep 600; true'
        [ $(stty -g) = $before ] && echo restored; read line; echo got $line";
    let mut terminal = w.bare(args!["sh", "-c", script]).pty();
    terminal.expect("restored");
    terminal.send("more\n");
    terminal.wait().prints("got more");
    assert!(w.path("work/raw").exists());
}
