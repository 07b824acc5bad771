//! Each agent that an orchestrator starts is a nested launch.

use std::path::PathBuf;

use super::*;

/// Starts the claude that lies in a Python package, as claude-agent-sdk does.
const PYTHON_ORCHESTRATOR: &str = "#!/usr/bin/env python3
import subprocess, sys
sys.exit(subprocess.run(sys.argv[1:], cwd='one').returncode)
";

/// A `conductor` in an installation of its own, and the claude that this brings with it.
fn install_with_bundled_claude(w: &World, conductor: &str) -> (PathBuf, PathBuf) {
    let bundled = "venv/lib/python3.12/site-packages/claude_agent_sdk/_bundled/claude";
    let agent = w
        .read(w.bin.join("claude"))
        .replace("eval", "echo bundled >&2; eval");
    w.dir("work/one");
    (
        w.script("venv/bin/conductor", conductor),
        w.script(bundled, &agent),
    )
}

#[test]
fn an_agent_on_path_is_narrowed_to_its_directory_and_gets_its_flags() {
    for w in three_hosts() {
        w.dir("work/one");
        let other = w.file("work/two/file", "");
        let calls = format!("probe create own , write {0} , read {0}", other.display());
        for orchestrator in ["conductor", "cao-server"] {
            let command = args![orchestrator, "cd one && rm -f own && claude"];
            let out = w
                .launch(args![], command.clone())
                .env("FAKE_DO", &calls)
                .run();
            let seen = out.ok().says("ok\nEACCES\nEACCES\n").json();
            assert!(
                seen["argv"]
                    .to_string()
                    .contains("--append-system-prompt-file")
            );
            w.bare(command)
                .env("FAKE_DO", &calls)
                .run()
                .says("ok\nok\nok\n");
        }
    }
}

#[test]
fn agents_are_kept_apart_in_a_project_beneath_tmp() {
    for w in three_hosts() {
        let project = tempfile::tempdir_in("/tmp").unwrap();
        let project = project.path();
        w.own(project);
        w.dir(project.join("one"));
        let launch = |command| w.launch(args![], args!["conductor", command]).cwd(project);
        launch("cd one && claude")
            .env(
                "FAKE_DO",
                r#"probe create "$TMPDIR/own" , create ../beside"#,
            )
            .run()
            .says("ok\nEACCES\n");
        launch("probe create beside").run().ok();
    }
}

#[test]
fn a_bundled_agent_is_narrowed_and_the_installation_stays_as_it_is() {
    for w in World::three_hosts()
        .needing(Need::Program("python3"))
        .map(with_orchestrators)
    {
        let (conductor, bundled) = install_with_bundled_claude(&w, PYTHON_ORCHESTRATOR);
        let before = w.snapshot("venv");
        let command = args![conductor, bundled];
        let calls = r#"probe create ../beside; echo "[$PYTHONPATH]""#;
        let launch = w.launch(args![], command.clone());
        launch
            .env("FAKE_DO", calls)
            .run()
            .ok()
            .says("bundled\nEACCES\n[]\n");
        assert_eq!(w.snapshot("venv"), before);
        w.bare(command)
            .env("FAKE_DO", calls)
            .run()
            .says("bundled\nok\n");
    }
}

#[test]
fn a_script_whose_python_ignores_the_hook_runs_as_usual_and_narrows_its_agents() {
    let body = "import subprocess, sys
without_hook = [path for path in sys.path if '/given/' not in path]
print(__name__, __file__, sys.argv, without_hook, sys.flags, flush=True)
subprocess.run(sys.argv[1:], cwd='one')
sys.exit(7)";
    for w in World::three_hosts()
        .needing(Need::Program("python3"))
        .map(with_orchestrators)
    {
        for python in [
            "/usr/bin/python3 -E",
            "/usr/bin/python3 -sI",
            "/usr/bin/env -S /usr/bin/python3 -S",
        ] {
            let script = format!("#!{python}\n{body}\n");
            let (conductor, bundled) = install_with_bundled_claude(&w, &script);
            let command = args![conductor, bundled, "two words"];
            let calls = "probe create ../beside; rm -f ../beside";

            let bare = w.bare(command.clone()).env("FAKE_DO", calls).run();
            let usual_start = bare.stdout.lines().next().unwrap().to_owned();
            bare.exits(7).says("bundled\nok\n");
            let confined = w.launch(args![], command).env("FAKE_DO", calls).run();
            assert_eq!(confined.stdout.lines().next().unwrap(), usual_start);
            confined.exits(7).says("bundled\nEACCES\n");
        }
    }
}

#[test]
fn a_mount_stands_in_without_python_and_otherwise_the_outer_bound_holds() {
    for w in three_hosts() {
        let (conductor, bundled) =
            install_with_bundled_claude(&w, "#!/bin/bash -E\ncd one && $1\n");
        let calls = format!("probe create ../beside , read {}", w.secret.display());
        let beside = if w.has_mounts() { "EACCES" } else { "ok" };
        w.launch(args![], args![conductor, bundled])
            .env("FAKE_DO", calls)
            .run()
            .ok()
            .says(format!("bundled\n{beside}\nEACCES\n"));
    }
}

#[test]
fn the_hook_leaves_the_users_own_sitecustomize_working() {
    for w in World::users()
        .needing(Need::Program("python3"))
        .map(with_orchestrators)
    {
        w.file("work/site/sitecustomize.py", "print('the-users-own')");
        w.launch(args![], args!["conductor", "python3 -c pass"])
            .env("PYTHONPATH", w.work.join("site"))
            .run()
            .ok()
            .prints("the-users-own");
    }
}

#[test]
fn an_agent_gets_the_variables_that_its_orchestrator_changes_or_unsets() {
    let w = plain();
    let script = r#"echo "$HOME" >&2; unset CLAUDE_CONFIG_DIR; PYTHONUSERBASE=own claude"#;
    let out = w.launch(args![], args!["cao-server", script]).run().ok();
    let env = &out.says("state/cao/home").json()["env"];
    assert_eq!(env["HOME"], w.home.to_str().unwrap());
    assert!(
        env["CLAUDE_CONFIG_DIR"]
            .as_str()
            .unwrap()
            .contains("state/claude")
    );
    assert_eq!(env["PYTHONUSERBASE"], "own");
    assert!(env.get("INBOUNDS_AGENT_ENV").is_none());
}

#[test]
fn an_agent_gets_the_secrets_that_the_user_passes_but_not_another_agents() {
    let w = plain();
    w.fake_agent("codex");
    let mut launch = w.launch(
        args!["--env", "OWN_TOKEN"],
        args!["cao-server", "echo $OPENAI_API_KEY >&2; claude"],
    );
    let passed = ["OWN_TOKEN", "CAO_AUTH_LOCAL_TOKEN", "ANTHROPIC_API_KEY"];
    let dropped = ["OTHER_TOKEN", "OPENAI_API_KEY"];
    for name in passed.into_iter().chain(dropped) {
        launch = launch.env(name, format!("value-of-{name}"));
    }
    let env = &launch.run().ok().says("value-of-OPENAI_API_KEY").json()["env"];
    assert!(passed.iter().all(|name| env.get(name).is_some()), "{env}");
    assert!(dropped.iter().all(|name| env.get(name).is_none()), "{env}");
}

#[test]
fn a_delegate_says_nothing_of_what_its_orchestrators_launch_enforces() {
    for w in three_hosts() {
        w.dir("work/one");
        for orchestrator in ["conductor", "cao-server"] {
            w.launch(args![], args![orchestrator, "cd one && claude 2>message"])
                .run()
                .ok();
            assert_eq!(w.read("work/one/message"), "");
        }
    }
}

#[test]
fn a_missing_blank_or_blocked_directory_is_refused_and_nothing_runs() {
    let w = plain();
    for (start, reason) in [
        ("claude --add-dir missing", "does not exist"),
        ("claude --add-dir ''", "blank"),
        ("claude --add-dir /etc", "blocked"),
        ("claude --add-dir ../other", "outer launch"),
        ("cd /usr && claude", "blocked"),
        ("cd ../other && claude", "outer launch"),
    ] {
        w.launch(args![], args!["conductor", start])
            .run()
            .refused(&[reason]);
    }
}

#[test]
fn a_delegate_leaves_nothing_where_another_or_the_orchestrator_would_run_it() {
    for w in three_hosts() {
        w.file(
            w.home.join(".claude/settings.json"),
            r#"{"model": "the-users"}"#,
        );
        w.file(w.home.join(".cargo/config.toml"), "# the-users\n");
        w.file(w.home.join(".gitconfig"), "[user]\nname = the-users\n");
        w.dir("work/one");
        w.dir("work/two");
        let places = r#""$CLAUDE_CONFIG_DIR" "$CARGO_HOME" "$TMPDIR""#;
        let script = format!(
            r#"export OTHERS="$(echo {places} "$CONDUCTOR_HOME")"
            cd one; FAKE_DO='echo {places} "${{INBOUNDS_LAUNCH%/*}}" >places
                cat "$CLAUDE_CONFIG_DIR/settings.json" "$CARGO_HOME/config.toml"; git config user.name
                for dir in {places}; do probe create "$dir/own"; done' claude >/dev/null 2>own
            OTHERS="$OTHERS $(cat places)"
            export FAKE_DO='for dir in $OTHERS; do probe create "$dir/planted"; done'
            cd ../two; claude >/dev/null 2>by-delegate; eval "$FAKE_DO" >by-orchestrator"#
        );
        w.launch(args![], args!["conductor", script]).run().ok();
        let own = w.read("work/one/own");
        assert_eq!(own.matches("the-users").count(), 3, "{own}");
        assert!(own.ends_with(&"ok\n".repeat(3)), "{own}");
        assert_eq!(w.read("work/two/by-delegate"), "EACCES\n".repeat(8));
        assert_eq!(w.read("work/two/by-orchestrator"), "ok\n".repeat(8));
    }
}

#[test]
fn a_delegate_has_the_paths_of_read_and_write_but_no_added_directory() {
    for w in three_hosts() {
        for (option, answers) in [
            ("--read", "ok\nE"),
            ("--write", "ok\nok\n"),
            ("--add-dir", "EACCES\nEACCES\n"),
        ] {
            w.launch(args![option, w.other], args!["conductor", "claude"])
                .env(
                    "FAKE_DO",
                    format!("probe read {0} , write {0}", w.secret.display()),
                )
                .run()
                .says(answers);
        }
    }
}

#[test]
fn a_first_login_that_a_delegate_makes_serves_every_launch() {
    let w = plain();
    w.fake_agent("codex");
    for (agent, file) in [
        (
            "claude",
            "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json",
        ),
        ("codex", "$CODEX_HOME/auth.json"),
    ] {
        let delegate = w.launch(args![], args!["cao-server", agent]);
        delegate
            .env("FAKE_DO", format!("echo the-login >{file}"))
            .run()
            .ok();
        let elsewhere = w.launch(args![], args![agent]).cwd(&w.other);
        elsewhere
            .env("FAKE_DO", format!("cat {file}"))
            .run()
            .says("the-login");
    }
}

#[test]
fn no_delegate_gets_another_agents_login() {
    let w = plain();
    w.fake_agent("codex");
    let login = w.file("home/me/.local/state/inbounds/logins/codex/auth.json", "");
    let start = |agent| {
        let launch = w.launch(args![], args!["cao-server", agent]);
        launch
            .env("FAKE_DO", format!("probe read {}", login.display()))
            .run()
            .ok()
    };
    start("codex").says("ok\n");
    start("claude").says("EACCES\n");
}

#[test]
fn neither_a_mode_nor_a_variable_moves_a_delegates_private_directories() {
    for w in three_hosts() {
        let script = r#"export FAKE_DO='echo "$CLAUDE_CONFIG_DIR"'
            claude 2>first; chmod 777 "$TMPDIR/in"; claude 2>second; TMPDIR=/tmp claude 2>third"#;
        w.launch(args![], args!["cao-server", script]).run().ok();
        assert_eq!(w.read("work/first"), w.read("work/second"));
        assert_eq!(w.read("work/first"), w.read("work/third"));
    }
}

#[test]
fn a_delegate_cannot_work_in_the_orchestrators_private_directories() {
    let w = plain();
    let start = |dir| {
        w.launch(args![], args!["conductor", format!("cd {dir} && claude")])
            .run()
    };
    start("$CLAUDE_CONFIG_DIR").refused(&["blocked"]);
    start("$XDG_CACHE_HOME").refused(&["blocked"]);
    start("$TMPDIR").refused(&["blocked"]);
    start("$(mktemp -d)").ok();
}

#[test]
fn a_delegate_has_a_pnpm_store_and_the_copies_that_the_users_policy_makes() {
    for w in three_hosts() {
        w.file("work/pnpm-lock.yaml", "");
        w.file("work/one/pnpm-lock.yaml", "");
        w.file(w.home.join(".toolrc"), "the-users-settings");
        w.user_policy(
            "env.set.TOOLRC = '${cache}/toolrc'\n\
             [[copy]]\nfrom = '~/.toolrc'\nto = '${cache}/toolrc'",
        );
        w.launch(args![], args!["conductor", "cd one && claude"])
            .env(
                "FAKE_DO",
                r#"mkdir -p "$npm_config_store_dir/v3" && cat "$TOOLRC""#,
            )
            .run()
            .says("the-users-settings");
    }
}
