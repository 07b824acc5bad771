//! The links, copies and seeds that a stand-in home is made of.

use crate::support::*;

/// A user policy with these sections, after which `$STAND_IN` names the private directory.
fn stand_in(w: &World, sections: &str) {
    w.user_policy(&format!(
        "env.set.STAND_IN = '${{state}}/acme'\nfiles.read = ['~/.acme']\n{sections}"
    ));
}

#[test]
fn entries_are_linked_by_pattern_and_go_when_their_originals_do() {
    let w = World::plain();
    let gone = w.file(w.home.join(".acme/skills/old/text"), "old");
    w.file(w.home.join(".acme/a.md"), "first");
    w.file(w.home.join(".acme/index.db"), "");
    stand_in(
        &w,
        "[[link]]\nfrom = '~/.acme'\nto = '${state}/acme'\n\
         entries = ['*.md', 'skills/*', 'missing']",
    );
    w.sh(
        args![],
        "cd $STAND_IN && echo * && cat a.md skills/old/text",
    )
    .run()
    .ok()
    .prints("a.md skills\nfirstold");

    std::fs::remove_dir_all(gone.parent().unwrap()).unwrap();
    w.sh(args![], "ls $STAND_IN/skills").run().ok().omits("old");
}

#[test]
fn a_copy_wins_over_a_link_to_the_same_entry() {
    let w = World::plain();
    let original = w.file(w.home.join(".acme/a.json"), "original");
    let both = "from = '~/.acme'\nto = '${state}/acme'\nentries";
    stand_in(
        &w,
        &format!("[[link]]\n{both} = ['*']\n[[copy]]\n{both} = ['a.json']"),
    );
    w.sh(args![], "echo changed >$STAND_IN/a.json").run().ok();
    w.sh(args![], "cat $STAND_IN/*")
        .run()
        .ok()
        .prints("changed")
        .omits("original");
    assert_eq!(w.read(original), "original");
}

#[test]
fn an_original_that_is_being_saved_outside_is_copied_whole_and_not_left_open() {
    for w in World::each() {
        let original = w.file(w.home.join(".acme/a.json"), "whole");
        stand_in(
            &w,
            "[[copy]]\nfrom = '~/.acme/a.json'\nto = '${state}/acme/a.json'",
        );
        let script = "cat $STAND_IN/a.json && rm $STAND_IN/a.json && ls -l /proc/$$/fd";
        std::thread::scope(|scope| {
            let launches = scope.spawn(|| {
                for _ in 0..10 {
                    w.sh(args![], script)
                        .run()
                        .ok()
                        .prints("whole")
                        .omits("a.json");
                }
            });
            while !launches.is_finished() {
                std::fs::rename(w.file(w.home.join(".acme/draft"), "whole"), &original).unwrap();
            }
        });
    }
}

#[test]
fn an_entry_cannot_leave_its_directory() {
    let w = World::plain();
    w.dir(w.home.join(".acme"));
    for entry in ["../x", "/x", "", "a/../../x"] {
        stand_in(
            &w,
            &format!("[[link]]\nfrom = '~/.acme'\nto = '${{state}}/acme'\nentries = ['{entry}']"),
        );
        w.sh(args![], "true").run().refused(&["relative path"]);
    }
}

#[test]
fn a_copy_leaves_out_the_keys_named_and_keeps_other_text_as_it_is() {
    let w = World::plain();
    w.file(
        w.home.join(".acme/plain"),
        r#"{"tools": {"sandbox": true, "kept": 1}}"#,
    );
    w.file(w.home.join(".acme/other"), "// not JSON\n");
    stand_in(
        &w,
        "[[copy]]\nfrom = '~/.acme'\nto = '${state}/acme'\n\
         entries = ['*']\nunset = ['/tools/sandbox']",
    );
    assert_eq!(
        w.sh(args![], "cat $STAND_IN/plain").run().ok().json(),
        serde_json::json!({"tools": {"kept": 1}})
    );
    w.sh(args![], "cat $STAND_IN/other")
        .run()
        .ok()
        .prints("// not JSON\n");
}

#[test]
fn a_seed_is_made_once_and_is_only_readable() {
    let w = World::plain();
    let file = w.home.join(".acme/deep/marker");
    w.user_policy("files.seed.'~/.acme/deep/marker' = 'seeded'");
    w.plan(args![], args!["true"]);
    assert!(!file.exists());
    w.launch(args![], args!["cat", file])
        .run()
        .ok()
        .prints("seeded");

    w.file(&file, "the user's");
    w.launch(args![], args!["cat", file])
        .run()
        .ok()
        .prints("the user's");
    w.denies(args![], args!["write", file]);
}

#[test]
fn a_link_planted_in_an_agents_state_is_not_followed_once_that_state_is_read_only() {
    for w in World::each() {
        w.fake_agent("claude");
        w.file(w.home.join(".claude/.credentials.json"), "{}");
        let plant = "cd ~/.claude && rm .credentials.json && rmdir plans && \
            ln -s \"$0\" plans && ln -s \"$1\" settings.json";
        w.launch(
            args!["--agent", "none", "-p", "claude"],
            args!["sh", "-c", plant, w.other, w.secret],
        )
        .run()
        .ok();

        w.denies(args!["-p", "claude"], args!["read", w.secret]);
        w.sh(
            args!["-p", "claude"],
            "cat $CLAUDE_CONFIG_DIR/settings.json",
        )
        .run()
        .fails()
        .says("could have been planted");
    }
}

#[test]
fn closing_the_state_directory_does_not_shed_the_review_record() {
    let w = World::plain();
    let run = |script: &str| w.sh(args!["--no-namespaces"], script).run();
    run("echo {} >.mcp.json && chmod 0 ~/.local/state").ok();
    run("true").refused(&[".local/state"]);
    w.bare(args!["chmod", "700", w.home.join(".local/state")])
        .run()
        .ok();
    run("true").ok().says(".mcp.json");
}

#[test]
fn settings_and_skills_that_link_to_somewhere_ungranted_are_pointed_out() {
    let w = World::plain();
    w.fake_agent("claude");
    let settings = w.file("dotfiles/settings.json", "{}");
    let skill = w.dir("dotfiles/skill");
    let links = [
        w.link(w.home.join(".claude/settings.json"), &settings),
        w.link(w.home.join(".claude/skills/mine"), &skill),
        w.link("repo/.claude/skills/shared", &skill),
        w.link("repo/.claude/agents", &skill),
    ];
    let launch = |options: Args| {
        let claude = w.launch(
            [args!["-s", w.path("repo")], options].concat(),
            args!["claude"],
        );
        claude
            .env("FAKE_DO", "cat $CLAUDE_CONFIG_DIR/settings.json")
            .run()
            .ok()
    };
    links.iter().fold(launch(args![]), |out, link| {
        out.says(format!("{} links to", link.display()))
    });
    w.link("dotfiles/skill/unseen", &settings);
    launch(args![]).omits("unseen");
    assert_eq!(launch(args!["--read", w.path("dotfiles")]).stderr, "{}");
}

#[test]
fn every_agent_starts_in_a_home_that_is_read_only_or_missing() {
    let w = World::plain();
    w.chmod(&w.home, 0o555);
    for agent in ["claude", "codex", "copilot", "gemini", "opencode", "qwen"] {
        w.fake_agent(agent);
        for home in [w.home.clone(), w.home.join("missing")] {
            let out = w.launch(args![], args![agent]).env("HOME", home).run().ok();
            assert!(out.stderr.lines().count() <= 1, "{out:?}");
        }
    }
    w.launch(args![], args!["claude"])
        .run()
        .says("not writable");
}
