//! Under Yama 1 and without a user namespace the launcher stays, and stands in for the command.

use nix::sys::signal::{Signal, kill};

use super::*;
use crate::passing_through::started;

fn under_yama() -> impl Iterator<Item = World> {
    restricted().needing(Need::OwnMounts).map(|w| {
        w.pretend_yama(1);
        w
    })
}

passes_everything_through!(under_yama);

#[test]
fn a_daemon_keeps_working_and_the_broker_ends_with_it() {
    for w in under_yama() {
        lifetime::a_daemon_outlives_the_command(&w);
    }
}

#[test]
fn if_the_broker_is_killed_the_launcher_still_ends_as_the_command_does() {
    for w in under_yama() {
        let running = started(&w, ": >ready; probe await go; exit 5");
        kill(the_broker(&w), Signal::SIGKILL).unwrap();
        w.file("work/go", "");
        running.wait().exits(5);
    }
}
