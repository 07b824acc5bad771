//! `--agent-dirs`: what an agent's own `--add-dir` grants.

use std::path::Path;

use crate::support::*;

/// Every way to change the settings directory `dir`, or to put another in its place.
const CHANGES: &str = r#"cd "$DIR"; probe write skill , create new , chmod skill , \
    link skill "$OLDPWD/second-name" , unlink skill , rename "$DIR" "$DIR-moved""#;

fn with_agent(w: World) -> World {
    w.fake_agent("claude");
    w
}

/// What the agent's attempts on `dir` have come to, one answer on each line.
#[track_caller]
fn answers(launch: Cmd, dir: &Path) -> Vec<String> {
    let script = format!("probe read {}/skill , create own; {CHANGES}", dir.display());
    let out = launch.env("DIR", dir).env("FAKE_DO", script).run().ok();
    let lines = out.stderr.lines();
    let answers = lines.filter(|line| !line.starts_with("inbounds:"));
    answers.map(str::to_owned).collect()
}

#[track_caller]
fn assert_only_readable(w: &World, launch: Cmd, dir: &Path) {
    w.file(dir.join("skill"), "");
    let answers = answers(launch, dir);
    assert_eq!(answers.len(), 8, "{answers:?}");
    assert_eq!(answers[..2], ["ok", "ok"]);
    let is_denied = |answer: &String| answer.starts_with('E');
    assert!(answers[2..].iter().all(is_denied), "{answers:?}");
}

#[track_caller]
fn assert_writable(w: &World, launch: Cmd, dir: &Path) {
    w.file(dir.join("skill"), "");
    assert_eq!(answers(launch, dir), ["ok"; 8]);
}

#[test]
fn with_read_a_directory_inside_the_workspace_cannot_be_changed() {
    for w in World::three_hosts().map(with_agent) {
        let dir = w.dir("work/deep/repository");
        let agent = args!["claude", "--add-dir", "deep/repository"];
        let launch = w.launch(args!["--agent-dirs", "read"], agent.clone());
        assert_only_readable(&w, launch, &dir);
        w.bare(args!["rm", "own"]).run().ok();
        assert_writable(&w, w.launch(args![], agent), &dir);
    }
}

#[test]
fn a_delegate_cannot_change_it_either() {
    for w in World::three_hosts().map(with_agent) {
        let dir = w.dir("work/step/repository");
        let start = "cd step && rm -f own && inbounds claude --add-dir repository";
        let by_option = args!["-p", "claude", "--agent-dirs", "read"];
        for outer in [args!["-p", "conductor"], by_option] {
            assert_only_readable(&w, w.sh(outer, start), &dir);
        }
        assert_writable(&w, w.sh(args!["-p", "claude"], start), &dir);
    }
}

#[test]
fn the_option_the_variable_and_the_key_say_the_same_and_the_option_wins() {
    let w = with_agent(World::plain());
    let agent = || args!["claude", "--add-dir", w.other];
    let plan = |options| w.subcommand(args!["plan", "--json"], options, agent());
    let by_key = args!["-p", w.policy("read.toml", "agent_dirs = 'read'")];
    for reading in [
        plan(args!["--agent-dirs=read"]),
        plan(args![]).env("INBOUNDS_AGENT_DIRS", "read"),
        plan(by_key.clone()),
    ] {
        let plan = reading.run().ok().json();
        assert_eq!(access(&plan, &w.other), ["read"]);
        assert_eq!(plan["settings_dir"], w.other.to_str().unwrap());
        assert_eq!(plan["agent_dirs"], "read");
    }
    let overruled = [by_key, args!["--agent-dirs=write"]].concat();
    for writing in [plan(args![]), plan(overruled)] {
        let plan = writing.run().ok().json();
        assert_eq!(access(&plan, &w.other), ["write"]);
        assert!(plan["settings_dir"].is_null());
    }
    for bad in ["", "Read-only"] {
        let launch = w.launch(args![], agent());
        launch.env("INBOUNDS_AGENT_DIRS", bad).run().refused(&[]);
    }
}

#[test]
fn the_launchers_own_added_directory_stays_writable() {
    let w = with_agent(World::plain());
    let options = args!["--agent-dirs", "read", "--add-dir", w.other];
    assert_eq!(
        access(&w.plan(options, args!["claude"]), &w.other),
        ["write"]
    );
}

#[test]
fn a_workspace_inside_the_directory_stays_writable_with_a_notice() {
    for w in World::three_hosts().map(with_agent) {
        let step = w.dir("work/step");
        let launch = w.launch(
            args!["--agent-dirs", "read"],
            args!["claude", "--add-dir", ".."],
        );
        let launch = launch
            .cwd(&step)
            .env("FAKE_DO", "probe create own , create ../new");
        launch.run().ok().says("stays writable").says("ok\nE");
        assert!(!w.work.join("new").exists());
    }
}

#[test]
fn a_settings_directory_that_the_agents_own_option_makes_writable_gets_a_notice() {
    let w = with_agent(World::plain());
    let agent = || args!["claude", "--add-dir", w.other];
    w.launch(args!["-s", w.other], agent())
        .run()
        .ok()
        .says("is writable, because `claude --add-dir`")
        .says("--agent-dirs read");
    let fixed = args!["-s", w.other, "--agent-dirs", "read"];
    w.launch(fixed, agent()).run().ok().silent();
}

#[test]
fn where_nothing_can_hold_it_the_agent_is_refused() {
    for w in World::three_hosts().map(with_agent) {
        w.dir("work/repository");
        let start = "inbounds claude --add-dir repository";
        w.sh(args!["-p", "conductor"], start).run().ok();
        w.sh(args!["-p", "conductor", "--no-broker"], start)
            .run()
            .refused(&["repository", "broker"]);
    }
}

#[test]
fn a_delegate_cannot_ask_for_write_again() {
    let w = with_agent(World::plain());
    let start = "INBOUNDS_AGENT_DIRS=write inbounds claude";
    w.sh(args![], start).run().ok();
    w.sh(args!["--agent-dirs", "read"], start)
        .run()
        .refused(&["--agent-dirs write", "outer launch"]);
}

#[test]
fn an_agent_that_takes_its_option_to_mean_writable_is_refused() {
    let w = World::plain();
    w.fake_agent("codex");
    for dir in [w.dir("work/inner"), w.other.clone()] {
        let agent = args!["codex", "--add-dir", dir];
        w.launch(args![], agent.clone()).run().ok();
        w.launch(args!["--agent-dirs", "read"], agent)
            .run()
            .refused(&["codex --add-dir"]);
    }
}

#[test]
fn a_link_that_names_the_directory_cannot_be_led_elsewhere() {
    for w in World::three_hosts().map(with_agent) {
        w.dir("work/repository");
        w.link("work/link", "repository");
        let start = |outer| {
            let launch = w.sh(outer, "inbounds claude --add-dir link");
            launch.env("FAKE_DO", "probe unlink link").run().ok()
        };
        start(args!["-p", "conductor"]).omits("ok\n");
        start(args!["-p", "claude"]).says("ok\n");
    }
}
