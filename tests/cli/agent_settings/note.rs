//! The standing note.

use super::agent_runs;
use crate::support::*;

const NOTE: &str = "You are confined by inbounds";
/// Prints whatever one of the six agents would take the note from.
const SHOW: &str = r#"echo "$@" "$OPENCODE_CONFIG_CONTENT"; cat "$CODEX_HOME/AGENTS.override.md"
    in_json=$(echo "$OPENCODE_CONFIG_CONTENT" | tr '"' ' ')
    for word in "$@" "$COPILOT_CUSTOM_INSTRUCTIONS_DIRS" $in_json; do
        case $word in */given/*) find "${word#*=}" -type f -exec cat {} +;; esac
    done"#;

#[test]
fn each_agent_is_told_what_it_may_write_unless_the_note_is_off() {
    for w in World::three_hosts() {
        w.bare(args!["git", "init", "-q"]).run().ok();
        let before = w.snapshot(&w.work);
        for agent in ["claude", "codex", "gemini", "qwen", "copilot", "opencode"] {
            let run = |options| agent_runs(&w, agent, options, SHOW).run().ok();
            let writable = format!("in: {}, {}, $TMPDIR.", w.work.display(), w.other.display());
            run(args!["--write", w.other]).says(NOTE).says(writable);
            run(args!["--no-note"]).omits(NOTE);
        }
        assert_eq!(w.snapshot(&w.work), before);
    }
}

#[test]
fn a_policy_turns_the_note_off_and_a_read_only_launch_lists_no_workspace() {
    let w = World::plain();
    let run = |options| agent_runs(&w, "claude", options, SHOW).run().ok();
    run(args!["-p", "read-only"]).says("write only in: $TMPDIR.");
    w.user_policy("agent_note = false");
    run(args![]).omits(NOTE);
}

#[test]
fn the_note_adds_to_the_users_own_instructions() {
    let w = World::plain();
    let original = w.file(w.home.join(".codex/AGENTS.md"), "my-own");
    let codex = |options| agent_runs(&w, "codex", options, SHOW).run().ok();
    codex(args![]).says(format!("my-own\n\n{NOTE}"));
    w.file(w.home.join(".codex/AGENTS.override.md"), "my-override");
    codex(args![])
        .says(format!("my-override\n\n{NOTE}"))
        .omits("my-own");
    codex(args!["--no-note"]).says("my-override").omits(NOTE);
    assert_eq!(w.read(original), "my-own");

    for agent in ["claude", "qwen"] {
        w.fake_agent(agent);
        let launch = w.launch(args![], args![agent, "--append-system-prompt", "my-own"]);
        launch
            .env("FAKE_DO", SHOW)
            .run()
            .ok()
            .says(format!("my-own\n\n{NOTE}"));
    }
    agent_runs(&w, "opencode", args![], SHOW)
        .env(
            "OPENCODE_CONFIG_CONTENT",
            r#"{"instructions": ["my-own"], /* mine */}"#,
        )
        .run()
        .says(r#"["my-own","/"#)
        .says(NOTE);
    agent_runs(
        &w,
        "copilot",
        args![],
        "echo $COPILOT_CUSTOM_INSTRUCTIONS_DIRS",
    )
    .env("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "/my-own")
    .run()
    .says("/my-own,/");
}

#[test]
fn instructions_that_the_command_cannot_read_are_not_copied_for_it() {
    let w = World::plain();
    w.link(w.home.join(".codex/AGENTS.md"), &w.secret);
    let out = agent_runs(&w, "codex", args![], SHOW).run().ok();
    out.says(NOTE).omits(w.read(&w.secret));
}
