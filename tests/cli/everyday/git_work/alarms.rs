//! What raises an alarm, what an alarm says, and that it is seen.

use super::*;

/// Each file with its first text, a change that is inert, and one that is not with its key.
const CHANGES: [(&str, &str, &str, &str, &str); 4] = [
    (
        ".vscode/settings.json",
        "{\n  \"rest.apiKey\": \"dummy-0123456789\"\n}\n",
        "\u{feff}{\n  \"rest.apiKey\": \"dummy-0123456789\",\n  // Wide\n  \"editor.tabSize\": 8,\n}",
        "{\n  \"rest.apiKey\": \"dummy-0123456789\",\n  \"editor.tabSize\": 8, \"git.path\": \"./a\"\n}",
        "git.path",
    ),
    (
        ".claude/settings.local.json",
        r#"{"permissions": {"deny": ["Read(.env)"]}}"#,
        r#"{"permissions": {"deny": ["Read(.env)"], "allow": ["Bash(npm test:*)"]}}"#,
        r#"{"permissions": {"deny": ["Read(.env)"], "allow": ["Bash(*)"]}}"#,
        "permissions.allow",
    ),
    (
        ".claude/settings.json",
        "{}",
        r#"{"model": "opus"}"#,
        r#"{"model": "opus", "hooks": {"Stop": [{"hooks": []}]}}"#,
        "hooks.Stop",
    ),
    (
        ".codex/config.toml",
        "model = 'a'\n",
        "# Newer\r\nmodel = 'b'\r\n",
        "notify = ['./a']\n",
        "notify",
    ),
];

#[test]
fn an_inert_change_raises_no_alarm_and_another_names_its_key() {
    for w in hosts() {
        w.repository("work");
        for (file, first, ..) in CHANGES {
            w.file(w.work.join(file), first);
        }
        w.inside("true").run().ok();
        for (file, _, inert, runs, key) in CHANGES {
            w.file(w.work.join(file), inert);
            w.inside("true").run().ok().omits(ALARM);
            w.run_review(args![]).ok();
            w.file(w.work.join(file), runs);
            let names_key = |out: &Out| one_line(out, &[ALARM, &format!("{file} ({key})")]);
            w.inside("true").run().ok().check(names_key, key);
            w.run_review(args![])
                .exits(1)
                .prints(format!("keys: {key}\n"));
            w.run_review(args!["--accept"]).ok();
        }
    }
}

#[test]
fn the_users_own_git_work_raises_no_alarm_and_a_changed_url_does() {
    for w in hosts() {
        w.clone_with_origin();
        w.inside("true").run().ok();
        let script = "git push -qu origin main; git config user.name Me
            git remote add fork https://example.invalid/a";
        w.outside(script).run().ok();
        w.run_review(args![]).ok();
        w.inside("true").run().ok().omits(ALARM);
        w.outside("git remote set-url fork https://example.invalid/b")
            .run()
            .ok();
        w.inside("true")
            .run()
            .ok()
            .says(ALARM)
            .says("remote.fork.url");
    }
}

#[test]
fn a_change_that_only_looks_inert_raises_an_alarm() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.repository("work");
    w.file("work/.vscode/settings.json", "{}");
    w.outside(r"printf '[include]\npath = a\n[core]\npager = less\n' >.git/config")
        .run()
        .ok();
    for change in [
        r"printf '[core]\npager = less\n[include]\npath = a\n' >.git/config",
        r"printf '[core]\nbare\n' >>.git/config",
        r#"printf '{// a\r"git.path": "a"\n}' >.vscode/settings.json"#,
        r#"echo '{"[a]": {"git.path": "a"}}' >.vscode/settings.json"#,
    ] {
        w.inside(change).run().ok();
        w.run_review(args![]).exits(1);
        w.run_review(args!["--accept"]).ok();
    }
}

#[test]
fn on_a_terminal_an_alarm_waits_for_the_user_before_the_command_can_clear_it() {
    for w in hosts() {
        w.inside("echo planted >.mcp.json").run().ok();
        let mut terminal = w.inside(": >started; read line; echo got $line").pty();
        terminal.expect(ALARM);
        terminal.expect("press Enter");
        assert!(!w.path("work/started").exists());
        // The launcher has to be waiting by now, or it leaves this for the command.
        std::thread::sleep(std::time::Duration::from_millis(200));
        terminal.send("\nfor-the-command\n");
        terminal.expect("got");
        terminal.wait().ok();
    }
}

#[test]
fn a_notice_about_the_host_is_printed_once_and_the_plan_always_has_it() {
    const NOTICE: &str = "not enforced on this host";
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.sh(args!["--quiet"], "true").run().ok().silent();
    w.inside("true").run().ok().says(NOTICE);
    w.inside("true").run().ok().silent();
    w.inside("true").cwd(w.dir("second")).run().ok().silent();
    w.subcommand(args!["plan"], args![], args!["true"])
        .run()
        .ok()
        .prints(NOTICE);
}

#[test]
fn where_no_command_can_write_the_file_the_users_first_push_raises_no_alarm() {
    for w in hosts() {
        w.repository("work");
        w.inside("true").run().ok();
        let script = "git remote add origin https://example.invalid/a
            git config branch.main.remote origin; git config branch.main.merge refs/heads/main";
        w.outside(script).run().ok();
        assert_eq!(
            w.inside("true").run().ok().stderr.contains(ALARM),
            !w.has_mounts()
        );
    }
}

#[test]
fn an_approval_of_a_command_that_runs_others_raises_an_alarm() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.repository("work");
    w.inside("true").run().ok();
    for rule in [
        "timeout:*",
        "git:*",
        "A=1 ls:*",
        "ls; sh:*",
        "lsx:*",
        "./run:*",
        "npm exec:*",
    ] {
        let text = format!(r#"{{"permissions": {{"allow": ["Bash({rule})"]}}}}"#);
        w.file("work/.claude/settings.local.json", text);
        w.run_review(args![]).exits(1).prints("permissions.allow");
    }
}

#[test]
fn what_an_install_and_a_commit_hook_leave_behind_raises_no_alarm() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.repository("work");
    let script = "sleep 0.02; touch .git/lint-staged_unstaged.patch
        mkdir -p node_modules/a/.husky; echo 'npm test' >node_modules/a/.husky/pre-commit";
    w.inside(script).run().ok();
    w.run_review(args![]).ok();
    w.inside("echo planted >node_modules/a/.envrc").run().ok();
    w.run_review(args![]).exits(1).prints(".envrc");
}
