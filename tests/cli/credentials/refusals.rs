//! A credential that cannot be kept outside is refused by name, and nothing runs.

use super::lab::*;
use crate::support::*;

const DUMMY: &str = "dummy0value1that2looks3random4";

fn launch(w: &World, mode: &str, options: Args) -> Cmd {
    w.launch(
        [args!["--credentials", mode], options].concat(),
        args!["echo", "ran"],
    )
}

#[test]
fn a_variable_that_cannot_be_kept_outside_is_named() {
    let w = World::plain();
    for (name, value, options) in [
        ("AWS_SECRET_ACCESS_KEY", DUMMY, args!["-p", "claude"]),
        ("ANTHROPIC_FOUNDRY_API_KEY", DUMMY, args!["-p", "claude"]),
        (
            "ANTHROPIC_CUSTOM_HEADERS",
            &format!("Authorization: Bearer {DUMMY}"),
            args!["-p", "claude"],
        ),
        (
            "ANTHROPIC_CUSTOM_HEADERS",
            &format!("X-Gateway-Key: {DUMMY}\nX-Debug: true"),
            args!["-p", "claude"],
        ),
        (
            "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR",
            "3",
            args!["-p", "claude"],
        ),
        ("GH_TOKEN", DUMMY, args!["-p", "gh"]),
        (
            "DATABASE_URL",
            &format!("postgres://me:{DUMMY}@db/app"),
            args!["--env", "DATABASE_URL"],
        ),
    ] {
        let run = |mode| {
            launch(&w, mode, options.clone())
                .env(name, value)
                .env("CLAUDE_CODE_USE_BEDROCK", "1")
                .run()
        };
        run("inside").ok();
        run("outside")
            .refused(&[name, "cannot be kept outside"])
            .omits(DUMMY);
    }
}

#[test]
fn what_only_looks_like_a_credential_stops_no_launch() {
    let w = World::plain();
    let servers = r#"{"a": {"args": ["-y", "server"], "env": {"API_TOKEN": "${API_TOKEN}", "MODE": "x"},
        "headers": {"Authorization": "Bearer ${TOKEN}"}, "url": "https://mcp.test/v1"}}"#;
    w.file(
        "home/me/.claude.json",
        format!(r#"{{"primaryApiKey": null, "mcpServers": {servers}}}"#),
    );
    w.file(
        "home/me/.codex/config.toml",
        "model = 'a'\ncli_auth_credentials_store = 'file'\n",
    );
    w.file(
        "home/me/.gemini/.env",
        "GOOGLE_CLOUD_PROJECT=mine\nGEMINI_API_KEY=$OTHER_KEY\n",
    );
    w.file("home/me/.local/share/opencode/auth.json", "{}");
    for agent in ["claude", "codex", "gemini", "qwen", "copilot", "opencode"] {
        launch(&w, "outside", args!["-p", agent])
            .env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "64000")
            .env("ANTHROPIC_CUSTOM_HEADERS", "X-Team: platform")
            .env("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1")
            .env("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", "1000")
            .env("AWS_SECRET_ACCESS_KEY", DUMMY)
            .run()
            .ok();
    }
}

#[test]
fn a_file_that_cannot_be_kept_outside_is_named_with_the_key_in_it() {
    for (agent, file, contents, key) in [
        (
            "claude",
            ".claude.json",
            r#"{"primaryApiKey": "@"}"#,
            "primaryApiKey",
        ),
        (
            "claude",
            ".claude.json",
            r#"{"mcpServers": {"a": {"env": {"A_TOKEN": "@"}}}}"#,
            "a.env.A_TOKEN",
        ),
        (
            "claude",
            ".claude.json",
            r#"{"mcpServers": {"a": {"args": ["--api-key", "@"]}}}"#,
            "a.args",
        ),
        (
            "claude",
            ".claude/settings.json",
            "\u{feff}{\"env\": {\"ANTHROPIC_API_KEY\": \"@\"}}",
            "env.ANTH",
        ),
        (
            "claude",
            ".claude/settings.json",
            r#"{"apiKeyHelper": "pass show @"}"#,
            "apiKeyHelper",
        ),
        (
            "claude",
            ".claude/settings.json",
            r#"{"env": "@"#,
            "cannot tell",
        ),
        (
            "claude",
            ".claude/.credentials.json",
            r#"{"newKind": {"accessToken": "@"}}"#,
            "format",
        ),
        ("claude", ".claude/.credentials.json", "@", "not valid JSON"),
        (
            "codex",
            ".codex/auth.json",
            r#"{"personal_access_token": "@"}"#,
            "format",
        ),
        (
            "codex",
            ".codex/config.toml",
            "model_providers.a.experimental_bearer_token = '@'",
            "bearer",
        ),
        (
            "gemini",
            ".gemini/oauth_creds.json",
            r#"{"access_token": "@"}"#,
            "",
        ),
        (
            "gemini",
            ".gemini/.env",
            "GEMINI_API_KEY=@\r\n",
            "GEMINI_API_KEY",
        ),
        (
            "qwen",
            ".qwen/oauth_creds.json",
            r#"{"access_token": "@"}"#,
            "",
        ),
        (
            "copilot",
            ".copilot/config.json",
            r#"{"copilot_tokens": {"me": "@"}}"#,
            "copilot_tokens",
        ),
        (
            "opencode",
            ".local/share/opencode/auth.json",
            r#"{"a": {"key": "@"}}"#,
            "a.key",
        ),
        (
            "gh",
            ".config/gh/hosts.yml",
            "github.com:\n  oauth_token: @",
            "",
        ),
    ] {
        let w = World::plain();
        w.file(w.home.join(file), contents.replace('@', DUMMY));
        launch(&w, "outside", args!["-p", agent])
            .run()
            .refused(&[file, key])
            .omits(DUMMY);
        assert!(!w.home.join(".local/state").exists());
        launch(&w, "inside", args!["-p", agent]).run().ok();
    }
}

#[test]
fn such_a_file_stops_nothing_once_the_command_cannot_read_it() {
    let w = World::plain();
    let keys = w.file("home/me/.aws/credentials", DUMMY);
    launch(&w, "outside", args![]).run().ok();
    launch(&w, "outside", args!["--read", keys])
        .run()
        .refused(&[".aws/credentials"]);

    // An earlier launch has left a copy in its stand-in home.
    w.file("home/me/.gemini/oauth_creds.json", DUMMY);
    launch(&w, "inside", args!["-p", "gemini"]).run().ok();
    w.user_policy("files.block = ['~/.gemini/oauth_creds.json']");
    let search = w.sh(
        args!["--credentials", "outside", "-p", "gemini"],
        &search_everything(&w),
    );
    assert_eq!(search.stdin(DUMMY).run().ok().stdout, "");
}

#[test]
fn a_second_copy_of_the_real_key_is_named() {
    let with_key = |w: &World, options: Args, command: Args| {
        let options = [args!["--credentials", "outside", "-p", "claude"], options].concat();
        w.launch(options, command).env("ANTHROPIC_API_KEY", KEY)
    };
    let w = World::plain();
    let setting = format!("ANTHROPIC_API_KEY={KEY}");
    with_key(&w, args!["--env", setting], args!["true"])
        .run()
        .refused(&["--env gives"])
        .omits(KEY);
    with_key(&w, args![], args!["env", setting])
        .run()
        .refused(&["argument 1"])
        .omits(KEY);
    with_key(&w, args![], args!["true"])
        .env("HARMLESS", KEY)
        .run()
        .refused(&["HARMLESS"])
        .omits(KEY);

    for file in [
        "work/.env.local",
        "work/.envrc",
        "home/me/.claude/notes.txt",
    ] {
        let w = World::plain();
        let path = w.file(file, &setting);
        let name = path.to_str().unwrap();
        with_key(&w, args![], args!["true"])
            .run()
            .refused(&["the real ANTHROPIC_API_KEY", name])
            .omits(KEY);
        if file.starts_with("work") && w.meets(Need::Namespaces) {
            with_key(&w, args!["--hide", path], args!["true"])
                .run()
                .ok();
        }
    }
}

#[test]
fn a_key_that_no_header_could_carry_is_refused_and_none_goes_to_a_base_url_in_the_clear() {
    let w = World::plain();
    let claude = || launch(&w, "outside", args!["-p", "claude"]);
    claude()
        .env("ANTHROPIC_API_KEY", format!("{KEY}\r\n"))
        .run()
        .ok();
    claude()
        .env("ANTHROPIC_API_KEY", format!("{KEY}\r\nHost: a"))
        .run()
        .refused(&["not one line"])
        .omits(KEY);
    claude()
        .env("ANTHROPIC_API_KEY", KEY)
        .env("ANTHROPIC_BASE_URL", "http://gateway.test:4000")
        .run()
        .ok()
        .says("only a placeholder for ANTHROPIC_API_KEY")
        .says("plain HTTP only to localhost");
}

#[test]
fn a_key_that_no_variable_has_is_refused_in_an_argument_and_named_in_the_workspace() {
    let w = World::plain();
    let run = |words: Args| {
        let command = [args!["echo"], words].concat();
        w.launch(args!["--credentials", "outside"], command).run()
    };
    let settings = format!(r#"{{"env": {{"ANTHROPIC_AUTH_TOKEN": "{DUMMY}"}}}}"#);
    for words in [
        args!["--openai-api-key", DUMMY],
        args![format!("--api-key={DUMMY}")],
        args!["--settings", &settings],
        args![format!("use ghp_{DUMMY}")],
    ] {
        run(words).refused(&["looks like a key"]).omits(DUMMY);
    }
    run(args![
        "--with-api-key",
        "see github_pat_validation_helper_module.rs"
    ])
    .ok();

    w.file("work/.claude/settings.local.json", settings);
    run(args![])
        .ok()
        .says("the ANTHROPIC_AUTH_TOKEN in")
        .omits(DUMMY);
}

#[test]
fn an_agents_login_is_refused_although_its_policy_is_not_in_use() {
    let w = World::plain();
    let login = w.file("home/me/.codex/auth.json", DUMMY);
    let options = args!["--read", login.parent().unwrap()];
    launch(&w, "inside", options.clone()).run().ok();
    launch(&w, "outside", options).run().refused(&["auth.json"]);
}
