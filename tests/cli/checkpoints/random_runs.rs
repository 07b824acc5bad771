//! Whatever a command does, an undo takes it back, and a second undo brings it back again.

use fastrand::Rng;

use super::*;

const SEEDS: u64 = 12;
/// These sort differently as whole paths than name by name.
const NAMES: [&str; 5] = ["a", "a.b", "a-", "a0", "B"];

fn path(random: &mut Rng) -> String {
    let names = (0..random.usize(1..4)).map(|_| NAMES[random.usize(..NAMES.len())]);
    Vec::from_iter(names).join("/")
}

/// Many of the steps fail, which does no harm. No link leads out of the workspace.
fn script(random: &mut Rng) -> String {
    let mut script = String::new();
    for _ in 0..40 {
        let [one, other] = [path(random), path(random)];
        let mode = ["700", "755", "555", "500", "711"][random.usize(..5)];
        script += &match random.u8(..11) {
            0 | 1 => format!("mkdir -p {one}"),
            2 | 3 => format!("mkdir -p $(dirname {one}); echo {} >>{one}", random.u8(..3)),
            4 => format!("rm -rf {one}"),
            5 => format!("mv -fT {one} {other}"),
            6 => format!("ln -sfT {other} {one}"),
            7 => format!("ln {one} {other}"),
            8 => format!("chmod {mode} {one}"),
            9 => format!("rm -rf {one}; echo file >{one}"),
            _ => format!("rm -f {one}; mkdir {one}"),
        };
        script.push('\n');
    }
    script + "true"
}

#[test]
fn every_run_is_undone_and_redone() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let w = World::plain();
        run(&w, &script(&mut random));
        let before = tree(&w, "work");
        run(&w, &script(&mut random));
        let after = tree(&w, "work");
        assert_ne!(before, after, "seed {seed}");

        let shown = w.inbounds(args!["review", "--diff", "--json"]).run().json();
        let mut listed = Vec::new();
        for change in shown["checkpoint"]["changes"].as_array().unwrap() {
            listed.push(PathBuf::from(change["path"].as_str().unwrap()));
        }
        let both = Tree::from_iter(before.clone().into_iter().chain(after.clone()));
        let differing = both
            .into_keys()
            .filter(|it| before.get(it) != after.get(it));
        assert_eq!(listed, Vec::from_iter(differing), "seed {seed}");

        undo(&w, args![]).ok();
        assert_same(&tree(&w, "work"), &before);
        undo(&w, args!["--from", "3"]).ok();
        assert_same(&tree(&w, "work"), &after);

        // One path at a time comes to the same.
        let one = &listed[random.usize(..listed.len())];
        undo(&w, args![one]).ok();
        assert_eq!(tree(&w, "work").get(one), before.get(one), "seed {seed}");
    }
}
