//! What the release's commands could write is still distrusted.

use super::old_state::before_and_after_conversion;
use super::stage::Stage;
use crate::support::*;

/// A workspace that the release never saw, so that only the `writable/` notes lead to a record.
const ELSEWHERE: &str = "/srv/elsewhere";

fn accept(stage: &Stage, workspace: &str) {
    let accept = stage.inbounds_in(workspace, args!["review", "--accept"]);
    accept.run().ok();
}

/// Plans, and so does not store, a launch that adds `dir`.
fn plan_to_add(stage: &Stage, workspace: &str, dir: &str) -> Out {
    stage.world.dir("elsewhere");
    let plan = args!["plan", "--add-dir", dir, "true"];
    stage.inbounds_in(workspace, plan).run()
}

#[test]
fn an_earlier_project_policy_holds_until_it_is_accepted() {
    before_and_after_conversion(|stage| {
        let launch = stage
            .inbounds_in("/srv/pending", args!["env"])
            .env("EARLIER", "1")
            .env("LATER", "1");
        // The first of these launches may convert the record that the second reads.
        for _ in 0..2 {
            launch.clone().run().ok().omits("EARLIER=").omits("LATER=");
        }
        accept(stage, "/srv/pending");
        launch.run().ok().prints("EARLIER=1").omits("LATER=");
    });
}

#[test]
fn a_project_policy_that_a_command_ran_under_holds_once_it_is_removed() {
    before_and_after_conversion(|stage| {
        stage.remove("work/.inbounds.toml");
        let launch = stage.inbounds(args!["env"]).env("FIRST", "1");
        launch.clone().run().ok().omits("FIRST=");
        accept(stage, "/srv/work");
        launch.run().ok().prints("FIRST=1");
    });
}

#[test]
fn a_planted_link_is_not_followed_from_any_workspace_until_it_is_accepted() {
    before_and_after_conversion(|stage| {
        let link = "/srv/pending/planted-link";
        let workspaces = ["/srv/pending", "/srv/work", ELSEWHERE];
        for workspace in workspaces {
            plan_to_add(stage, workspace, link).refused(&[link, "review --accept"]);
        }
        accept(stage, "/srv/pending");
        for workspace in workspaces {
            plan_to_add(stage, workspace, link).ok();
        }
    });
}

#[test]
fn a_link_from_before_the_first_launch_or_the_last_accept_is_followed() {
    before_and_after_conversion(|stage| {
        for link in ["/srv/pending/own-link", "/srv/lib/accepted-link"] {
            for workspace in ["/srv/pending", "/srv/work", ELSEWHERE] {
                plan_to_add(stage, workspace, link)
                    .ok()
                    .prints("/srv/extra");
            }
        }
    });
}

#[test]
fn a_new_link_in_an_earlier_added_directory_is_not_followed() {
    before_and_after_conversion(|stage| {
        stage.world.link("lib/new-link", "/srv/other");
        let link = "/srv/lib/new-link";
        for workspace in ["/srv/work", ELSEWHERE] {
            plan_to_add(stage, workspace, link).refused(&[link, "/srv/work"]);
        }
        accept(stage, "/srv/work");
        plan_to_add(stage, ELSEWHERE, link).ok();
    });
}

#[test]
fn a_policy_follows_no_link_in_a_directory_that_its_workspace_could_once_write() {
    before_and_after_conversion(|stage| {
        let world = &stage.world;
        let write = stage.inbounds(args!["probe", "write", "/srv/extra/file"]);
        world.file("extra/file", "");
        world.link("other/own-link", "/srv/extra");
        world.user_policy("files.write = ['/srv/other/own-link']");
        write.clone().run().ok();

        world.link("home/me/.claude-team/agents", "/srv/extra");
        for link in ["/srv/lib/accepted-link", "/srv/home/me/.claude-team/agents"] {
            world.user_policy(&format!("files.write = ['{link}']"));
            write.clone().run().denied().says(link);
        }
    });
}
