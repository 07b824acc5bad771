//! Seeded properties of the grant as a whole.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use crate::support::*;

/// Random directories, each with a file, and symlinks to them.
fn grow(w: &World, rng: &mut fastrand::Rng) -> Vec<PathBuf> {
    // Names that are prefixes of one another catch comparisons of text instead of components.
    let names = ["a", "ab", "a b", "é", "-x"];
    let mut dirs = vec![w.dir("tree")];
    let mut links = Vec::new();
    for i in 0..14 {
        let dir = w.dir(rng.choice(&dirs).unwrap().join(rng.choice(names).unwrap()));
        w.file(dir.join("file"), "");
        dirs.push(dir);
        if i % 3 == 2 {
            let target = rng.choice(&dirs[1..]).unwrap();
            links.push(w.link(rng.choice(&dirs).unwrap().join(format!("link{i}")), target));
        }
    }
    [&dirs[1..], &links].concat()
}

fn planned(plan: &serde_json::Value, path: &Path, kinds: &[&str]) -> bool {
    let path = path.canonicalize().unwrap();
    path.ancestors()
        .any(|above| access(plan, above).iter().any(|kind| kinds.contains(kind)))
}

fn random_options(rng: &mut fastrand::Rng, places: &[PathBuf]) -> Args {
    let mut options = args!["--cwd", rng.choice(places).unwrap()];
    for _ in 0..rng.usize(1..5) {
        let place = rng.choice(places).unwrap();
        options.extend(match rng.u8(..5) {
            0 => args!["--read", place],
            1 => args!["--write", place],
            2 => args!["--add-dir", place.join(".")],
            3 => args!["--read", place.join("file")],
            _ => args!["--write", place.join("file")],
        });
    }
    options
}

/// One of the probe's calls, and whether the plan allows it.
struct Attempt {
    call: Args,
    allowed: bool,
}

fn attempts(plan: &serde_json::Value, places: &[PathBuf]) -> Vec<Attempt> {
    let mut attempts = Vec::new();
    for (i, place) in places.iter().enumerate() {
        let file = place.join("file");
        attempts.push(Attempt {
            call: args!["read", file],
            allowed: planned(plan, &file, &["read", "write"]),
        });
        attempts.push(Attempt {
            call: args!["write", file],
            allowed: planned(plan, &file, &["write"]),
        });
        attempts.push(Attempt {
            call: args!["list", place],
            allowed: planned(plan, place, &["read", "write", "list"]),
        });
        attempts.push(Attempt {
            call: args!["create", place.join(format!("new{i}"))],
            allowed: planned(plan, place, &["write"]),
        });
    }
    attempts
}

#[test]
fn for_random_trees_and_grants_the_plans_answer_is_the_kernels() {
    let mut allowed = 0;
    let mut denied = 0;
    for (seed, w) in World::matrix().into_iter().chain(World::each()).enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let places = grow(&w, &mut rng);
        let options = random_options(&mut rng, &places);
        let attempts = attempts(&w.plan(options.clone(), args!["probe"]), &places);

        let calls: Vec<Args> = attempts.iter().map(|each| each.call.clone()).collect();
        let probe = [args!["probe"], calls.join(&then())].concat();
        let out = w.launch(options.clone(), probe).run();
        assert_eq!(out.stdout.lines().count(), attempts.len(), "{out}");
        for (attempt, answer) in attempts.iter().zip(out.stdout.lines()) {
            assert_eq!(
                answer == "ok",
                attempt.allowed,
                "seed {seed}: {:?} gave {answer} with {options:?}",
                attempt.call
            );
            if attempt.allowed {
                allowed += 1;
            } else {
                denied += 1;
            }
        }
    }
    assert!(
        allowed > 50 && denied > 50,
        "too one-sided: {allowed} allowed, {denied} denied"
    );
}

/// Exchanges two paths at random moments until it is told to stop.
fn keep_swapping(one: &Path, other: &Path, seed: u64, stop: &AtomicBool) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let start = Instant::now();
    // The time limit ends this thread if the test panics.
    while !stop.load(Ordering::Relaxed) && start.elapsed().as_secs() < 120 {
        renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE).unwrap();
        std::thread::sleep(Duration::from_micros(rng.u64(..400)));
    }
}

#[test]
fn swapping_a_directory_for_a_symlink_during_launch_never_grants_a_blocked_path() {
    let flags = ["--cwd", "--add-dir", "--write", "--read", "--settings-dir"];
    let mut started = 0;
    for (seed, w) in World::each().into_iter().enumerate() {
        let key = w.file("home/me/.ssh/key", "");
        let dir = w.dir("race/dir");
        let link = w.link("race/link", key.parent().unwrap());
        let probe = args!["probe", "read", key, ",", "write", key, ",", "read", "key"];
        w.bare(probe.clone()).cwd(&link).run().ok();

        let stop = AtomicBool::new(false);
        let mut outs = Vec::new();
        std::thread::scope(|scope| {
            scope.spawn(|| keep_swapping(&dir, &link, seed as u64, &stop));
            for flag in flags.iter().cycle().take(40) {
                outs.push(w.launch(args![flag, dir], probe.clone()).run());
            }
            stop.store(true, Ordering::Relaxed);
        });

        let mut refused = 0;
        for out in outs {
            if out.code == Some(125) {
                refused += 1;
            } else {
                out.denied();
                started += 1;
            }
        }
        assert!(refused > 0, "the swap was never met");
    }
    assert!(started > 0, "every launch was refused");
}
