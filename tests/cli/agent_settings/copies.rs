//! When a private copy is renewed, what it keeps, and what it cannot keep.

use serde_json::{Value, json};

use super::{agent_runs, settings};
use crate::support::*;

/// The private copy of one of claude's files, as the next launch finds it.
fn copy(w: &World, name: &str) -> Value {
    let script = format!("cat $CLAUDE_CONFIG_DIR/{name}");
    let out = agent_runs(w, "claude", args!["-q"], &script).run().ok();
    serde_json::from_str(&out.stderr).unwrap()
}

fn save_inside(w: &World, name: &str, value: &Value) {
    let script = format!("echo '{value}' >$CLAUDE_CONFIG_DIR/{name}");
    agent_runs(w, "claude", args![], &script).run().ok();
}

#[test]
fn trust_and_servers_from_inside_outlast_renewals_and_never_reach_the_original() {
    for w in World::three_hosts() {
        let servers = json!({"kept": {"url": "a"}, "removed": {"url": "b"}});
        settings(&w, ".claude.json", json!({"mcpServers": servers}));
        let inside = json!({
            "mcpServers": {
                "kept": {"url": "changed"}, "removed": {"url": "b"}, "added": {"url": "c"},
            },
            "projects": {"/a.b": {"hasTrustDialogAccepted": true}},
            "unlisted": 1,
        });
        save_inside(&w, ".claude.json", &inside);
        for starts in 1..3 {
            let outside = json!({
                "starts": starts,
                "mcpServers": {"kept": {"url": "a"}},
                "projects": {"/a.b": {"hasTrustDialogAccepted": false}},
            });
            let original = settings(&w, ".claude.json", outside.clone());
            let renewed = json!({
                "starts": starts,
                "mcpServers": {"kept": {"url": "a"}, "added": {"url": "c"}},
                "projects": {"/a.b": {"hasTrustDialogAccepted": true}},
            });
            assert_eq!(copy(&w, ".claude.json"), renewed);
            assert_eq!(w.read(original), outside.to_string());
        }
    }
}

#[test]
fn an_approval_that_the_user_takes_back_does_not_return() {
    let w = World::plain();
    let allowing = |rules: &[&str]| json!({"permissions": {"allow": rules}});
    settings(&w, ".claude/settings.json", allowing(&["old"]));
    save_inside(&w, "settings.json", &allowing(&["old", "inside"]));
    settings(&w, ".claude/settings.json", allowing(&["new"]));
    assert_eq!(copy(&w, "settings.json"), allowing(&["new", "inside"]));
}

#[test]
fn a_copy_is_renewed_by_content_and_not_by_time() {
    let w = World::plain();
    let original = settings(&w, ".claude.json", json!({"a": 1}));
    save_inside(&w, ".claude.json", &json!({"unlisted": 1}));
    std::fs::rename(settings(&w, "draft", json!({"a": 1})), &original).unwrap();
    assert_eq!(copy(&w, ".claude.json"), json!({"unlisted": 1}));

    settings(&w, ".claude.json", json!({"a": 2}));
    w.bare(args!["touch", "-d", "2001-01-01", original])
        .run()
        .ok();
    assert_eq!(copy(&w, ".claude.json"), json!({"a": 2}));
}

#[test]
fn deny_rules_and_hooks_are_back_at_the_next_launch() {
    for w in World::three_hosts() {
        let own = json!({"permissions": {"deny": ["Bash(rm:*)"]}, "hooks": {"Stop": []}});
        settings(&w, ".claude/settings.json", own.clone());
        let inside = json!({"permissions": {"allow": ["a"]}, "disableAllHooks": true, "tui": "x"});
        save_inside(&w, "settings.json", &inside);
        let mut restored = own.clone();
        restored["permissions"]["allow"] = json!(["a"]);
        assert_eq!(copy(&w, "settings.json"), restored);

        for broken in [json!([]), json!({"permissions": 1}), json!("{")] {
            save_inside(&w, "settings.json", &broken);
            assert_eq!(copy(&w, "settings.json"), own);
        }
    }
}

#[test]
fn codex_keeps_its_trust_and_approvals_and_gets_the_users_rules_back() {
    let w = World::plain();
    let codex = |script: &str| {
        let script = format!("cd $CODEX_HOME; {script}");
        agent_runs(&w, "codex", args![], &script).run().ok()
    };
    let config = w.file(w.home.join(".codex/config.toml"), "model = 'first'\n");
    w.file(
        w.home.join(".codex/rules/default.rules"),
        "prefix_rule(forbidden)",
    );
    codex(
        r#"echo "projects.'/a'.trust_level = 'trusted'" >>config.toml
        form='prefix_rule(pattern=%s, decision="allow")\n'
        printf "$form" 'broken((' '["ls"]' >rules/default.rules"#,
    );
    w.file(config, "\u{feff}model = 'second'\r\n");
    let out = codex("cat config.toml rules/*")
        .says("second")
        .says("trusted");
    assert!(!out.stderr.contains("broken"));
    out.says("prefix_rule(forbidden)\nprefix_rule(pattern=[\"ls\"]");
}

#[test]
fn what_was_saved_inside_before_there_was_an_original_is_kept() {
    let w = World::plain();
    save_inside(&w, ".claude.json", &json!({"mcpServers": {"a": {}}}));
    settings(&w, ".claude.json", json!({"starts": 1}));
    let both = json!({"mcpServers": {"a": {}}, "starts": 1});
    assert_eq!(copy(&w, ".claude.json"), both);
}

#[test]
fn a_byte_order_mark_does_not_keep_geminis_sandbox_on() {
    let w = World::plain();
    for security in [r#"{"toolSandboxing": true}"#, "{}"] {
        let text = format!("\u{feff}{{\"security\": {security}}}\r\n");
        w.file(w.home.join(".gemini/settings.json"), text);
        let script = "cat $GEMINI_CLI_HOME/.gemini/settings.json";
        let out = agent_runs(&w, "gemini", args![], script).run().ok();
        let copy: Value = serde_json::from_str(&out.stderr).unwrap();
        assert_eq!(copy, json!({"security": {}}));
    }
}

#[test]
fn a_hook_that_codex_trusts_outside_is_trusted_under_its_path_inside() {
    let w = World::plain();
    let by_link = w.link("alias", w.dir(w.home.join(".codex")));
    let trust = format!(
        "hooks.state.'{}/hooks.json:stop:0:0'.trusted_hash = 'a'",
        by_link.display()
    );
    w.file(w.home.join(".codex/config.toml"), trust);
    let script = "grep -A1 -F \"$CODEX_HOME/hooks.json:stop:0:0\" $CODEX_HOME/config.toml";
    agent_runs(&w, "codex", args![], script)
        .run()
        .says("trusted_hash = \"a\"");
}

#[test]
fn no_other_key_from_inside_outlasts_a_launch_beside_the_users_denials() {
    let w = World::plain();
    let shown = |agent, script| agent_runs(&w, agent, args!["-q"], script).run().stderr;
    let config = "hooks.state.a.trusted_hash = 'a'\n";
    w.file(w.home.join(".codex/config.toml"), config);
    shown(
        "codex",
        "echo profiles.p.features.hooks=false >>$CODEX_HOME/config.toml",
    );
    assert_eq!(shown("codex", "cat $CODEX_HOME/config.toml"), config);

    w.file(w.home.join(".gemini/policies/mine.toml"), "deny");
    shown(
        "gemini",
        "cd $GEMINI_CLI_HOME/.gemini; rm policies; mkdir policies; echo a >policies/a",
    );
    assert_eq!(
        shown("gemini", "cat $GEMINI_CLI_HOME/.gemini/policies/*"),
        "deny"
    );

    let own = json!({"projects": {"/a": {"disabledMcpServers": ["a"]}}});
    settings(&w, ".claude.json", own.clone());
    save_inside(&w, ".claude.json", &json!({}));
    assert_eq!(copy(&w, ".claude.json"), own);
}
