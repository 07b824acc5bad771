//! `--supervise` and `--timeout`.

mod leftovers;
mod options;
mod record;
mod timeouts;

use crate::support::*;

/// The probe makes this file in the workspace, and stays alive until it is removed.
const FLAG: &str = "work/alive";

/// The unprivileged user on the three hosts, and on the restricted one under Yama. There the broker
/// is a parent too.
fn hosts() -> impl Iterator<Item = World> {
    let plain = |worlds: Worlds| worlds.needing(Need::User(User::Plain));
    let under_yama = plain(World::on([Host::RESTRICTED])).needing(Need::OwnMounts);
    let under_yama = under_yama.map(|w| {
        w.pretend_yama(1);
        w
    });
    plain(World::three_hosts()).into_iter().chain(under_yama)
}

fn supervised_by_policy() -> impl Iterator<Item = World> {
    hosts().inspect(|w| drop(w.user_policy("run.supervise = true")))
}

passes_everything_through!(supervised_by_policy);

#[track_caller]
fn assert_nothing_runs(w: &World) {
    w.inbounds(args!["review"]).run().omits("still running");
}
