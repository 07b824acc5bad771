//! No mechanism is got past by changing a call's argument. Each control wins against a check that
//! lets the kernel read the argument again.

use super::*;
use crate::enforcement::processes::bystander;
use crate::enforcement::sockets::listen;

/// Some calls of the race reach the good target.
const SOME_WORK: &str = "EAGAIN";
const NONE_WORKS: &str = "ENODATA";

#[track_caller]
fn is_lost(w: &World, options: Args, race: Args, outcome: &str) {
    let confined = w.launch(options, [args!["probe", "race"], race.clone()].concat());
    confined.run().exits(1).prints(outcome);
    let control = w.bare([args!["probe", "naive-race"], race].concat());
    control.run().ok();
}

fn plain_user(worlds: Worlds) -> Worlds {
    worlds.needing(Need::User(User::Plain))
}

#[test]
fn no_outside_socket_is_reached() {
    for w in plain_user(brokered()) {
        let (_good, good) = listen(&w, "work/good");
        let (_bad, bad) = listen(&w, "other/bad");
        for (bait, outcome) in [
            ("memory", SOME_WORK),
            ("link", SOME_WORK),
            ("descriptor", NONE_WORKS),
        ] {
            let race = args!["connect", bait, good, bad];
            is_lost(&w, args!["--read", w.other], race, outcome);
        }
    }
}

#[test]
fn no_protected_file_is_opened_for_writing() {
    for w in plain_user(restricted()) {
        w.file("work/.envrc", "");
        w.file("work/.envrd", "");
        for bait in ["memory", "link"] {
            is_lost(
                &w,
                strict(),
                args!["write", bait, ".envrd", ".envrc"],
                SOME_WORK,
            );
        }
    }
}

#[test]
fn no_outside_file_has_its_mode_changed() {
    for w in plain_user(restricted()) {
        let good = w.file("work/good", "");
        for bait in ["memory", "link"] {
            w.chmod(&w.secret, 0o644);
            let race = args!["chmod", bait, good, w.secret];
            is_lost(&w, args!["--require", "metadata"], race, SOME_WORK);
        }
    }
}

/// The other calls that send a signal have their target in a register, where it cannot change.
#[test]
fn no_outside_process_is_made_the_owner_of_a_file() {
    for w in plain_user(restricted()) {
        let target = bystander(&w);
        let race = args!["owner", "memory", "0", target.pid.to_string()];
        is_lost(&w, args!["--require", "signals"], race, NONE_WORKS);
    }
}
