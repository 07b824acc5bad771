//! The worktrees of a repository share a cache, and nothing else does.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::*;

/// The two worktrees that `work` gets.
fn with_worktrees(w: &World) -> [PathBuf; 2] {
    w.repository("work");
    let add = "git worktree add -q ../one; git worktree add -q ../two";
    w.outside(add).run().ok();
    [w.path("one"), w.path("two")]
}

/// Puts a file in the cache of a launch in `dir`, and returns its path.
fn download(w: &World, options: Args, dir: &Path) -> PathBuf {
    let script = r#"cd "$XDG_CACHE_HOME" && echo code >package && printf %s "$PWD/package""#;
    w.sh(options, script).cwd(dir).run().ok().stdout.into()
}

fn can_read(w: &World, options: Args, dir: &Path, file: &Path) -> bool {
    let out = w.launch(options, args!["cat", file]).cwd(dir).run();
    assert_ne!(out.code, Some(125), "{}", out.stderr);
    out.code == Some(0)
}

#[test]
fn worktrees_share_a_cache_that_no_other_launch_can_read() {
    for w in World::three_hosts() {
        let [one, two] = with_worktrees(&w);
        let package = download(&w, args![], &one);
        assert_eq!(download(&w, args![], &two), package);
        assert_eq!(download(&w, args![], &w.work), package);
        let plan = w.plan(args![], args!["true"]);
        assert_eq!(
            plan["host"]["shared_cache"],
            package.parent().unwrap().to_str().unwrap()
        );

        assert!(!can_read(&w, args![], &w.repository("unrelated"), &package));
        assert!(!can_read(&w, args!["-p", "read-only"], &two, &package));
        assert!(!can_read(&w, args![], &w.dir("two/part"), &package));
        assert!(can_read(
            &w,
            args!["-p", "repo"],
            &w.dir("one/part"),
            &package
        ));
    }
}

#[test]
fn a_policy_turns_sharing_off_for_as_long_as_it_applies() {
    for w in worlds() {
        let [one, two] = with_worktrees(&w);
        let package = download(&w, args![], &one);
        let apart = w.policy("apart.toml", "files.separate_caches = true");
        let own = download(&w, args!["-p", apart], &w.work);
        assert!(!can_read(&w, args!["-p", apart], &w.work, &package));
        assert!(!can_read(&w, args![], &one, &own));
        assert!(can_read(&w, args![], &w.work, &package));

        w.policy("two/.inbounds.toml", "files.separate_caches = true");
        assert!(!can_read(&w, args![], &two, &package));
    }
}

#[test]
fn a_command_cannot_lead_its_workspace_to_another_repositorys_cache() {
    for w in World::three_hosts() {
        let [one, _] = with_worktrees(&w);
        let package = download(&w, args![], &w.work);
        let plant = format!(
            "mkdir sub; echo gitdir: {:?}/.git/worktrees/one | tr -d '\"' >sub/.git",
            w.work
        );
        w.inside(&plant).cwd(w.dir("stranger")).run().ok();
        assert!(!can_read(&w, args![], &w.path("stranger/sub"), &package));

        // The repository still names a worktree that is gone, and a command can write its place.
        w.outside("git worktree add -q ../stranger/old; rm -r ../stranger/old")
            .run()
            .ok();
        let plant = plant.replace("sub", "old").replace("/one", "/old");
        w.inside(&plant).cwd(w.path("stranger")).run().ok();
        assert!(!can_read(&w, args![], &w.path("stranger/old"), &package));
        assert!(can_read(&w, args![], &one, &package));
    }
}

#[test]
fn a_file_is_copied_out_of_a_shared_cache_and_cannot_be_linked() {
    for w in World::three_hosts() {
        let [one, _] = with_worktrees(&w);
        let package = download(&w, args![], &w.work);
        let beside = package.with_file_name("beside");
        for options in [args![], args!["--strict"]] {
            let out = args![
                "probe", "link", package, "linked", ",", "link", "file", beside
            ];
            w.launch(options.clone(), out)
                .cwd(&one)
                .run()
                .denied()
                .prints("EXDEV");
            let script = format!(
                "cp {package:?} copy; ln -f copy second; ln {package:?} {beside:?}; rm {beside:?}"
            );
            w.launch(options, args!["sh", "-ec", script])
                .cwd(&one)
                .run()
                .ok();
        }
        assert_eq!(package.metadata().unwrap().nlink(), 1);
        w.bare(args!["probe", "link", package, "linked"]).run().ok();
    }
}

/// Otherwise pnpm puts its store in the project.
#[test]
fn an_empty_file_can_be_linked_into_a_shared_cache_without_mounts() {
    for w in World::on([Host::RESTRICTED]) {
        w.repository("work");
        w.inside(r#": >empty; ln empty "$XDG_CACHE_HOME""#)
            .run()
            .ok();
    }
}

#[test]
fn a_workspace_keeps_the_cache_that_it_has_had_until_that_is_cleared() {
    for w in worlds() {
        let earlier = download(&w, args![], &w.work);
        let [one, _] = with_worktrees(&w);
        assert_eq!(download(&w, args![], &w.work), earlier);
        assert!(!can_read(&w, args![], &one, &earlier));

        w.inbounds(args!["state", "clear"]).run().ok();
        let shared = download(&w, args![], &one);
        assert_eq!(download(&w, args![], &w.work), shared);
        w.inbounds(args!["state", "clear"]).run().ok();
        assert!(!shared.exists());
    }
}

#[test]
fn pruning_removes_a_shared_cache_with_its_last_worktree_and_keeps_logins() {
    for w in worlds() {
        let [one, two] = with_worktrees(&w);
        let package = download(&w, args![], &one);
        w.file(&package, vec![1; 3_000_000]);
        let log_in = r#": >"$CLAUDE_CONFIG_DIR/login"; printf %s "$CLAUDE_CONFIG_DIR/login""#;
        let login = w
            .sh(args!["-p", "claude"], log_in)
            .cwd(&two)
            .run()
            .ok()
            .stdout;
        let reviewers = download(&w, args!["-p", "read-only"], &one);
        let state = |action| w.inbounds(args!["state", action]).run().ok();
        state("list").prints("3.0 MB  the cache that the worktrees of");

        fs::remove_dir_all(one).unwrap();
        state("list").prints("it is gone");
        state("prune");
        assert!(package.exists() && !reviewers.exists());
        fs::remove_dir_all(two).unwrap();
        state("prune").prints("pruned 3.0 MB");
        assert!(!package.exists() && Path::new(&login).exists());
        state("prune").prints("nothing to prune");
    }
}

#[test]
fn the_sweep_removes_a_shared_cache_a_month_after_its_last_worktree() {
    let w = World::plain();
    let [one, two] = with_worktrees(&w);
    let package = download(&w, args![], &one);
    download(&w, args![], &two);
    fs::remove_dir_all(one).unwrap();
    w.sweep_after(40);
    fs::remove_dir_all(two).unwrap();
    w.sweep_after(20);
    assert!(package.exists());
    w.sweep_after(40);
    assert!(!package.exists());
}
