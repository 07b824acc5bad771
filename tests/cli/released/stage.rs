//! A world that commands see at /srv, where the release saw its own.

use std::ffi::OsString;
use std::fs;
use std::os::unix::net::UnixListener;

use serde_json::Value;

use super::fixtures::{self, string};
use crate::support::*;

/// Paths given to `world` are relative to what commands see as /srv.
pub struct Stage {
    pub world: World,
}

impl Stage {
    /// `None`, after `cannot_run`, on a host without mount namespaces.
    pub fn new(user: User) -> Option<Stage> {
        if !mounts_work(user) {
            cannot_run("the released fixtures need a mount namespace");
            return None;
        }
        let world = World::new(user, Host::NEWEST);
        // With an /etc of its own, the world is free of this machine's system policy.
        world.etc_file("hostname", "stage\n");
        let stage = Stage { world };
        stage.step("common");
        Some(stage)
    }

    /// A stage with this file of `policies/` in its place, and everything that the file names.
    pub fn with_policy(name: &str) -> Option<Stage> {
        // The system policy must be root's, which an ordinary user can arrange only as root.
        let user = match name {
            "system" if !is_real_root() => User::Root,
            _ => User::Plain,
        };
        let stage = Stage::new(user)?;
        stage.step("for_policies");
        UnixListener::bind(stage.world.path("run/service.sock")).unwrap();
        stage.world.own("run");

        let places = fixtures::json("policies/places.json");
        let place = string(&places[name]);
        let policy = fixtures::text(&format!("policies/{name}.toml"));
        match place.strip_prefix("etc/") {
            Some(in_etc) => stage.world.etc_file(in_etc, &policy),
            None => stage.world.file(place, policy),
        };
        Some(stage)
    }

    /// Takes one step of files.sh.
    pub fn step(&self, name: &str) {
        let script = fixtures::text("files.sh");
        let command = self.world.bare(args!["sh", "-c", script, "files.sh", name]);
        command.cwd(&self.world.root).run().ok();
    }

    /// A command without the launcher, started in `dir`, in a network namespace of its own.
    pub fn bare(&self, dir: &str, command: Args) -> Cmd {
        let in_dir = [args!["env", "--chdir", dir], command].concat();
        self.world
            .bare(in_dir)
            .bind("/dev/zero", self.world.path("devices/zero0"))
            .bind(&self.world.root, "/srv")
            .loopback_only()
            .env("HOME", "/srv/home/me")
            .env("PATH", "/srv/opt/bin:/usr/bin:/bin")
            .env("TMPDIR", "/srv/tmp")
    }

    pub fn inbounds_in(&self, dir: &str, args: Args) -> Cmd {
        self.bare(dir, [args!["inbounds"], args].concat())
    }

    /// `inbounds ARGS` in /srv/work.
    pub fn inbounds(&self, args: Args) -> Cmd {
        self.inbounds_in("/srv/work", args)
    }

    /// A shell script under the launcher, in /srv/work.
    pub fn sh(&self, options: Args, script: &str) -> Cmd {
        self.inbounds([options, args!["sh", "-c", script]].concat())
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.world.path(path)).unwrap();
    }
}

/// A recorded command line.
pub fn words(array: &Value) -> Args {
    strings(array).into_iter().map(OsString::from).collect()
}
