//! The logins, caches and logs in the release's state directory are still in use.

use super::fixtures;
use super::old_state::{PENDING, STATE, WORK, before_and_after_conversion};
use super::stage::Stage;
use crate::support::*;

const SHOW_LOGIN: &str = r#"cat "$CLAUDE_SECURESTORAGE_CONFIG_DIR/.credentials.json""#;
const LOGIN: &str = r#"{"login":"made-up"}"#;
const SHOW_KEPT: &str = r#"cat "$XDG_CACHE_HOME/kept" "$CLAUDE_CONFIG_DIR/kept""#;

fn claude(stage: &Stage, workspace: &str, script: &str) -> Out {
    let launch = stage.inbounds_in(workspace, args!["claude"]);
    launch.env("FAKE_DO", script).run()
}

#[test]
fn the_private_login_is_there_in_every_workspace_and_only_for_its_agent() {
    before_and_after_conversion(|stage| {
        for workspace in ["/srv/work", "/srv/extra"] {
            claude(stage, workspace, SHOW_LOGIN).ok().prints(LOGIN);
        }
        let file = format!("/srv/{STATE}/logins/claude/claude/.credentials.json");
        let read = args!["probe", "read", file];
        stage.inbounds(read.clone()).run().denied();
        stage.bare("/srv/work", read).run().ok();
    });
}

#[test]
fn the_cache_and_the_agents_state_are_there_for_their_own_workspace() {
    before_and_after_conversion(|stage| {
        claude(stage, "/srv/work", SHOW_KEPT)
            .ok()
            .prints("cached\nremembered\n");
        claude(stage, "/srv/pending", SHOW_KEPT)
            .fails()
            .omits("cached");
    });
}

#[test]
fn state_list_shows_both_workspaces() {
    before_and_after_conversion(|stage| {
        let list = stage.inbounds(args!["state", "list"]).run().ok();
        list.prints("/srv/work\n")
            .prints(WORK)
            .prints("/srv/pending\n")
            .prints(PENDING);
    });
}

#[test]
fn state_clear_removes_the_cache_and_keeps_the_login_and_pending_changes() {
    before_and_after_conversion(|stage| {
        stage.inbounds(args!["state", "clear", "--all"]).run().ok();
        let review = stage.inbounds_in("/srv/pending", args!["review"]);
        review.run().exits(1).prints("-export STAGE=first");
        claude(stage, "/srv/work", SHOW_KEPT)
            .fails()
            .omits("cached");
        claude(stage, "/srv/work", SHOW_LOGIN).ok().prints(LOGIN);
    });
}

#[test]
fn the_proxy_appends_to_the_old_log_of_refused_hosts() {
    before_and_after_conversion(|stage| {
        let options = args!["--allow-host", "api.example.com"];
        let ask = stage.sh(options, "ask-proxy second.example:443");
        ask.run().ok().prints("403");

        let old = fixtures::text(&format!("state/{WORK}/refused.jsonl"));
        let log = stage.world.read(format!("{STATE}/{WORK}/refused.jsonl"));
        let added = log.strip_prefix(&old).expect("the old line is intact");
        assert_eq!(fixtures::json_lines(added)[0]["host"], "second.example");
    });
}
