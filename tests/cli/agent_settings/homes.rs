//! Each of an agent's configuration directories has a stand-in of its own.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{agent_runs, settings};
use crate::support::*;

#[test]
fn what_is_saved_for_one_directory_is_not_there_for_another() {
    for w in World::three_hosts() {
        for (agent, variable) in [
            ("claude", "CLAUDE_CONFIG_DIR"),
            ("codex", "CODEX_HOME"),
            ("gemini", "GEMINI_CLI_HOME"),
            ("qwen", "QWEN_HOME"),
            ("copilot", "COPILOT_HOME"),
        ] {
            for round in ["", "x"] {
                for profile in ["work", "", "personal"] {
                    let script = format!("cd ${variable}; cat mark 2>/dev/null; printf x >>mark");
                    let mut launch = agent_runs(&w, agent, args!["-q"], &script);
                    if !profile.is_empty() {
                        launch = launch.env(variable, w.home.join(format!(".{agent}-{profile}")));
                    }
                    assert_eq!(launch.run().ok().stderr, round, "{agent} {profile}");
                }
            }
        }
    }
}

fn claude_in(w: &World, home: &Path, script: &str) -> Out {
    let launch = agent_runs(w, "claude", args![], script);
    launch.env("CLAUDE_CONFIG_DIR", home).run().ok()
}

#[test]
fn each_directory_has_its_own_settings_and_its_own_login() {
    let w = World::plain();
    let personal = settings(&w, "personal/settings.json", json!({"of": "personal"}));
    let work = settings(&w, "job/settings.json", json!({"of": "the-job"}));
    let login = "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json";
    let show = format!("cat $CLAUDE_CONFIG_DIR/settings.json {login}");
    claude_in(
        &w,
        work.parent().unwrap(),
        &format!("echo a-login >{login}"),
    );
    let out = claude_in(&w, personal.parent().unwrap(), &show);
    out.says("personal").omits("the-job").omits("a-login");
    let by_link = w.link("alias", work.parent().unwrap());
    claude_in(&w, &by_link, &show)
        .says("the-job")
        .says("a-login");
}

#[test]
fn a_stand_in_of_an_earlier_release_stays_with_the_directory_that_it_was_made_for() {
    let w = World::plain();
    let job = w.dir(w.home.join("job"));
    let first = claude_in(&w, &job, "echo saved >$CLAUDE_CONFIG_DIR/mark").json();
    let stand_in = PathBuf::from(first["env"]["CLAUDE_CONFIG_DIR"].as_str().unwrap());
    // That release gave every stand-in this name.
    std::fs::rename(&stand_in, stand_in.with_file_name("claude")).unwrap();

    let show = "cat $CLAUDE_CONFIG_DIR/mark";
    agent_runs(&w, "claude", args![], show)
        .run()
        .ok()
        .omits("saved");
    claude_in(&w, &w.home.join("personal"), show).omits("saved");
    claude_in(&w, &job, show).says("saved");
}

#[test]
fn a_relative_directory_is_not_passed_over_in_silence() {
    let w = World::plain();
    claude_in(&w, Path::new("~/job"), "true").says("~/job is not an absolute path");
}
