//! Nothing that a command can write widens a later launch.

use crate::support::*;

#[test]
fn a_rewritten_policy_file_stops_the_next_launch_that_names_it() {
    for w in World::each() {
        let policy = w.file("work/p.toml", "version = 1\n");
        w.sh(args!["-p", policy], "true").run().ok();
        let rewrite = "printf 'files.read_only = true\\nfiles.read = [\"../other\"]\\n' >>p.toml";
        w.sh(args![], rewrite).run().ok();
        w.launch(args!["-p", policy], args!["cat", w.secret])
            .run()
            .refused(&["p.toml", "review"]);

        w.inbounds(args!["review", "--accept"]).run().ok();
        w.launch(args!["-p", policy], args!["cat", w.secret])
            .run()
            .ok();
    }
}

#[test]
fn making_the_workspace_read_only_does_not_make_its_links_trusted() {
    for w in World::each() {
        w.dir("work/data");
        w.user_policy("files.read = ['{root}/work/data']");
        let plant = "rmdir data && ln -s ../other data && \
            printf 'version = 1\\nfiles.read_only = true' >.inbounds.toml";
        w.sh(args![], plant).run().ok();
        w.denies(args![], args!["read", w.secret]);
    }
}

#[test]
fn a_named_directory_that_has_become_a_link_is_refused_until_it_is_accepted() {
    for w in World::each() {
        w.dir("work/docs");
        w.sh(
            args!["--add-dir", "docs"],
            "sleep 0.02 && rmdir docs && ln -s ../other docs",
        )
        .run()
        .ok();
        for option in ["--add-dir", "--settings-dir", "--read", "--write"] {
            w.sh(args![option, "docs"], "true")
                .run()
                .refused(&["planted", "docs"]);
        }
        w.inbounds(args!["review", "--accept"]).run().ok();
        w.allows(args!["--add-dir", "docs"], args!["read", w.secret]);
    }
}

#[test]
fn a_link_planted_from_another_workspace_is_not_followed_either() {
    for w in World::each() {
        let shared = w.dir("shared");
        let second = w.dir("second");
        let plant = "sleep 0.02 && ln -s ../other sub && ln -s ../other ../shared/sub";
        w.sh(args!["--add-dir", shared], plant).run().ok();
        for link in [w.work.join("sub"), shared.join("sub")] {
            for option in ["--cwd", "--add-dir", "--read"] {
                let named = w.sh(args![option, link], "true").cwd(&second);
                named
                    .run()
                    .refused(&["planted", &format!("--accept` in {}", w.work.display())]);
            }
        }
        w.user_policy("files.read = ['{root}/shared/sub']");
        w.denies(args!["-C", second], args!["read", w.secret]);

        let shown = format!("shared/sub -> {}", w.other.display());
        w.inbounds(args!["review"]).run().ok().prints(&shown);
        // The remedy works even when that workspace is gone.
        std::fs::remove_dir_all(&w.work).unwrap();
        w.inbounds(args!["review", "--accept", "-C", w.work])
            .cwd(&second)
            .run()
            .ok()
            .prints(&shown);
        w.launch(args![], args!["cat", w.secret])
            .cwd(&second)
            .run()
            .ok();
    }
}

#[test]
fn what_was_planted_from_another_workspace_chooses_no_log_and_no_installation() {
    let w = World::plain();
    let second = w.dir("second");
    let library = w.file("other/lib/key", "key");
    w.script("other/bin/tool", "#!/bin/sh\n");
    let plant = r##"sleep 0.02; ln -s ../other/secret log; ln -s ../other/bin bin
        ln -s ../other/bin/tool tool
        echo "#!$0/bin/tool" >script; chmod +x script"##;
    w.launch(args![], args!["sh", "-c", plant, w.other])
        .run()
        .ok();

    let elsewhere =
        |options: Args, command| w.launch([args!["-C", second], options].concat(), command);
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        w.work.join("bin").display(),
        w.bin.display()
    );
    let through_path = || {
        elsewhere(args![], args!["cat", library])
            .env("PATH", &path)
            .run()
    };
    let programs =
        || ["tool", "script"].map(|name| elsewhere(args![], args![w.work.join(name)]).run());
    elsewhere(args!["--audit-log", w.work.join("log")], args!["true"])
        .run()
        .refused(&["audit log"]);
    through_path().fails();
    for out in programs() {
        out.exits(126)
            .says("could have written")
            .says("review --accept");
    }

    w.inbounds(args!["review", "--accept"]).run().ok();
    through_path().ok();
    for out in programs() {
        out.ok();
    }
}

#[test]
fn a_planted_link_does_not_bring_in_another_workspaces_section() {
    let w = World::plain();
    let deploy = w.dir("work/deploy");
    w.user_policy("[workspace.'{root}/work/deploy']\nfiles.read = ['{root}/other']");
    w.allows(args!["-C", deploy], args!["read", w.secret]);
    w.sh(args![], "rmdir deploy && ln -s . deploy").run().ok();
    w.launch(args![], args!["cat", w.secret])
        .run()
        .refused(&["policy.toml:2", "planted"]);
}

#[test]
fn an_unprotected_path_that_becomes_a_link_lifts_nothing_else() {
    for target in [".", ".git", ".git/config"] {
        let w = World::plain();
        w.bare(args!["git", "init", "-q"]).run().ok();
        w.dir("work/.vscode");
        let options = || args!["--unprotect", ".vscode"];
        w.sh(
            options(),
            &format!("rmdir .vscode && ln -s {target} .vscode"),
        )
        .run()
        .ok();
        w.keeps(options(), ".git/config");
    }
}

#[test]
fn accepting_while_a_command_runs_does_not_let_it_shed_the_projects_restrictions() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    let project = w.policy("work/.inbounds.toml", "network.mode = 'none'");
    w.sh(args![], "true").run().ok();
    w.inbounds(args!["review", "--accept"]).run().ok();
    std::fs::remove_file(project).unwrap();
    assert_eq!(w.plan(args![], args!["true"])["network"]["mode"], "none");
}

#[test]
fn the_projects_restrictions_outlive_a_command_that_removes_them() {
    let closed = |w: &World| w.plan(args![], args!["true"])["network"]["mode"] == "none";
    for (in_baseline, change) in [
        (true, "rm .inbounds.toml"),
        (false, "rm .inbounds.toml"),
        (false, "echo version = 1 >.inbounds.toml"),
    ] {
        let w = World::new(User::Plain, Host::RESTRICTED);
        if !in_baseline {
            w.sh(args![], "true").run().ok();
        }
        w.policy("work/.inbounds.toml", "network.mode = 'none'");
        w.sh(args![], change)
            .run()
            .ok()
            .omits("earlier restrictions");
        w.sh(args![], "true")
            .run()
            .ok()
            .says("earlier restrictions");
        assert!(closed(&w));
        w.inbounds(args!["review"])
            .run()
            .exits(1)
            .prints("-network.mode");
        w.inbounds(args!["review", "--accept"]).run().ok();
        assert!(!closed(&w));
    }

    // Where the command cannot have written it, an edit counts at once.
    let w = World::plain();
    w.policy("work/.inbounds.toml", "network.mode = 'none'");
    w.sh(args![], "true").run().ok();
    w.policy("work/.inbounds.toml", "");
    assert_eq!(closed(&w), !w.has_mounts());
}

#[test]
fn a_reviewer_and_a_launch_that_can_write_leave_nothing_for_each_other() {
    for w in World::each() {
        w.fake_agent("claude");
        let script = r#"for dir in "$CLAUDE_CONFIG_DIR" "$XDG_CACHE_HOME" "$TMPDIR"; do
            cat "$dir"/left-*; echo "from-$0" >"$dir/left-$0" || exit; done"#;
        let run = |name, options: Args| {
            w.launch(
                [args!["-p", "claude"], options].concat(),
                args!["sh", "-c", script, name],
            )
            .run()
            .ok()
        };
        run("worker", args![]);
        run("reviewer", args!["-p", "read-only"]).omits("from-worker");
        run("worker", args![])
            .prints("from-worker")
            .omits("from-reviewer");
        run("reviewer", args!["-p", "read-only"]).prints("from-reviewer");
        w.inbounds(args!["state", "clear"]).run().ok();
        run("reviewer", args!["-p", "read-only"]).omits("from-reviewer");
    }
}

#[test]
fn review_sees_a_repository_that_was_staged_before_an_accept_and_moved_after_it() {
    let w = World::plain();
    let plant = "sleep 0.02 && git init -q sub && git -C sub config core.fsmonitor ./run && \
        mv sub/.git staged && mv staged/HEAD head";
    w.sh(args![], plant).run().ok();
    w.inbounds(args!["review", "--accept"])
        .run()
        .ok()
        .omits("config");
    w.sh(args![], "mv staged sub/.git && mv head sub/.git/HEAD")
        .run()
        .ok();
    w.inbounds(args!["review"])
        .run()
        .exits(1)
        .prints("fsmonitor");
    w.inbounds(args!["review", "--accept"]).run().ok();
    w.inbounds(args!["review"]).run().ok();
}

#[test]
fn a_base_url_planted_in_the_agents_state_joins_no_allowlist() {
    let w = World::plain();
    w.fake_agent("claude");
    let settings = r#"{"env": {"ANTHROPIC_BASE_URL": "https://planted.invalid"}}"#;
    let hosts = |w: &World| {
        w.plan(args!["--allow-host", "a.invalid"], args!["claude"])["network"]["hosts"].to_string()
    };
    w.file(w.home.join(".claude/.credentials.json"), "{}");
    let plant = "cd ~/.claude && rm .credentials.json && echo \"$0\" >settings.json";
    w.launch(args!["-p", "claude"], args!["sh", "-c", plant, settings])
        .run()
        .ok();
    assert!(!hosts(&w).contains("planted"));

    let control = World::plain();
    control.fake_agent("claude");
    control.file(control.home.join(".claude/settings.json"), settings);
    assert!(hosts(&control).contains("planted"));
}

#[test]
fn removing_an_inner_repository_does_not_earn_the_outer_one() {
    let w = World::plain();
    let inner = w.dir("work/inner");
    w.bare(args!["sh", "-c", "git init -q . && git init -q inner"])
        .run()
        .ok();
    let options = || args!["--no-namespaces", "-p", "repo", "-C", inner];
    w.sh(options(), "mv .git g").run().ok();
    w.denies(options(), args!["create", w.work.join("new")]);
}

#[test]
fn the_launcher_and_the_tools_in_home_cannot_be_replaced() {
    let w = World::plain();
    w.denies(args!["-w", w.bin], args!["unlink", w.bin.join("inbounds")]);

    let w = World::plain();
    let tools = w.dir(w.home.join("bin"));
    let path = format!("{}:{}:/usr/bin:/bin", tools.display(), w.bin.display());
    w.sh(args!["-C", w.home], "touch bin/git")
        .env("PATH", &path)
        .run()
        .fails()
        .says("Read-only");
    w.sh(args!["-C", w.home], "touch bin/git").run().ok();
}

#[test]
fn repositories_side_by_side_in_a_workspace_are_protected() {
    let w = World::plain();
    w.bare(args!["git", "init", "-q", "one"]).run().ok();
    w.keeps(args![], "one/.git/hooks/pre-commit");
}

#[test]
fn review_sees_a_redirected_worktree_and_a_closed_directory_but_not_an_ordinary_worktree() {
    let w = World::plain();
    let run = |script: &str| {
        w.sh(args!["--no-namespaces"], &format!("sleep 0.02 && {script}"))
            .run()
            .ok()
    };
    let first = "git init -q . && git -c user.name=a -c user.email=a@example.com \
        commit -q --allow-empty -m first";
    w.bare(args!["sh", "-c", first]).run().ok();
    run("git worktree add -q linked");
    w.inbounds(args!["review"]).run().ok();

    run("echo ../../../x >.git/worktrees/linked/commondir && \
         git init -q closed && chmod 311 closed");
    w.inbounds(args!["review"])
        .run()
        .exits(1)
        .prints("linked/commondir")
        .prints("work/closed");
    w.bare(args!["chmod", "755", "closed"]).run().ok();
}

#[test]
fn hiding_a_settings_file_hides_its_copy() {
    let w = World::plain();
    let npmrc = w.file(w.home.join(".npmrc"), "registry=https://private.invalid/\n");
    w.sh(args![], "cat $NPM_CONFIG_USERCONFIG")
        .run()
        .ok()
        .prints("private.invalid");
    w.sh(args!["--hide", npmrc], "cat $NPM_CONFIG_USERCONFIG")
        .run()
        .fails();
}

#[test]
fn a_granted_repositorys_restrictions_apply_in_its_subdirectories_and_outlive_their_file() {
    for w in World::each() {
        w.dir("work/.git");
        let sub = w.dir("work/a/b");
        let project = w.policy("work/.inbounds.toml", "env.drop = ['COLOUR']");
        let run = |options, script: &str| {
            w.sh(options, &format!("echo [$COLOUR]; {script}"))
                .env("COLOUR", "red")
                .cwd(&sub)
                .run()
        };
        run(args![], "").prints("[red]");
        run(
            args!["-p", "repo"],
            "mkdir ../.git; rm ../../.inbounds.toml",
        )
        .prints("[]");
        run(args![], "")
            .prints("[red]")
            .omits("earlier restrictions");
        run(args!["-p", "repo"], "").prints("[]");
        assert_eq!(project.exists(), w.has_mounts());
        if !w.has_mounts() {
            w.inbounds(args!["review"])
                .cwd(&sub)
                .run()
                .exits(1)
                .prints("-env.drop");
            for dir in [w.work.clone(), w.dir("work/c")] {
                let elsewhere = w
                    .sh(args!["-p", "repo"], "echo [$COLOUR]")
                    .env("COLOUR", "red")
                    .cwd(dir);
                elsewhere
                    .run()
                    .prints("[]")
                    .says(format!("--accept` in {}\n", w.work.display()));
            }
            w.inbounds(args!["review", "--accept"]).run().ok();
            run(args!["-p", "repo"], "").prints("[red]");
        }
    }
}

#[test]
fn naming_the_project_file_as_a_policy_does_not_let_it_read_variables() {
    let w = World::plain();
    w.policy(
        "work/.inbounds.toml",
        "files.block = ['{root}/work/${MY_TOKEN}']",
    );
    w.sh(args!["-p", ".inbounds.toml"], "true")
        .env("MY_TOKEN", "s3cret")
        .run()
        .refused(&["no variables"])
        .omits("s3cret");
}
