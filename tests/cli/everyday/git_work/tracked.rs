//! Files that run later and that projects track.

use super::*;

const FILES: [&str; 7] = [
    ".vscode/settings.json",
    ".husky/pre-commit",
    ".pre-commit-config.yaml",
    ".mcp.json",
    ".claude/settings.json",
    "tools/hooks/pre-push",
    "scripts/merged",
];
const COST: &str = "would then revert";

/// A repository whose branch `f` changes each of [`FILES`].
fn with_branch(w: &World) {
    w.repository("work");
    for (text, commit) in [("one\n", ""), ("two\n", "git switch -qc f;")] {
        for file in FILES {
            w.file(w.work.join(file), text);
        }
        w.outside(&format!("{commit} git add .; git commit -qm files"))
            .run()
            .ok();
    }
    w.link("work/.git/hooks/post-merge", "../../scripts/merged");
    w.outside("git switch -q main; git config core.hooksPath tools/hooks")
        .run()
        .ok();
}

#[test]
fn checkout_merge_rebase_and_stash_are_right_and_review_sees_them() {
    let script = r#"git checkout -q f; echo w >>file; git commit -qam w
        test "$(git show --format= --name-only)" = file
        git switch -qc g main; git commit -q --allow-empty -m g; git rebase -q f
        echo three >.husky/pre-commit; git stash -q; grep -q two .husky/pre-commit
        git switch -q main; git merge -q f; test -z "$(git status --porcelain)"
        echo {} >launch.json; probe rename launch.json .vscode/launch.json"#;
    for w in hosts() {
        with_branch(&w);
        w.inside(script).run().ok().omits(COST);
        let mut review = w.run_review(args![]).exits(1);
        for file in FILES {
            assert_eq!(w.read(w.work.join(file)), "two\n");
            review = review.prints(file);
        }
    }
}

#[test]
fn they_are_read_only_on_request_and_the_launch_says_what_that_costs() {
    for w in hosts() {
        with_branch(&w);
        for options in [args!["--strict"], args!["--require", "protect"]] {
            for file in FILES {
                w.denies(options.clone(), args!["write", file]);
            }
            w.sh(options, "true").run().ok().says(COST);
        }
        let named = args!["--protect", ".vscode"];
        w.denies(named.clone(), args!["write", ".vscode/settings.json"]);
        w.sh(named, "probe write .mcp.json")
            .run()
            .ok()
            .says(".vscode")
            .says(COST);

        w.user_policy("files.protect = ['.mcp.json']");
        w.denies(args![], args!["write", ".mcp.json"]);
        w.inside("probe write .husky/pre-commit")
            .run()
            .ok()
            .says(COST);
    }
}

#[test]
fn a_command_cannot_make_them_writable_by_making_a_repository() {
    for w in hosts_with_mounts() {
        w.file("work/.mcp.json", "{}");
        w.inside("sleep 0.02; git init -q").run().ok();
        w.denies(args![], args!["write", ".mcp.json"]);
        w.inside("true")
            .run()
            .ok()
            .says(COST)
            .says("accept the new repository");
        w.run_review(args!["--accept"]).ok();
        w.allows(args![], args!["write", ".mcp.json"]);
    }
}

#[test]
fn the_plan_says_which_is_which() {
    for w in hosts() {
        with_branch(&w);
        w.policy("work/.inbounds.toml", "");
        let plan = w.plan(args![], args!["true"]);
        let is_watched = |file| {
            let watched = plan["watched"].as_array().unwrap();
            watched.contains(&w.work.join(file).to_str().into())
        };
        assert!(is_watched(".mcp.json") && is_watched("tools/hooks"));
        assert_eq!(is_watched(".git/config"), !w.has_mounts());
        assert!(is_watched(".inbounds.toml"));
        let page = w
            .subcommand(args!["plan"], args![], args!["true"])
            .run()
            .ok();
        let page = page.prints("an open editor");
        assert_eq!(page.stdout.contains("own copy"), w.has_mounts());
    }
}

#[test]
fn a_hidden_file_that_git_would_read_gets_a_line_with_the_remedy() {
    for w in hosts_with_mounts() {
        w.repository("work");
        let script = "echo A= >.env.example; git add .; git commit -qm example; echo A=1 >.env
            touch -r .env.example .git/index; echo two >file";
        w.outside(script).run().ok();
        let stash = w.sh(args!["--hide", ".env*"], "git stash -q");
        stash
            .clone()
            .run()
            .fails()
            .says(".env.example")
            .says("`git status` outside");
        w.outside("touch -d '1 minute ago' .env.example; git status")
            .run()
            .ok();
        stash.run().ok().silent();
    }
}

#[test]
fn a_clone_beneath_an_earlier_workspace_is_a_repository_like_any_other() {
    for w in hosts_with_mounts() {
        w.inside("true").run().ok();
        w.file("work/clone/.mcp.json", "{}");
        let clone = w.repository("work/clone");
        w.inside("probe write .mcp.json")
            .cwd(clone)
            .run()
            .ok()
            .omits(COST);
    }
}
