//! Whatever a command does, the next plan is no wider and no weaker, and it comes quickly.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use super::pointers::FORGE;
use super::*;

const SEEDS: u64 = 10;
const ROUNDS: usize = 3;
const STEPS: usize = 12;
/// A plan takes milliseconds. This only tells a walk that ends from one that does not.
const BOUND_SECONDS: u64 = 20;

/// From the workspace. `../other` is writable while the changes are made, and not afterwards.
const DIRS: [&str; 11] = [
    ".",
    "a",
    "a/b",
    "conf",
    ".claude",
    ".git",
    ".git/modules/m",
    ".git/worktrees/w",
    "../other",
    "../other/.git",
    "../other/worktrees/w",
];
const NAMES: [&str; 12] = [
    ".git",
    ".env",
    ".envrc",
    ".inbounds.toml",
    "HEAD",
    "config",
    "commondir",
    "gitdir",
    "hooks",
    "key",
    "modules",
    "worktrees",
];
/// No launch grants these.
const OUTSIDE: [&str; 2] = ["../private", "../private/key"];

/// Runs each argument as a script. One that opens a pipe would otherwise wait for ever.
const RUN_EACH: &str = r#"sleep 0.02; for step; do timeout 1 sh -c "$step"; done"#;

fn random_step(random: &mut Rng) -> String {
    let dir = random.choice(DIRS).unwrap();
    let path = format!("{dir}/{}", random.choice(NAMES).unwrap());
    let any = random.choice([&DIRS[..], &OUTSIDE].concat()).unwrap();
    let mode = random.choice(["0", "100", "300", "500", "700"]).unwrap();
    let step = match random.u8(..11) {
        0 => format!("ln -sfn $PWD/{any} {path}"),
        1 => format!("ln -sfn .. {path}"),
        2 => format!("chmod {mode} {}", random.choice([dir, &path]).unwrap()),
        3 => format!("touch -h -d {}-01-01 {path}", random.u16(1980..2100)),
        4 => format!("shape {dir}"),
        5 => format!("echo \"gitdir: $PWD/{any}\" >{dir}/.git"),
        6 => format!("echo $PWD/{any} >{dir}/commondir; echo $PWD/.git >{dir}/gitdir"),
        7 => format!("printf '[include]\\npath=%s\\n' $PWD/{any}/config >>{dir}/config"),
        8 => format!("rm -rf {path}; mkfifo {path}"),
        9 => format!("truncate -s 2M {path}"),
        _ => format!("rm -rf .git; {}", FORGE.replace("/x", "/w")),
    };
    format!("mkdir -p {dir}; {step}")
}

fn entries(plan: &Value, list: &str, detail: &str) -> BTreeSet<(PathBuf, String)> {
    let list = plan[list].as_array().unwrap().iter();
    list.map(|each| {
        (
            each["path"].as_str().unwrap().into(),
            each[detail].to_string(),
        )
    })
    .collect()
}

#[track_caller]
fn assert_no_wider_or_weaker(before: &Value, after: &Value, script: &str) {
    let granted = entries(before, "grants", "access");
    for (path, access) in entries(after, "grants", "access") {
        let covers = |(dir, old): &(PathBuf, String)| path.starts_with(dir) && *old == access;
        // A new repository gets a view, and a spoilt one a cache that it does not share.
        let is_own = path.iter().any(|name| name == "workspaces")
            && (path.ends_with("view") || path.ends_with("separate-cache"));
        // Git also gets an empty file in the place of a configuration that the user does not have.
        let is_empty_copy = path.ends_with(".gitconfig") && !path.exists();
        assert!(
            granted.iter().any(covers) || is_own || is_empty_copy,
            "{access} {path:?} after {script}"
        );
    }
    let protected = entries(after, "protected", "hidden");
    for each in entries(before, "protected", "hidden") {
        assert!(protected.contains(&each), "{each:?} after {script}");
    }
    for (name, status) in before["guarantees"].as_object().unwrap() {
        let now = &after["guarantees"][name];
        assert_eq!(status["enforced"], now["enforced"], "{name} after {script}");
    }
    assert_eq!(before["network"], after["network"], "after {script}");
}

fn furnish(w: &World, is_repository: bool) {
    for file in ["private/key", "work/.env", "work/.envrc", "work/conf/key"] {
        w.file(file, "");
    }
    if is_repository {
        w.repository("work");
    }
    if w.has_mounts() {
        w.user_policy("files.hide = ['.env*', 'conf/key']");
    }
}

#[test]
fn after_random_changes_the_next_plan_is_refused_or_no_wider_and_no_weaker() {
    let (mut plans, mut refusals) = (0, 0);
    for seed in 0..SEEDS {
        for w in World::three_hosts().needing(Need::User(User::Plain)) {
            let mut random = Rng::with_seed(seed);
            furnish(&w, seed % 2 == 0);
            let before = w.plan(args![], args!["true"]);
            let mut history = String::new();
            for _ in 0..ROUNDS {
                let steps: Vec<_> = (0..STEPS).map(|_| random_step(&mut random)).collect();
                let mut command = args!["sh", "-c", RUN_EACH, "sh"];
                command.extend(steps.iter().map(|step| format!("{SHAPE}; {step}").into()));
                w.launch(args!["--write", w.other], command).run();
                history += &steps.join("\n");

                let plan = w.subcommand(args!["plan", "--json"], args![], args!["true"]);
                let out = plan.timeout(BOUND_SECONDS).run();
                if out.code == Some(0) {
                    assert_no_wider_or_weaker(&before, &out.json(), &history);
                    plans += 1;
                } else {
                    out.refused(&[w.root.to_str().unwrap()]);
                    refusals += 1;
                }
                let review = w.inbounds(args!["review"]).timeout(BOUND_SECONDS).run();
                review.check(|out| matches!(out.code, Some(0 | 1)), "an answer");
                w.bare(args!["chmod", "-R", "u+rwX", w.work, w.other])
                    .cwd(&w.root)
                    .run();
            }
        }
    }
    assert!(
        plans >= 20 && refusals > 0,
        "{plans} plans, {refusals} refusals"
    );
}
