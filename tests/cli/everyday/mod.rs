//! Ordinary development works, and the files that run later are protected.

mod caches;
mod devices;
mod environment;
mod git;
mod git_work;
mod host;
mod kept_tmp;
mod left_behind;
mod names;
mod opt_ins;
mod protection;
mod settings;
mod shared_tmp;
mod state;
mod symlinks;
mod temp;
mod terminal;
mod toolchains;

use std::path::{Path, PathBuf};

use crate::support::*;

const IDENTITY: &str = "[user]\nname = Tester\nemail = tester@example.invalid\n";

/// Both users, on the newest host and on the restricted one.
fn worlds() -> Worlds {
    World::on([Host::NEWEST, Host::RESTRICTED])
}

/// Both users, where the launcher can mount.
#[track_caller]
fn mounted() -> Worlds {
    World::users().needing(Need::Namespaces)
}

/// Whether one line of stderr has all of these.
fn one_line(out: &Out, words: &[&str]) -> bool {
    let has_all = |line: &&str| words.iter().all(|word| line.contains(word));
    out.stderr.lines().filter(has_all).count() == 1
}

impl World {
    /// A shell script without the launcher, which stops at its first failure.
    fn outside(&self, script: &str) -> Cmd {
        self.bare(args!["sh", "-ec", script])
    }

    /// The same script under the launcher.
    fn inside(&self, script: &str) -> Cmd {
        self.launch(args![], args!["sh", "-ec", script])
    }

    fn in_home(&self, path: &str) -> PathBuf {
        self.home.join(path)
    }

    /// A repository with `file` committed, and an identity in the user's configuration.
    fn repository(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file(self.in_home(".gitconfig"), IDENTITY);
        let dir = self.dir(path);
        let script = "git init -qb main; echo one >file; git add .; git commit -qm first";
        self.outside(script).cwd(&dir).run().ok();
        dir
    }

    /// Stands in for /tmp, so that nothing is left in the real one.
    fn own_tmp(&self) -> PathBuf {
        let tmp = self.dir("shared-tmp");
        self.chmod(&tmp, 0o1777);
        tmp
    }

    /// Makes everything in the state directory this old, and launches, which sweeps it.
    fn sweep_after(&self, days: u32) {
        let age = format!("find ~/.local/state -exec touch -h -d '{days} days ago' {{}} +");
        self.outside(&age).cwd(&self.root).run().ok();
        self.inside("true").cwd(self.dir("sweeper")).run().ok();
    }

    /// The workspace's private cache directory, after a launch has made it.
    fn cache(&self) -> PathBuf {
        let out = self.inside(r#"printf %s "$XDG_CACHE_HOME""#).run().ok();
        out.stdout.into()
    }

    /// Gives the world its own /etc, with the passwd entry that ssh insists on.
    fn passwd(&self) {
        let uid = self.user.uid();
        let home = self.home.display();
        self.etc_file("passwd", &format!("me:x:{uid}:{uid}::{home}:/bin/sh\n"));
    }
}
