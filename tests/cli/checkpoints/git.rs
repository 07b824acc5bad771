//! Repositories: `.git`, worktrees, private views, and tracked directories with a rebuildable name.

use super::*;

const GIT: &str = "git -c user.name=a -c user.email=a@example.com";

fn repositories() -> impl Iterator<Item = World> {
    plain_on_three_hosts().map(|w| {
        w.file("work/src/target/x86.c", "tracked");
        w.file("work/.gitignore", ".env\n");
        let start = format!(
            "git init -q -b main; git add .; {GIT} commit -qm Start; git branch target/arm
             echo staged >staged; git add staged; echo KEY=1 >.env; echo more >>src/target/x86.c"
        );
        as_user(&w, &start);
        w
    })
}

#[test]
fn a_destroyed_repository_comes_back_with_its_uncommitted_and_ignored_files() {
    for w in repositories() {
        let before = tree(&w, "work");
        run(&w, "rm -rf .git .env src staged 2>/dev/null; true");
        w.inbounds(args!["review"]).run().prints("destroyed");
        undo(&w, args![]).ok().omits("left out");
        assert_same(&tree(&w, "work"), &before);
        w.inbounds(args!["review"]).run().ok();
        let check = "git fsck && git log --format=%s target/arm";
        w.sh(args![], check).run().ok().prints("Start");
    }
}

#[test]
fn changing_the_index_does_not_get_a_saved_directory_left_out() {
    for w in repositories() {
        run(&w, "git rm -qrf --cached src; echo evil >src/target/x86.c");
        undo(&w, args![]).ok();
        assert_eq!(w.read("work/src/target/x86.c"), "trackedmore\n");
    }
}

#[test]
fn hooks_and_settings_are_undone_inside_as_well_as_outside() {
    for w in repositories() {
        let before = tree(&w, "work");
        let plant = "echo planted >.git/hooks/pre-commit; git config core.pager planted
            git config branch.main.remote origin";
        let look = "cat .git/hooks/pre-commit .git/config; true";
        for paths in [args![], args![".git/hooks/pre-commit", ".git/config"]] {
            run(&w, plant);
            w.sh(args![], look).run().prints("planted");
            diff(&w).exits(1).prints("added: .git/hooks/pre-commit");
            undo(&w, paths).ok();
            w.inbounds(args!["review"]).run().ok();
            w.sh(args![], look).run().omits("planted").omits("origin");
            assert_same(&tree(&w, "work"), &before);
        }
    }
}

#[test]
fn a_private_view_that_has_been_removed_is_not_missed() {
    for w in repositories().filter(World::has_mounts) {
        run(&w, "rm staged");
        fs::remove_dir_all(folder(&w).with_file_name("git")).unwrap();
        undo(&w, args![]).ok().prints("undid 1 change");
    }
}

#[test]
fn a_worktree_is_saved_with_the_repository_behind_it() {
    for w in repositories() {
        as_user(&w, "git worktree add -q ../linked");
        let before = [tree(&w, "work/.git"), tree(&w, "linked")];
        let linked = w.path("linked");
        let script = format!("{GIT} commit -q --allow-empty -m More; git branch -qD target/arm");
        w.sh(args!["--checkpoint", "-C", linked], &script)
            .run()
            .ok();

        // A launch in the main work tree could write the same repository.
        let other = w.launch(args![], args!["probe", "stay", "alive"]).spawn();
        wait_until("the other runs", || exists(w.path("work/alive")));
        undo(&w, args!["-C", linked]).refused(&["still running"]);
        fs::remove_file(w.path("work/alive")).unwrap();
        other.wait();

        undo(&w, args!["-C", linked])
            .ok()
            .prints(".git/refs/heads/target/arm\n");
        assert_same(&tree(&w, "work/.git"), &before[0]);
        assert_same(&tree(&w, "linked"), &before[1]);
    }
}
