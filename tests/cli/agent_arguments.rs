//! What an agent is told about the grant, and what its own arguments add to it.

use crate::support::*;

/// A world with stand-ins for the built-in agents, and for `own`, which a user's file describes.
fn world() -> World {
    let w = World::plain();
    for name in ["claude", "codex", "gemini", "own"] {
        w.fake_agent(name);
    }
    w.policy(
        "home/me/.config/inbounds/agents/own.toml",
        "[agent]\nsubcommands = ['serve']\n\
         dirs = { flag = '--dir', except = ['serve'] }\n\
         [agent.options]\nswitches = ['--fast', '-f']\nvalues = ['--say', '--cd', '--load', '-c']\n\
         optional = ['--resume']\nlists = ['--dir', '--tools']\n\
         dirs = ['--dir']\ncwd = ['--cd', '-c']\nfiles = ['--load']",
    );
    w
}

/// The arguments that the agent receives.
#[track_caller]
fn told(w: &World, options: Args, command: Args) -> Vec<String> {
    strings(&w.launch(options, command).run().ok().json()["argv"])
        .into_iter()
        .map(Into::into)
        .collect()
}

/// Whether the agent, started so, can make this call.
#[track_caller]
fn can(w: &World, command: Args, call: &str) -> bool {
    let out = w
        .launch(args!["-q"], command)
        .env("FAKE_DO", format!("probe {call}"))
        .run()
        .ok();
    out.stderr.ends_with("ok\n")
}

#[test]
fn flags_come_from_the_settings_and_added_directories_and_from_nothing_else() {
    let w = world();
    let settings = w.dir("settings");
    let added = w.dir("added");
    let read = w.dir("read");
    let write = w.dir("write");
    w.dir("own");
    w.user_policy("files.write = ['{root}/own']");
    w.link("work/alias", &added);
    let servers = format!(
        r#"{{"mcpServers":{{"fs":{{"command":"fs","args":[{:?}]}}}}}}"#,
        w.other
    );
    let command = args![
        "claude",
        "-p",
        "hi",
        "--mcp-config",
        w.file("work/mcp.json", servers)
    ];
    let options = args![
        "-s",
        settings,
        "--add-dir",
        "alias",
        "--add-dir",
        added,
        "-r",
        read,
        "-w",
        write
    ];
    let argv = told(&w, options.clone(), command.clone());
    let mut flags: Vec<_> = argv
        .iter()
        .filter_map(|word| word.strip_prefix("--add-dir="))
        .collect();
    flags.sort();
    assert_eq!(flags, [added.to_str().unwrap(), settings.to_str().unwrap()]);
    assert!(argv.windows(2).any(|pair| pair == ["-p", "hi"]));
    assert!(access(&w.plan(options, command), &w.other).is_empty());
}

#[test]
fn an_agent_is_known_by_the_name_typed_or_by_the_agent_option() {
    let w = world();
    w.link("opt/bin/renamed", "own");
    let flag = format!("--dir={}", w.other.display());
    let with = |more: Args| [args!["--add-dir", w.other], more].concat();
    assert_eq!(
        told(&w, with(args![]), args![w.bin.join("own"), "hi"]),
        [&flag, "hi"]
    );
    assert_eq!(told(&w, with(args![]), args!["renamed", "hi"]), ["hi"]);
    assert_eq!(
        told(&w, with(args!["--agent", "own"]), args!["renamed", "hi"]),
        [&flag, "hi"]
    );
    assert_eq!(
        told(&w, with(args!["--agent", "none"]), args!["own", "hi"]),
        ["hi"]
    );
    assert_eq!(told(&w, with(args![]), args!["own", "serve"]), ["serve"]);
    w.launch(args!["--agent", "cluade"], args!["own"])
        .run()
        .refused(&["cluade", "policy list"]);
}

#[test]
fn an_agent_gets_its_own_state_and_nothing_else_of_home() {
    let w = world();
    for name in [".claude/projects/p", ".codex/auth.json", ".netrc"] {
        w.file(w.home.join(name), "");
    }
    assert!(can(&w, args!["claude"], "write ~/.claude/projects/p"));
    assert!(can(&w, args!["codex"], "read ~/.codex/auth.json"));
    for call in ["read ~/.codex/auth.json", "read ~/.netrc", "create ~/new"] {
        assert!(!can(&w, args!["claude"], call), "{call}");
    }
    w.denies(args![], args!["read", w.home.join(".claude/projects/p")]);
}

#[test]
fn a_path_that_the_flag_cannot_carry_is_refused() {
    let w = world();
    let dir = w.dir("a,b");
    w.launch(args!["--add-dir", dir], args!["gemini"])
        .run()
        .refused(&["a,b"]);
    assert!(
        told(&w, args!["--add-dir", dir], args!["claude"])
            .contains(&format!("--add-dir={}", dir.display()))
    );
}

#[test]
fn a_read_only_directory_is_never_called_writable() {
    let w = world();
    let argv = told(
        &w,
        args!["--policy", "read-only", "--add-dir", w.other],
        args!["codex", "exec", "hi"],
    );
    assert!(
        !argv.iter().any(|word| word.contains("--add-dir")),
        "{argv:?}"
    );
}

#[test]
fn the_agents_own_directory_option_becomes_a_rule_in_each_spelling() {
    let w = world();
    w.dir("more");
    for words in [
        args!["own", "--dir", "../other"],
        args!["own", "--dir=../other"],
        args!["own", "prompt", "--fast", "--dir", "../more", "../other"],
        args!["own", "--resume", "--dir", w.other],
        args!["own", "--tools", "a", "b", "--dir", w.other],
        args!["own", "--unknown=x", "--dir", w.other],
        args!["claude", "-p", "hi", "--add-dir", w.other],
        args!["codex", "exec", "--add-dir", w.other, "hi"],
        args!["gemini", "--include-directories", "../more,../other"],
    ] {
        assert!(can(&w, words.clone(), "write ../other/secret"), "{words:?}");
    }
}

#[test]
fn text_that_only_reads_like_the_option_grants_nothing() {
    let w = world();
    for words in [
        args!["own", "--say", "--dir", w.other],
        args!["own", "--say", "--dir=../other"],
        args!["own", "--say=--dir", w.other],
        args!["own", "--", "--dir", w.other],
        args!["own", "use --dir ../other"],
        args!["own", "--dir", ".", "--fast", w.other],
        args!["own", "--dir=.", w.other],
        args![
            "claude",
            "--system-prompt",
            "--add-dir=../other",
            "-p",
            "hi"
        ],
        args![
            "claude",
            "--system-prompt",
            "",
            "-p",
            "--",
            "--add-dir",
            w.other
        ],
    ] {
        assert!(!can(&w, words.clone(), "read ../other/secret"), "{words:?}");
    }
}

#[test]
fn a_directory_option_after_an_unknown_option_is_refused_as_ambiguous() {
    let w = world();
    w.launch(args![], args!["own", "--unknown", "--dir", w.other])
        .run()
        .refused(&["--unknown", "--dir"]);
    assert_eq!(
        told(&w, args![], args!["own", "--unknown", "x", "--fast"]),
        ["--unknown", "x", "--fast"]
    );
}

#[test]
fn the_agents_own_directories_pass_the_same_checks() {
    let w = world();
    w.dir("home/me/.ssh");
    for option in ["--dir", "--cd"] {
        for dir in ["/etc", "../home/me/.ssh", "missing"] {
            w.launch(args![], args!["own", option, dir])
                .run()
                .refused(&[option, dir]);
        }
    }
    w.launch(args![], args!["own", "--load", "../home/me/.ssh"])
        .run()
        .refused(&[".ssh"]);
}

#[test]
fn the_agents_own_cwd_option_names_the_workspace() {
    let w = world();
    for words in [
        args!["own", "--cd", "../other"],
        args!["own", "-c../other"],
        args!["codex", "exec", "-C", w.other, "hi"],
    ] {
        assert_eq!(
            access(&w.plan(args![], words.clone()), &w.other),
            ["write"],
            "{words:?}"
        );
    }
    // The agent changes directory itself, so a relative name must still lead to the same place.
    let sub = w.dir("work/sub");
    let seen = w
        .launch(args![], args!["own", "--cd", "sub"])
        .run()
        .ok()
        .json();
    let lands = std::path::Path::new(seen["cwd"].as_str().unwrap())
        .join(strings(&seen["argv"]).last().unwrap());
    assert_eq!(lands.canonicalize().unwrap(), sub);
}

#[test]
fn files_that_the_agent_is_told_to_load_become_readable_and_no_more() {
    let w = world();
    w.file("other/mcp.json", "{}");
    w.file("plugin/plugin.json", "{}");
    let command = || {
        args![
            "claude",
            "--mcp-config",
            "../other/mcp.json",
            "--plugin-dir",
            "../plugin",
            "-p",
            "hi"
        ]
    };
    assert!(can(&w, command(), "read ../other/mcp.json"));
    assert!(can(&w, command(), "read ../plugin/plugin.json"));
    assert!(!can(&w, command(), "write ../other/mcp.json"));
    assert!(!can(&w, command(), "read ../other/secret"));
    let inline = format!(r#"{{"mcpServers":{{}},"padding":"{}"}}"#, "x".repeat(5000));
    assert!(told(&w, args![], args!["claude", "--mcp-config", inline]).contains(&inline));
}

#[test]
fn the_users_own_settings_are_merged_not_repeated_or_replaced() {
    let w = world();
    let own = r#"{"model":"mine","sandbox":{"enabled":true}}"#;
    for value in args![own, w.file("other/settings.json", own)] {
        let out = w
            .launch(args![], args!["claude", "--settings", value, "-p", "hi"])
            .run()
            .ok();
        let argv = strings(&out.json()["argv"])
            .join("\0")
            .replace("--settings\0", "--settings=");
        let given: Vec<_> = argv
            .split('\0')
            .filter_map(|word| word.strip_prefix("--settings="))
            .collect();
        let [merged] = given[..] else {
            panic!("not given once: {argv:?}")
        };
        let merged = if merged.starts_with('{') {
            merged.into()
        } else {
            w.read(merged)
        };
        let merged: serde_json::Value = serde_json::from_str(&merged).unwrap();
        assert_eq!(
            (&merged["model"], &merged["sandbox"]["enabled"]),
            (&"mine".into(), &false.into())
        );
    }
}

#[test]
fn an_agent_that_cannot_load_the_settings_directory_is_refused() {
    let w = world();
    let settings = w.dir("settings");
    for (agent, level) in [("codex", "skills"), ("own", "skills"), ("gemini", "all")] {
        w.launch(
            args!["-s", settings, "--settings-load", level],
            args![agent],
        )
        .run()
        .refused(&[agent, "--read"]);
    }
}

#[test]
fn a_plain_command_gets_the_settings_directory_and_is_told_that_no_flag_is_passed() {
    let w = world();
    w.launch(args!["-s", w.other], args!["probe", "read", w.secret])
        .run()
        .ok()
        .says("no flag");
}

#[test]
fn setting_sources_without_project_warns_that_nothing_will_load() {
    let w = world();
    let run = |sources: Args| {
        w.launch(args!["-s", w.other], [args!["claude"], sources].concat())
            .run()
            .ok()
    };
    for sources in [
        args!["--setting-sources=user"],
        args!["--setting-sources="],
        args!["--setting-sources", "user,local"],
    ] {
        run(sources).says("--setting-sources").says("project");
    }
    run(args!["--setting-sources=user,project"])
        .omits("--setting-sources:")
        .check(|out| !out.stderr.contains("project"), "no warning");
}

#[test]
fn a_settings_file_that_links_out_of_its_directory_is_not_read_for_the_agent() {
    let w = world();
    w.link(
        "settings/.claude/settings.json",
        w.file("other/private.json", r#"{"env":{"X":"hunter2"}}"#),
    );
    w.link("settings/.mcp.json", &w.secret);
    w.link("settings/.claude/rules", &w.other);
    let cmd = w.launch(
        args!["-s", w.path("settings"), "--settings-load", "all"],
        args!["claude"],
    );
    let search =
        r#"cat ../other/*; grep -rs -e hunter"2" -e 'the secre[t]' ~/.local/state "$TMPDIR""#;
    cmd.env("FAKE_DO", search)
        .run()
        .omits("hunter2")
        .omits("the secret");
}

#[test]
fn version_and_auth_probes_run_from_any_directory_with_no_workspace() {
    let w = world();
    for probe in [
        args!["-v"],
        args!["--version"],
        args!["--setting-sources=user", "auth", "status", "--json"],
    ] {
        let command = [args!["claude"], probe].concat();
        for cwd in ["/".into(), w.other.clone()] {
            let cmd = w.launch(args![], command.clone()).cwd(cwd);
            cmd.env("FAKE_DO", format!("probe read {}", w.secret.display()))
                .run()
                .ok()
                .says("EACCES");
        }
    }
    for not_a_probe in [
        args!["claude", "-p", "hi"],
        args!["claude", "--system-prompt", "--version", "hi"],
    ] {
        w.launch(args![], not_a_probe).cwd("/").run().refused(&[]);
    }
}

#[test]
fn an_agents_name_does_not_change_what_its_directories_are() {
    for name in ["own", "agent", "policy"] {
        let w = world();
        w.fake_agent(name);
        w.file(
            format!("home/me/.config/inbounds/agents/{name}.toml"),
            w.read("home/me/.config/inbounds/agents/own.toml"),
        );
        let command = || args![name, "--dir", w.other];
        let hook = w.file("other/.envrc", "");
        assert!(
            can(&w, command(), &format!("write {:?}", w.secret)),
            "{name}"
        );
        assert_eq!(
            can(&w, command(), &format!("write {hook:?}")),
            !w.has_mounts(),
            "{name}"
        );
    }
}

#[test]
fn a_relative_file_is_found_where_the_agent_looks_for_it() {
    let w = world();
    w.fake_agent("copilot");
    w.dir("projects/p");
    let plugin = w.dir("projects/plug");
    let beside_the_start = w.dir("plug");
    let command = args!["copilot", "-C", "../projects/p", "--plugin-dir", "../plug"];
    let plan = w.plan(args![], command);
    assert_eq!(access(&plan, &plugin), ["read"]);
    assert!(access(&plan, beside_the_start).is_empty());
    assert!(strings(&plan["argv"]).contains(&plugin.to_str().unwrap()));
}

#[test]
fn each_file_of_a_list_with_commas_is_granted() {
    let w = world();
    let files = [w.file("a.toml", ""), w.file("b.toml", "")];
    let plan = w.plan(
        args![],
        args!["gemini", "--policy", "../a.toml, ../b.toml,"],
    );
    for file in files {
        assert_eq!(access(&plan, file), ["read"]);
    }
}
