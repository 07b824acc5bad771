//! Orchestrators, imitated by scripts. tests/agents runs the real ones.

mod agents;
mod clients;
mod policies;

use crate::support::*;

/// A world whose `conductor`, `cao-server` and `cao` run the shell code in their last argument.
fn with_orchestrators(w: World) -> World {
    for name in ["conductor", "cao-server", "cao"] {
        w.script(
            w.bin.join(name),
            "#!/bin/sh\nfor code; do :; done\neval \"$code\"\n",
        );
    }
    w.fake_agent("claude");
    w
}

fn three_hosts() -> impl Iterator<Item = World> {
    World::three_hosts().map(with_orchestrators)
}

fn plain() -> World {
    with_orchestrators(World::plain())
}
