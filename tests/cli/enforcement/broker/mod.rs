//! What the broker holds, and how it stays out of the way.

mod delegates;
mod fallback;
mod files;
mod lifetime;
mod parent;
mod processes;
mod races;
mod sockets;

use nix::unistd::Pid;

use crate::support::*;

/// Both users on the hosts that need a broker for their sockets.
fn brokered() -> Worlds {
    World::on([Host::DESKTOP, Host::RESTRICTED])
}

/// Both users on the host where the broker holds everything that is asked for.
fn restricted() -> Worlds {
    World::on([Host::RESTRICTED])
}

fn strict() -> Args {
    args!["--strict"]
}

/// The words of `text`, which has no quotes.
fn words(text: &str) -> Args {
    text.split_whitespace().map(Into::into).collect()
}

/// A repository with the files that git runs, made without git.
fn repository(w: &World) {
    w.file("work/.git/HEAD", "ref: refs/heads/main\n");
    w.file("work/.git/config", "[core]\n");
    w.file("work/.git/hooks/pre-commit", "");
    w.dir("work/.git/objects");
    w.dir("work/.git/refs");
}

/// The broker of the one launch that is running. No other helper of such a launch has threads.
fn the_broker(w: &World) -> Pid {
    let has_threads = |pid: &Pid| status(*pid, "Threads") != "1";
    let found: Vec<_> = w.helpers().into_iter().filter(has_threads).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    found[0]
}
