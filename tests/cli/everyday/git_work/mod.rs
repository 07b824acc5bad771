//! Git's everyday work needs no flag, no default damages it, and only what matters raises an alarm.

mod alarms;
mod apply;
mod tracked;
mod views;
mod worktrees;

use super::*;

const ALARM: &str = "files that run later have changed";

/// The unprivileged user on the three hosts.
fn hosts() -> impl Iterator<Item = World> {
    let hosts = [Host::NEWEST, Host::DESKTOP, Host::RESTRICTED];
    hosts.into_iter().map(|host| World::new(User::Plain, host))
}

/// Those of them that have mounts.
#[track_caller]
fn hosts_with_mounts() -> impl Iterator<Item = World> {
    let worlds = World::on([Host::NEWEST, Host::DESKTOP]).needing(Need::Namespaces);
    worlds.into_iter().filter(|w| w.user == User::Plain)
}

impl World {
    /// A repository in the workspace, whose `origin` the command can push to.
    fn clone_with_origin(&self) {
        self.repository("work");
        let script = "git clone -q --bare . ../origin.git; git remote add origin ../origin.git
            git fetch -q origin";
        self.outside(script).run().ok();
        self.user_policy("files.write = ['{root}/origin.git']");
    }

    /// The values of `key` for an unconfined git.
    fn real_setting(&self, key: &str) -> String {
        let out = self
            .bare(args!["git", "config", "--local", "--get-all", key])
            .run();
        out.stdout.trim_end().to_owned()
    }

    fn run_review(&self, options: Args) -> Out {
        self.inbounds([args!["review"], options].concat()).run()
    }
}
