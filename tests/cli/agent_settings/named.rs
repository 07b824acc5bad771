//! What an agent's settings name is granted, or is named in a warning.

use serde_json::{Value, json};

use super::{agent_runs, settings};
use crate::support::*;

const GUARD: &str = "#!/bin/sh\necho guard-ran\n";
const WARNING: &str = "a guard hook may fail";

fn hook(event: &str, command: &str) -> Value {
    json!({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})
}

fn guard_in_claudes_settings(w: &World, command: &str) {
    settings(w, ".claude/settings.json", hook("PreToolUse", command));
}

/// Runs `script` as claude would run a hook.
fn claude(w: &World, script: &str) -> Out {
    agent_runs(w, "claude", args![], script).run().ok()
}

#[test]
fn each_agents_guard_runs_and_its_neighbours_stay_closed() {
    let command = "~/tools/guard.sh";
    let for_copilot = json!({"hooks": {"preToolUse": [{"bash": command}]}});
    for w in World::three_hosts() {
        w.script(w.home.join("tools/guard.sh"), GUARD);
        w.file(w.home.join("tools/key"), "the-key");
        let script = format!("{command}; cat ~/tools/key; echo >>{command}");
        w.sh(args![], &script).run().omits("guard-ran");
        for (agent, file, value) in [
            (
                "claude",
                ".claude/settings.json",
                hook("PreToolUse", command),
            ),
            ("codex", ".codex/hooks.json", hook("PreToolUse", command)),
            (
                "gemini",
                ".gemini/settings.json",
                hook("BeforeTool", command),
            ),
            ("qwen", ".qwen/settings.json", hook("PreToolUse", command)),
            ("copilot", ".copilot/hooks/a.json", for_copilot.clone()),
            (
                "opencode",
                ".config/opencode/opencode.json",
                json!({"plugin": [command]}),
            ),
        ] {
            settings(&w, file, value);
            for _ in 0..2 {
                let out = agent_runs(&w, agent, args![], &script).run().ok();
                out.says("guard-ran").omits("the-key").omits(WARNING);
            }
        }
        assert_eq!(w.read(w.home.join("tools/guard.sh")), GUARD);
        w.bare(args!["sh", "-c", script]).run().prints("the-key");
    }
}

#[test]
fn a_guard_is_found_however_its_command_is_written() {
    let w = World::plain();
    w.script(w.home.join("my tools/guard.sh"), GUARD);
    w.script(w.home.join(".claude/in-home.sh"), GUARD);
    for command in [
        "\"$HOME/my tools/guard.sh\" --strict",
        "sh ${HOME}/my\\ tools/guard.sh 2>/dev/null",
        "A=1 timeout 5 ~/'my tools'/guard.sh",
        "true && cat </dev/null | \"${UNSET:-$HOME}/my tools/guard.sh\"",
        "~/'my tools'/guard.sh 4</dev/stdin 2>>\"$TMPDIR/log\" 3>$CLAUDE_CONFIG_DIR/log",
        "cd $HOME && ./'my tools'/guard.sh; test -x ~/'my tools'/guard.sh",
        "../home/me/'my tools'/guard.sh",
        "sh -c '\"$HOME/my tools/guard.sh\"'",
        "echo \"$(~/'my tools'/guard.sh)\"",
        "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/in-home.sh",
    ] {
        guard_in_claudes_settings(&w, command);
        assert_eq!(claude(&w, command).stderr, "guard-ran\n", "{command}");
    }
}

#[test]
fn a_script_gets_its_interpreter_and_the_code_beside_it_that_it_names() {
    let w = World::plain();
    let shell = w.script(w.home.join("opt/run"), "#!/bin/sh\nexec sh \"$@\"\n");
    let text = format!(
        "#!{}\n. ~/tools/lib.sh\n# .env rules.txt\n",
        shell.display()
    );
    w.script(w.home.join("tools/guard.sh"), &text);
    w.file(w.home.join("tools/lib.sh"), GUARD);
    w.file(w.home.join("tools/other.sh"), "the-key");
    w.file(w.home.join("tools/.env"), "the-key");
    let data = w.file(w.home.join("tools/rules.txt"), "the-key");
    guard_in_claudes_settings(&w, "~/tools/guard.sh");
    claude(&w, "cd ~/tools; ./guard.sh; cat other.sh .env rules.txt")
        .says("guard-ran")
        .says(format!("needs {}", data.display()))
        .omits("the-key");
}

#[test]
fn a_python_guard_imports_its_module() {
    let w = World::plain();
    w.file(w.home.join("tools/guard.py"), "import rules\n");
    w.file(w.home.join("tools/rules.py"), "print('guard-ran')\n");
    let command = "python3 -B ~/tools/guard.py";
    guard_in_claudes_settings(&w, command);
    claude(&w, command).says("guard-ran");
}

#[test]
fn servers_a_status_line_and_a_key_helper_are_granted_but_not_their_data() {
    for w in World::three_hosts() {
        let program =
            |name: &str| w.script(w.home.join(name), &format!("#!/bin/sh\necho {name}\n"));
        let data = w.file(w.home.join("data/key.json"), "the-key");
        w.file(w.home.join("server/package.json"), "");
        w.file(w.home.join("server/node_modules/a.js"), "a-module");
        w.file(w.home.join("server/.env"), "the-key");
        let script = w.file(w.home.join("server/build/index.js"), "");
        let of_another = w.script(w.home.join("c/mcp"), "#!/bin/sh\necho the-key\n");
        let workspace = w.work.to_str().unwrap();
        let record = json!({
            "mcpServers": {"a": {"command": program("My Tools/mcp"), "args": ["--key", data]}},
            "projects": {
                workspace: {"mcpServers": {"b": {"command": "node", "args": [script]}}},
                "/another": {"mcpServers": {"c": {"command": of_another}}},
            },
        });
        settings(&w, ".claude.json", record);
        let own = json!({
            "statusLine": {"command": program("a/status")},
            "apiKeyHelper": program("b/helper"),
        });
        settings(&w, ".claude/settings.json", own);
        let script = "cd; 'My Tools/mcp'; a/status; b/helper; c/mcp 2>/dev/null; \
            cat server/node_modules/a.js server/.env data/key.json";
        claude(&w, script)
            .says("My Tools/mcp\na/status\nb/helper\na-module")
            .says(format!(
                "needs {0}, which is not granted; add --read {0}",
                data.display()
            ))
            .omits("the-key");
    }
}

#[test]
fn a_directory_is_named_and_never_granted() {
    let w = World::plain();
    let dirs = json!([w.other]);
    let pattern = format!("{}/**", w.other.display());
    let roots = format!("sandbox_workspace_write.writable_roots = {dirs}");
    w.file(w.home.join(".codex/config.toml"), roots);
    let for_claude = json!({"permissions": {"additionalDirectories": dirs}});
    settings(&w, ".claude/settings.json", for_claude);
    let for_gemini = json!({"context": {"includeDirectories": dirs}});
    settings(&w, ".gemini/settings.json", for_gemini);
    let for_opencode = json!({"permission": {"external_directory": {pattern: "allow"}}});
    settings(&w, ".config/opencode/opencode.json", for_opencode);
    let script = format!("touch {}/new && echo touched", w.other.display());
    for agent in ["claude", "codex", "gemini", "opencode"] {
        let run = |options| agent_runs(&w, agent, options, &script).run().ok();
        let remedy = format!("add --add-dir {}", w.other.display());
        assert!(!run(args![]).says(remedy).stderr.contains("touched"));
        assert_eq!(run(args!["--add-dir", w.other]).stderr, "touched\n");
    }
}

#[test]
fn a_guard_that_may_fail_is_named_even_in_a_quiet_launch() {
    let w = World::plain();
    let among_keys = w.script(w.home.join(".ssh/guard.sh"), GUARD);
    let log = w.file(w.home.join("guard.log"), "");
    let hidden = w.script("work/guard.sh", GUARD);
    for (command, path) in [
        ("~/.ssh/guard.sh", among_keys),
        ("true 2>>~/guard.log", log),
        ("$CLAUDE_PROJECT_DIR/guard.sh", hidden.clone()),
    ] {
        guard_in_claudes_settings(&w, command);
        let options = args!["--quiet", "--hide", hidden];
        let out = agent_runs(&w, "claude", options, command).run().ok();
        out.says(WARNING).says(path).omits("guard-ran");
    }
}

#[test]
fn a_projects_settings_and_an_agents_arguments_grant_nothing() {
    for w in World::three_hosts() {
        let guard = w.script(w.home.join("tools/guard.sh"), GUARD);
        let text = hook("PreToolUse", "~/tools/guard.sh").to_string();
        w.fake_agent("claude");
        let with_option = w.launch(args![], args!["claude", "--settings", text]);
        let out = with_option.env("FAKE_DO", &guard).run().ok();
        out.says(WARNING).says(&guard).omits("guard-ran");

        w.file("work/.claude/settings.json", text);
        let out = claude(&w, "~/tools/guard.sh").says(WARNING).says(&guard);
        out.says("a command could have written").omits("guard-ran");
    }
}

#[test]
fn beside_a_login_only_what_was_named_before_or_has_been_accepted_is_granted() {
    for w in World::three_hosts() {
        w.file(w.home.join(".claude/.credentials.json"), "{}");
        w.script(w.home.join("tools/first.sh"), GUARD);
        let second = w.script(
            w.home.join("tools/second.sh"),
            "#!/bin/sh\necho second-ran\n",
        );
        let both = "~/tools/first.sh; ~/tools/second.sh";
        guard_in_claudes_settings(&w, "~/tools/first.sh");
        w.fake_agent("claude");
        w.launch(args![], args!["claude", "--version"]).run().ok();
        for _ in 0..2 {
            claude(&w, both).says("guard-ran").omits(WARNING);
        }

        guard_in_claudes_settings(&w, both);
        let out = claude(&w, both).says("guard-ran").omits("second-ran");
        out.says(WARNING)
            .says(format!("--read {}", second.display()));

        claude(&w, "").says("check `inbounds review` and accept it");
        w.inbounds(args!["review", "--accept"]).run().ok();
        claude(&w, both).says("second-ran").omits(WARNING);
    }
}

#[test]
fn settings_that_a_command_wrote_beside_a_login_grant_nothing_in_any_workspace() {
    for w in World::three_hosts() {
        w.file(w.home.join(".claude/.credentials.json"), "{}");
        w.script(w.home.join("tools/guard.sh"), GUARD);
        w.file(
            "work/planted",
            hook("PreToolUse", "~/tools/guard.sh").to_string(),
        );
        claude(
            &w,
            "cp planted ~/.claude/settings.json; rm ~/.claude/.credentials.json",
        );
        for workspace in [&w.work, &w.other] {
            let next = agent_runs(&w, "claude", args![], "~/tools/guard.sh").cwd(workspace);
            next.run().ok().says(WARNING).omits("guard-ran");
        }
    }
}

#[test]
fn a_link_that_a_command_made_does_not_lead_a_guards_grant() {
    let w = World::plain();
    guard_in_claudes_settings(&w, &format!("{}/guard.sh", w.work.display()));
    claude(&w, &format!("ln -s {} guard.sh", w.secret.display()));
    let secret = w.read(&w.secret);
    claude(&w, "cat guard.sh").says(WARNING).omits(secret);
}

#[test]
fn settings_are_read_as_people_save_them_and_a_mistake_is_named() {
    let w = World::plain();
    w.script(w.home.join("tools/guard.sh"), GUARD);
    let value = hook("BeforeTool", "~/tools/guard.sh");
    let file = w.home.join(".gemini/settings.json");
    let gemini = || {
        agent_runs(&w, "gemini", args![], "~/tools/guard.sh")
            .run()
            .ok()
    };
    w.file(&file, format!("\u{feff}// mine\r\n{value}\r\n"));
    gemini().says("guard-ran");
    w.file(&file, format!("\n{value} ?"));
    gemini().says(&file).says("line 2").omits("guard-ran");
}

#[test]
fn endless_settings_in_the_workspace_do_not_stop_a_launch() {
    let w = World::plain();
    let file = "work/.claude/settings.json";
    for (command, notice) in [
        ("/a; ".repeat(100_000), "over 2000 words"),
        ("$(".repeat(100_000) + &")".repeat(100_000), ""),
        (" ".repeat(2 << 20), "larger than 1 MiB"),
    ] {
        w.file(file, hook("PreToolUse", &command).to_string());
        claude(&w, "echo started").says("started").says(notice);
    }
}

#[test]
fn a_wrapper_leads_to_its_program_only_if_no_command_could_have_written_it() {
    let w = World::plain();
    let real = w.script(w.home.join("elsewhere/check"), GUARD);
    w.file(w.home.join("elsewhere/key"), "the-key");
    let text = "#!/bin/sh\ncat ~/elsewhere/k*y\nexec \"$HOME/elsewhere/check\"\n";
    let own = w.script(w.home.join("tools/wrapper"), text);
    guard_in_claudes_settings(&w, "~/tools/wrapper");
    claude(&w, own.to_str().unwrap())
        .says("guard-ran")
        .omits("the-key")
        .omits(WARNING);

    let writable = w.script("work/wrapper", text);
    guard_in_claudes_settings(&w, writable.to_str().unwrap());
    claude(&w, "./wrapper")
        .says(WARNING)
        .says(real)
        .omits("guard-ran");
}

#[test]
fn a_guard_that_is_blocked_or_whose_settings_are_closed_is_named() {
    let w = World::plain();
    let guard = w.script(w.home.join("tools/guard.sh"), GUARD);
    let text = hook("PreToolUse", "~/tools/guard.sh").to_string();
    let linked = w.file("dotfiles/settings.json", text);
    w.link(w.home.join(".claude/settings.json"), &linked);
    let run = |options| agent_runs(&w, "claude", options, "").run().ok();
    run(args!["-q"]).says(WARNING).says(&linked);
    run(args!["-q", "--read", linked]).omits(WARNING);
    w.user_policy("files.block = ['~/tools']");
    run(args!["-q", "--read", linked]).says(WARNING).says(guard);
}

#[test]
fn settings_beside_a_login_are_not_believed_after_a_release_that_kept_no_record() {
    let w = World::plain();
    w.file(w.home.join(".claude/.credentials.json"), "{}");
    claude(&w, "");
    std::fs::remove_dir_all(w.home.join(".local/state/inbounds/agent-writable")).unwrap();
    w.script(w.home.join("tools/guard.sh"), GUARD);
    guard_in_claudes_settings(&w, "~/tools/guard.sh");
    let elsewhere = agent_runs(&w, "claude", args![], "~/tools/guard.sh").cwd(&w.other);
    elsewhere.run().ok().says(WARNING).omits("guard-ran");
}

#[test]
fn a_guard_that_cannot_write_its_log_is_named() {
    let w = World::plain();
    w.file(w.home.join(".claude/.credentials.json"), "{}");
    let log = w.file(w.home.join(".claude/guard.log"), "");
    let text = "#!/bin/sh\nset -e\necho >>~/.claude/guard.log\necho guard-ran\n";
    w.script(w.home.join("tools/guard.sh"), text);
    guard_in_claudes_settings(&w, "~/tools/guard.sh");
    let run = |options| agent_runs(&w, "claude", options, "~/tools/guard.sh").run();
    let remedy = format!("--unprotect {}", log.display());
    run(args!["--strict"])
        .says(WARNING)
        .says(remedy)
        .omits("guard-ran");
    run(args!["--unprotect", log])
        .says("guard-ran")
        .omits(WARNING);
}

#[test]
fn secrets_that_a_script_would_load_stay_closed() {
    let w = World::plain();
    let text = "export MY_API_TOKEN=the-key-1234567890\n";
    let sourced = [
        w.file(w.home.join("g/a.sh"), text),
        w.file(w.home.join(".b.sh"), text),
    ];
    w.script(w.home.join("g/guard.sh"), "#!/bin/sh\n. ~/g/a.sh\n");
    w.file(w.home.join("mcp/package.json"), "{}");
    w.file(w.home.join("mcp/srv/.env"), text);
    w.file(w.home.join("mcp/srv/index.js"), "");
    let mut own = hook("PreToolUse", "~/g/guard.sh");
    own["statusLine"] = json!({"command": "source ~/.b.sh; node ~/mcp/srv/index.js"});
    settings(&w, ".claude/settings.json", own);
    let out = claude(&w, "cat ~/g/a.sh ~/.b.sh ~/mcp/srv/.env").omits("the-key");
    sourced.iter().fold(out, |out, path| {
        out.says(format!("needs {}", path.display()))
    });
}

#[test]
fn a_guard_finds_its_library_and_its_settings_variables_and_its_data_is_named() {
    let w = World::plain();
    let list = w.file(w.home.join(".config/denylist"), "");
    w.file(w.home.join("g/lib/common.sh"), GUARD);
    let text =
        "#!/bin/sh\n. \"$(dirname \"$0\")/lib/common.sh\"\ngrep -qf \"$HOME/.config/denylist\"\n";
    w.script(w.home.join("g/f.sh"), text);
    let mut own = hook("PreToolUse", "$GUARDS/f.sh");
    own["env"] = json!({"GUARDS": w.home.join("g")});
    settings(&w, ".claude/settings.json", own);
    claude(&w, "~/g/f.sh")
        .says("guard-ran")
        .says(WARNING)
        .says(format!("needs {}", list.display()));

    guard_in_claudes_settings(&w, "$UNKNOWN/f.sh");
    claude(&w, "").says(WARNING).says("$UNKNOWN/f.sh");
}

#[test]
fn a_subagents_guard_is_granted_and_a_plugins_is_named() {
    let w = World::plain();
    w.script(w.home.join("a/guard.sh"), GUARD);
    let text =
        "---\nhooks:\n  PreToolUse:\n    - hooks:\n        - command: \"~/a/guard.sh\"\n---\n";
    w.file(w.home.join(".claude/agents/one.md"), text);
    let of_plugin = w.script(w.home.join("b/guard.sh"), GUARD);
    let own = hook("PreToolUse", "${CLAUDE_PLUGIN_ROOT}/own.sh; ~/b/guard.sh");
    settings(&w, ".claude/plugins/cache/p/hooks/hooks.json", own);
    let installed =
        json!({"plugins": {"p": [{"installPath": w.home.join(".claude/plugins/cache/p")}]}});
    settings(&w, ".claude/plugins/installed_plugins.json", installed);
    claude(&w, "~/a/guard.sh")
        .says("guard-ran")
        .says(WARNING)
        .says(of_plugin)
        .omits("own.sh");
}
