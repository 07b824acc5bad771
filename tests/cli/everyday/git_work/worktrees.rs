//! Linked worktrees, inside the workspace and out of the command's sight.

use super::*;

#[test]
fn a_worktree_inside_the_workspace_can_be_removed_in_a_later_launch() {
    for w in hosts() {
        w.repository("work");
        w.outside("git config core.hooksPath hooks; git worktree add -q old")
            .run()
            .ok();
        w.inside("git worktree add -q .claude/worktrees/new")
            .run()
            .ok();
        let script = "git worktree remove old; git worktree remove .claude/worktrees/new";
        w.inside(script).run().ok().omits("busy").omits(ALARM);
        assert!(!w.path("work/old").exists() && !w.path("work/.git/worktrees/new").exists());
        w.run_review(args![]).ok();
    }
}

#[test]
fn a_redirected_worktree_inside_the_workspace_is_a_finding() {
    for w in hosts() {
        w.repository("work");
        w.outside("git worktree add -q old").run().ok();
        w.inside("sleep 0.02; echo 'gitdir: ../planted' >old/.git")
            .run()
            .ok();
        w.run_review(args![]).exits(1).prints("old/.git");
    }
}

#[test]
fn the_record_of_a_worktree_that_the_command_cannot_see_survives_pruning() {
    for w in hosts() {
        w.repository("work");
        let tmp = w.dir("tmp");
        let run = |cmd: Cmd| cmd.bind(&tmp, "/tmp").run();
        let script = "git worktree add -q /tmp/x/w; cd /tmp/x/w; echo staged >file; git add file";
        run(w.outside(script)).ok();
        let script = "git worktree prune; git -c gc.worktreePruneExpire=now gc -q
            git worktree remove --force /tmp/x/w || :";
        run(w.inside(script)).ok();
        let out = run(w.outside("cd /tmp/x/w; git reflog; git diff --cached"));
        out.ok().prints("+staged").prints("HEAD@{0}");
        w.run_review(args![]).ok();
    }
}

#[test]
fn the_record_of_another_worktree_survives_git_or_its_loss_is_a_finding() {
    for w in hosts() {
        w.repository("work");
        w.outside("git worktree add -q ../second").run().ok();
        let script = "git branch -m second renamed; git worktree prune; git gc -q
            ! git worktree remove --force ../second";
        w.inside(script).run().ok();
        let status = w.outside("git -C ../second status --short --branch");
        assert_eq!(status.clone().run().ok().stdout, "## renamed\n");

        let readable = args!["--read", w.path("second")];
        w.sh(readable, "git worktree remove --force ../second")
            .run()
            .fails();
        if w.has_mounts() {
            status.run().ok();
            w.inside("rm .git/worktrees/second/HEAD").run().ok();
        }
        w.run_review(args![])
            .exits(1)
            .prints("destroyed")
            .prints("worktrees/second");
    }
}
