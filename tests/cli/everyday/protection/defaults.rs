use super::*;

#[test]
fn files_that_run_later_are_protected_in_every_writable_directory() {
    let files = [
        ".claude/settings.json",
        ".claude/settings.local.json",
        ".mcp.json",
        ".codex/config.toml",
        ".gemini/settings.json",
        ".qwen/settings.json",
        "opencode.json",
        ".vscode/tasks.json",
        ".vscode/settings.json",
        ".envrc",
    ];
    for w in mounted() {
        let options = args!["--add-dir", w.dir("added"), "--write", w.dir("written")];
        for dir in ["work", "added", "written"] {
            for file in files {
                let file = w.file(w.path(dir).join(file), "");
                is_protected(&w, options.clone(), file);
            }
            for file in [".git/config", ".git/hooks/pre-commit"] {
                let file = w.file(w.path(dir).join(file), "");
                has_private_view(&w, options.clone(), file);
            }
        }
        is_protected(&w, args![], w.policy("work/.inbounds.toml", ""));
        w.keeps(args![], ".git/hooks/post-merge");
    }
}

#[test]
fn hooks_and_configuration_are_protected_wherever_git_takes_them_from() {
    for w in mounted() {
        w.repository("work");
        let hook = w.file("work/tools/hooks/pre-commit", "");
        let included = w.file("work/shared.gitconfig", "");
        let global = w.file("work/.githooks/pre-push", "");
        let script = "git config --global core.hooksPath .githooks
            git config include.path ../shared.gitconfig";
        w.outside(script).run().ok();
        is_protected(&w, args!["--strict"], global);
        w.file(&included, "[core]\n\thooksPath = tools/hooks\n");
        is_protected(&w, args!["--strict"], hook);
        is_protected(&w, args![], included);
        w.link("work/.git/hooks/post-merge", "../../scripts/merged");
        is_protected(&w, args!["--strict"], w.file("work/scripts/merged", ""));
    }
}

#[test]
fn a_worktrees_pointers_and_shared_hooks_are_protected() {
    for w in mounted() {
        let git = w.repository("main").join(".git");
        let script = "cd ../main; git worktree add -q ../work; git worktree add -q ../sibling
            git config extensions.worktreeConfig true; git -C ../work config --worktree a.b c";
        w.outside(script).run().ok();
        is_protected(&w, args![], ".git");
        w.file(git.join("hooks/pre-commit"), "");
        for name in [
            "config",
            "hooks/pre-commit",
            "worktrees/work/config.worktree",
        ] {
            has_private_view(&w, args![], git.join(name));
        }
        for name in ["worktrees/work/commondir", "worktrees/sibling/commondir"] {
            is_protected(&w, args![], git.join(name));
        }
    }
}

#[test]
fn a_submodules_configuration_is_protected_from_the_superproject() {
    for w in mounted() {
        w.repository("library");
        w.repository("work");
        let add = "git -c protocol.file.allow=always submodule -q add ../library deps/lib";
        w.outside(add).run().ok();
        has_private_view(&w, args![], ".git/modules/deps/lib/config");
        w.keeps(args![], ".git/modules/deps/lib/hooks/new");
        let script =
            "cd deps/lib; git commit -q --allow-empty -m inner; cd ../..; git commit -qam outer";
        w.inside(script).run().ok();
    }
}

#[test]
fn git_config_reaches_the_real_file_once_the_protection_is_lifted() {
    for w in mounted() {
        w.repository("work");
        let set = "git config demo.key value";
        w.inside(set).run().ok();
        w.outside("git config demo.key").run().fails();
        let lifted = args!["--unprotect", ".git/config"];
        w.sh(lifted.clone(), set).run().ok();
        w.outside("git config demo.key").run().ok();
        w.keeps(lifted, ".git/hooks/pre-commit");
    }
}

#[test]
fn landlock_alone_protects_an_agents_settings_where_it_can() {
    for w in World::on([Host::RESTRICTED]) {
        w.fake_agent("claude");
        w.file(w.in_home(".claude/settings.json"), "{}");
        let write = "cd ~/.claude; probe write settings.json , mkdir hooks";
        w.launch(args![], args!["claude"])
            .env("FAKE_DO", write)
            .run()
            .ok()
            .says("EACCES\nEACCES\n");
        w.outside(write).run().ok();
    }
}

#[test]
fn what_an_unconfined_agent_would_run_cannot_be_changed_in_its_state() {
    let cases = [
        ("claude", ".claude/settings.json"),
        ("claude", ".claude/hooks/start.sh"),
        ("claude", ".claude/plugins/installed_plugins.json"),
        ("claude", ".claude.json"),
        ("codex", ".codex/config.toml"),
        ("gemini", ".gemini/settings.json"),
    ];
    for w in mounted() {
        for (agent, name) in cases {
            let content = if name.ends_with("json") { "{}" } else { "" };
            let file = w.file(w.in_home(name), content);
            w.fake_agent(agent);
            let write = format!("probe write {file:?}");
            w.launch(args![], args![agent])
                .env("FAKE_DO", &write)
                .run()
                .ok()
                .says("EROFS");
            w.outside(&write).run().ok();
        }
    }
}
