//! Seeded properties of the grant as a whole.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

/// Random directories, each with a file, and symlinks to them.
fn grow(w: &World, rng: &mut fastrand::Rng) -> (Vec<PathBuf>, Vec<PathBuf>) {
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
    (dirs.split_off(1), links)
}

fn planned(plan: &serde_json::Value, path: &Path, kinds: &[&str]) -> bool {
    let path = path.canonicalize().unwrap();
    path.ancestors()
        .any(|above| access(plan, above).iter().any(|kind| kinds.contains(kind)))
}

#[test]
fn for_random_trees_and_grants_the_plans_answer_is_the_kernels() {
    let mut answers = [0, 0];
    for (seed, w) in World::matrix().into_iter().chain(World::each()).enumerate() {
        let mut rng = fastrand::Rng::with_seed(seed as u64);
        let (dirs, links) = grow(&w, &mut rng);
        let places = [dirs, links].concat();
        let mut options = args!["--cwd", rng.choice(&places).unwrap()];
        for _ in 0..rng.usize(1..5) {
            let place = rng.choice(&places).unwrap();
            options.extend(match rng.u8(..5) {
                0 => args!["--read", place],
                1 => args!["--write", place],
                2 => args!["--add-dir", place.join(".")],
                3 => args!["--read", place.join("file")],
                _ => args!["--write", place.join("file")],
            });
        }
        let plan = w.plan(options.clone(), args!["probe"]);
        let (mut calls, mut expected) = (Vec::new(), Vec::new());
        for (i, place) in places.iter().enumerate() {
            let file = place.join("file");
            for (call, allowed) in [
                (
                    args!["read", file],
                    planned(&plan, &file, &["read", "write"]),
                ),
                (args!["write", file], planned(&plan, &file, &["write"])),
                (
                    args!["list", place],
                    planned(&plan, place, &["read", "write", "list"]),
                ),
                (
                    args!["create", place.join(format!("new{i}"))],
                    planned(&plan, place, &["write"]),
                ),
            ] {
                calls.push(call);
                expected.push(allowed);
            }
        }
        let out = w
            .launch(
                options.clone(),
                [args!["probe"], calls.join(&then())].concat(),
            )
            .run();
        assert_eq!(out.stdout.lines().count(), calls.len(), "{out:?}");
        for ((call, expected), answer) in calls.iter().zip(expected).zip(out.stdout.lines()) {
            assert_eq!(
                answer == "ok",
                expected,
                "seed {seed}: {call:?} gave {answer} with {options:?}"
            );
            answers[usize::from(expected)] += 1;
        }
    }
    assert!(
        answers.iter().all(|count| *count > 50),
        "too one-sided: {answers:?}"
    );
}

#[test]
fn swapping_a_directory_for_a_symlink_during_launch_never_grants_a_blocked_path() {
    use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};
    for (seed, w) in World::each().into_iter().enumerate() {
        let key = w.file("home/me/.ssh/key", "");
        let (dir, link) = (
            w.dir("race/dir"),
            w.link("race/link", key.parent().unwrap()),
        );
        let probe = args!["probe", "read", key, ",", "write", key, ",", "read", "key"];
        w.bare(probe.clone()).cwd(&link).run().ok();
        let done = AtomicBool::new(false);
        let outs = std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut rng = fastrand::Rng::with_seed(seed as u64);
                let start = std::time::Instant::now();
                while !done.load(Ordering::Relaxed) && start.elapsed().as_secs() < 120 {
                    renameat2(
                        AT_FDCWD,
                        &dir,
                        AT_FDCWD,
                        &link,
                        RenameFlags::RENAME_EXCHANGE,
                    )
                    .unwrap();
                    std::thread::sleep(std::time::Duration::from_micros(rng.u64(..400)));
                }
            });
            let flags = ["--cwd", "--add-dir", "--write", "--read", "--settings-dir"];
            let launch = |flag| w.launch(args![flag, dir], probe.clone()).run();
            let outs: Vec<_> = flags.iter().cycle().take(40).map(launch).collect();
            done.store(true, Ordering::Relaxed);
            outs
        });
        let (refused, ran): (Vec<_>, Vec<_>) =
            outs.into_iter().partition(|out| out.code == Some(125));
        assert!(!refused.is_empty(), "the swap was never met");
        assert!(!ran.is_empty(), "every launch was refused");
        for out in ran {
            out.denied();
        }
    }
}
