//! An agent that the release started may start this build, which must read the release's plan.

use super::fixtures;
use super::stage::Stage;
use crate::support::*;

/// The release's plan grants /srv/work and /srv/lib, and allows api.example.com.
const OLD_PLAN: &str = "INBOUNDS_LAUNCH=/srv/outer/launch.json";

fn stage() -> Option<Stage> {
    let stage = Stage::new(User::Plain)?;
    stage.step("before_launch");
    let plan = fixtures::text("launch.json");
    stage.world.file("outer/launch.json", plan);
    Some(stage)
}

/// Runs a command in a launch that has more than the release's plan says: /srv/extra, and an open
/// network. Any refusal of those therefore comes from that plan.
fn inside(stage: &Stage, command: Args) -> Out {
    let wider = args!["--add-dir", "/srv/lib", "--add-dir", "/srv/extra"];
    let outer = [wider, args!["--read", "/srv/outer"], command].concat();
    stage.inbounds(outer).run()
}

fn under_the_old_plan(stage: &Stage, args: Args) -> Out {
    inside(stage, [args!["env", OLD_PLAN, "inbounds"], args].concat())
}

#[test]
fn a_nested_launch_gets_what_the_old_plan_grants() {
    let Some(stage) = stage() else { return };
    let launch = args!["--add-dir", "/srv/lib", "touch", "made", "/srv/lib/made"];
    under_the_old_plan(&stage, launch).ok();
    assert!(stage.world.path("work/made").exists());
    assert!(stage.world.path("lib/made").exists());
}

#[test]
fn a_nested_launch_is_refused_what_the_old_plan_lacks() {
    let Some(stage) = stage() else { return };
    let launch = args!["--add-dir", "/srv/extra", "true"];
    under_the_old_plan(&stage, launch.clone()).refused(&["/srv/extra"]);
    inside(&stage, [args!["inbounds"], launch].concat()).ok();

    let other_host = args!["--allow-host", "other.example", "true"];
    under_the_old_plan(&stage, other_host).refused(&["other.example", "outer"]);
    let other_workspace = args!["--cwd", "/srv/lib", "true"];
    under_the_old_plan(&stage, other_workspace).refused(&["INBOUNDS_ENABLE_WORKING_DIRECTORY"]);
}

#[test]
fn a_nested_launch_inherits_the_network_of_the_old_plan() {
    let Some(stage) = stage() else { return };
    let old = fixtures::json("launch.json");
    let new = under_the_old_plan(&stage, args!["plan", "--json", "true"])
        .ok()
        .json();
    for field in ["mode", "hosts", "ports"] {
        assert_eq!(new["network"][field], old["network"][field], "{field}");
    }
}

#[test]
fn why_answers_from_the_old_plan() {
    let Some(stage) = stage() else { return };
    for (operation, target, status) in [
        ("write", "/srv/lib/new", 0),
        ("write", "/srv/extra/new", 1),
        ("read", "/srv/work/.envrc", 0),
        ("write", "/srv/work/.envrc", 1),
        ("connect", "api.example.com:443", 0),
        ("connect", "other.example:443", 1),
    ] {
        under_the_old_plan(&stage, args!["why", "--op", operation, target]).exits(status);
    }
}
