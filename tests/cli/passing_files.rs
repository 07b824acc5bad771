//! Other programs make and remove files in a directory that is granted entry by entry.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crate::support::*;

const LAUNCHES: usize = 8;

/// A grant of `dir` without the directory that holds `closed`.
struct PartialGrant {
    options: Args,
    dir: PathBuf,
    open: PathBuf,
    closed: PathBuf,
}

fn partial_grants(w: &World) -> [PartialGrant; 2] {
    w.user_policy("files.read = ['{root}/data']\nfiles.block = ['{root}/data/closed']");
    [
        PartialGrant {
            options: args!["--cwd", w.home],
            dir: w.home.clone(),
            open: w.file("home/me/src/file", ""),
            closed: w.file("home/me/.ssh/key", ""),
        },
        PartialGrant {
            options: args![],
            dir: w.path("data"),
            open: w.file("data/file", ""),
            closed: w.file("data/closed/key", ""),
        },
    ]
}

impl PartialGrant {
    /// Launches a command that succeeds if it can read `open` and not `closed`. Meanwhile one name in
    /// `dir` is by turns a directory, whatever `make` makes, and nothing.
    fn launch_while(&self, w: &World, make: impl Fn(&Path)) -> Vec<Out> {
        let script = r#"cat "$0" && ! cat "$1""#;
        let command = args!["sh", "-c", script, self.open, self.closed];
        w.bare(command.clone()).run().exits(1);

        let launch = |_| w.launch(self.options.clone(), command.clone()).run();
        let passing = self.dir.join("passing");
        let pause = || thread::sleep(Duration::from_millis(2));
        thread::scope(|scope| {
            let launches = scope.spawn(|| (0..LAUNCHES).map(launch).collect());
            while !launches.is_finished() {
                fs::create_dir(&passing).unwrap();
                pause();
                fs::remove_dir(&passing).unwrap();
                make(&passing);
                pause();
                fs::remove_file(&passing).unwrap();
                pause();
            }
            launches.join().unwrap()
        })
    }
}

#[test]
fn temporary_files_stop_no_launch() {
    for w in World::three_hosts() {
        for grant in partial_grants(&w) {
            for out in grant.launch_while(&w, |path| fs::write(path, "").unwrap()) {
                out.ok();
            }
        }
    }
}

#[test]
fn a_link_that_takes_an_entrys_place_opens_nothing() {
    let mut started = 0;
    for w in World::three_hosts() {
        for grant in partial_grants(&w) {
            let target = grant.closed.parent().unwrap();
            for out in grant.launch_while(&w, |path| symlink(target, path).unwrap()) {
                // A launch may refuse a link that it would have to protect and cannot.
                if out.code != Some(125) {
                    out.ok();
                    started += 1;
                }
            }
        }
    }
    assert!(started > 0, "every launch was refused");
}
