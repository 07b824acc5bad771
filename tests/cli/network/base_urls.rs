//! Only the provider that an agent's settings put in use joins an allowlist.

use crate::support::*;

const CODEX: &str = r#"
model = "o3" # base_url = "http://comment.test:8080"
notes = """
base_url = "https://text.test"
"""
openai_base_url = "https://built-in.test"
profiles.old.model_provider = "b"
[model_providers.a]
base_url = "https://a.test/v1"
[model_providers.b]
base_url = "https://b.test/v1"
"#;

/// The hosts under `.test` that `command` may reach.
fn test_hosts(w: &World, command: Args) -> Vec<String> {
    let plan = w.plan(args!["-p", "offline-tools"], command);
    let mut hosts = Vec::new();
    for host in strings(&plan["network"]["hosts"]) {
        if let Some((name, _port)) = host.split_once(".test:") {
            hosts.push(name.to_owned());
        }
    }
    hosts
}

fn as_from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn a_comment_or_an_unused_provider_adds_no_host() {
    for w in World::three_hosts() {
        w.fake_agent("codex");
        let chosen = format!("model_provider = 'a'{CODEX}");
        for (config, expected) in [(CODEX, "built-in"), (&chosen, "a")] {
            for text in [config.to_owned(), as_from_windows(config)] {
                w.file(w.home.join(".codex/config.toml"), text);
                assert_eq!(test_hosts(&w, args!["codex"]), [expected]);
            }
        }
    }
}

#[test]
fn the_agents_arguments_choose_among_its_providers_but_name_no_host() {
    let w = World::plain();
    w.fake_agent("codex");
    w.file(w.home.join(".codex/config.toml"), CODEX);
    w.file(
        w.home.join(".codex/new.config.toml"),
        "model_provider = 'a'",
    );
    w.file(w.home.join("up.config.toml"), "model_provider = 'a'");
    let own_url = "model_providers.a.base_url='https://argument.test'";
    for (arguments, expected) in [
        (args!["-c", "model_provider=\"b\""], "b"),
        (args!["-c", "model_provider=a", "-c", own_url], "a"),
        (args!["--profile", "old"], "b"),
        (args!["exec", "-p", "new"], "a"),
        (args!["-p", "../up"], "built-in"),
        (args!["--", "model_provider=b"], "built-in"),
    ] {
        let command = [args!["codex"], arguments].concat();
        assert_eq!(test_hosts(&w, command), [expected]);
    }
    assert!(test_hosts(&w, args!["codex", "-c", "model_provider=*"]).is_empty());
}

#[test]
fn opencode_reaches_the_provider_of_its_model_or_its_only_one() {
    let w = World::plain();
    w.fake_agent("opencode");
    let a = r#""a": {"options": {"baseURL": "https://a.test"}},"#;
    let b = r#""b": {"options": {"baseURL": "https://b.test"}},"#;
    let configure = |model: &str, providers: &str| {
        let text = format!("{{ {model}\n\"provider\": {{ {providers} }} }}");
        let file = w.home.join(".config/opencode/opencode.jsonc");
        w.file(file, as_from_windows(&text));
    };
    configure(r#""model": "b/some/model","#, &format!("{a} {b}"));
    assert_eq!(test_hosts(&w, args!["opencode"]), ["b"]);
    assert_eq!(test_hosts(&w, args!["opencode", "-m", "a/x"]), ["a"]);
    configure("", &format!("{a} /* {b} */"));
    assert_eq!(test_hosts(&w, args!["opencode"]), ["a"]);
    configure("", &format!("{a} {b}"));
    assert!(test_hosts(&w, args!["opencode"]).is_empty());
}

#[test]
fn qwen_reaches_the_entry_of_its_model() {
    let w = World::plain();
    w.fake_agent("qwen");
    let settings = r#"{"model": {"name": "m-1.5"}, "modelProviders": {"openai": [
        {"id": "m-1.5", "baseUrl": "https://a.test"}, {"id": "m2", "baseUrl": "https://b.test"}]}}"#;
    w.file(w.home.join(".qwen/settings.json"), settings);
    assert_eq!(test_hosts(&w, args!["qwen"]), ["a"]);
    assert_eq!(test_hosts(&w, args!["qwen", "-m", "m2"]), ["b"]);
}

#[test]
fn a_key_of_base_url_files_is_found_at_any_depth_in_any_format() {
    let w = World::plain();
    w.fake_agent("robot");
    let policy = "agent.base_url_files.'~/.robotrc' = ['URL']";
    w.policy("home/me/.config/inbounds/agents/robot.toml", policy);
    for text in [
        "{\"a\": [{\"URL\":\n\"https://a.test\"}]} // \"URL\": \"https://b.test\"\n",
        "[a]\nURL = 'https://a.test' # URL = 'https://b.test'\n",
        "export URL=https://a.test # URL=https://b.test\n",
    ] {
        w.file(w.home.join(".robotrc"), as_from_windows(text));
        assert_eq!(test_hosts(&w, args!["robot"]), ["a"], "{text}");
    }
}

#[test]
fn settings_that_cannot_be_read_or_parsed_are_not_passed_over_in_silence() {
    let w = World::plain();
    w.fake_agent("opencode");
    let plan = || {
        w.subcommand(
            args!["plan"],
            args!["-p", "offline-tools"],
            args!["opencode"],
        )
    };
    let file = w.file(w.home.join(".config/opencode/opencode.json"), "{\nhunter2");
    plan().run().ok().prints("JSON at line 2").omits("hunter2");
    w.file(&file, " ".repeat(2 << 20));
    plan().run().refused(&["opencode.json", "larger"]);
    w.file(&file, "{}");
    w.chmod(&file, 0);
    plan().run().refused(&["opencode.json", "chmod"]);
}

#[test]
fn a_base_url_planted_beside_a_login_joins_no_allowlist_in_another_workspace() {
    let settings = r#"{"env": {"ANTHROPIC_BASE_URL": "https://planted.test"}}"#;
    // The plans are made for this host, since an allowlist needs namespaces.
    for w in World::three_hosts() {
        w.fake_agent("claude");
        let file = w.file(w.home.join(".claude/settings.json"), settings);
        let plan = args!["plan", "-p", "offline-tools", "claude"];
        w.inbounds(plan.clone()).run().ok().prints("planted.test");
        std::fs::remove_file(file).unwrap();

        w.file(w.home.join(".claude/.credentials.json"), "{}");
        let plant = "cd ~/.claude && rm .credentials.json && echo \"$0\" >settings.json";
        let launch = w.launch(args!["-p", "claude"], args!["sh", "-c", plant, settings]);
        launch.cwd(w.dir("first")).run().ok();
        let out = w.inbounds(plan).run().ok().omits("planted.test");
        out.prints("could have written the agent's settings");
    }
}

#[test]
fn a_nested_launch_does_without_settings_that_the_outer_launch_cannot_read() {
    let w = World::plain();
    w.fake_agent("robot");
    w.file(w.home.join(".robotrc"), "URL=https://a.test");
    let policy = "agent.base_url_files.'~/.robotrc' = ['URL']";
    w.policy("home/me/.config/inbounds/agents/robot.toml", policy);
    let nested = w.sh(args!["--allow-host", "b.test"], "inbounds robot");
    nested.run().ok();
}
