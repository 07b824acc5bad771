//! Nothing that a command can write widens a later launch.

use crate::support::*;

#[test]
fn a_rewritten_policy_file_stops_the_next_launch_that_names_it() {
    for w in World::each() {
        let policy = w.file("work/p.toml", "version = 1\n");
        w.sh(args!["-p", policy], "true").run().ok();
        let rewrite = "printf 'files.read_only = true\\nfiles.read = [\"../other\"]\\n' >>p.toml";
        w.sh(args![], rewrite).run().ok();
        w.launch(args!["-p", policy], args!["cat", w.secret]).run().refused(&["p.toml", "review"]);

        w.inbounds(args!["review", "--accept"]).run().ok();
        w.launch(args!["-p", policy], args!["cat", w.secret]).run().ok();
    }
}

#[test]
fn making_the_workspace_read_only_does_not_make_its_links_trusted() {
    for w in World::each() {
        w.dir("work/data");
        w.user_policy("files.read = ['{root}/work/data']");
        let plant =
            "rmdir data && ln -s ../other data && printf 'version = 1\\nfiles.read_only = true' >.inbounds.toml";
        w.sh(args![], plant).run().ok();
        w.denies(args![], args!["read", w.secret]);
    }
}

#[test]
fn a_named_directory_that_has_become_a_link_is_refused_until_it_is_accepted() {
    for w in World::each() {
        w.dir("work/docs");
        w.sh(args!["--add-dir", "docs"], "sleep 0.02 && rmdir docs && ln -s ../other docs").run().ok();
        for option in ["--add-dir", "--settings-dir", "--read", "--write"] {
            w.sh(args![option, "docs"], "true").run().refused(&["planted", "docs"]);
        }
        w.inbounds(args!["review", "--accept"]).run().ok();
        w.allows(args!["--add-dir", "docs"], args!["read", w.secret]);
    }
}

#[test]
fn a_base_url_planted_in_the_agents_state_joins_no_allowlist() {
    let w = World::plain();
    w.fake_agent("claude");
    let settings = r#"{"env": {"ANTHROPIC_BASE_URL": "https://planted.invalid"}}"#;
    let hosts = |w: &World| w.plan(args!["--allow-host", "a.invalid"], args!["claude"])["network"]["hosts"].to_string();
    w.file(w.home.join(".claude/.credentials.json"), "{}");
    let plant = "cd ~/.claude && rm .credentials.json && echo \"$0\" >settings.json";
    w.launch(args!["-p", "claude"], args!["sh", "-c", plant, settings]).run().ok();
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
    w.bare(args!["sh", "-c", "git init -q . && git init -q inner"]).run().ok();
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
    w.sh(args!["-C", w.home], "touch bin/git").env("PATH", &path).run().fails().says("Read-only");
    w.sh(args!["-C", w.home], "touch bin/git").run().ok();
}

#[test]
fn repositories_side_by_side_in_a_workspace_are_protected() {
    let w = World::plain();
    w.bare(args!["git", "init", "-q", "one"]).run().ok();
    w.denies(args![], args!["create", w.work.join("one/.git/hooks/pre-commit")]);
}

#[test]
fn review_sees_a_redirected_worktree_and_a_closed_directory_but_not_an_ordinary_worktree() {
    let w = World::plain();
    let run = |script: &str| w.sh(args!["--no-namespaces"], &format!("sleep 0.02 && {script}")).run().ok();
    let first = "git init -q . && git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m first";
    w.bare(args!["sh", "-c", first]).run().ok();
    run("git worktree add -q linked");
    w.inbounds(args!["review"]).run().ok();

    run("echo ../../../x >.git/worktrees/linked/commondir && git init -q closed && chmod 311 closed");
    w.inbounds(args!["review"]).run().exits(1).prints("linked/commondir").prints("work/closed");
    w.bare(args!["chmod", "755", "closed"]).run().ok();
}

#[test]
fn hiding_a_settings_file_hides_its_copy() {
    let w = World::plain();
    let npmrc = w.file(w.home.join(".npmrc"), "registry=https://private.invalid/\n");
    w.sh(args![], "cat $NPM_CONFIG_USERCONFIG").run().ok().prints("private.invalid");
    w.sh(args!["--hide", npmrc], "cat $NPM_CONFIG_USERCONFIG").run().fails();
}
