//! `inbounds plan`.

use crate::support::*;

#[test]
fn the_json_names_each_grant_with_its_access_and_source() {
    let w = World::plain();
    w.fake_agent("claude");
    let settings = w.dir("settings");
    let added = w.dir("added");
    let read = w.dir("read");
    let own = w.dir("own");
    let policy = w.user_policy("files.write = ['{root}/own']");
    let plan = w.plan(
        args!["-s", settings, "--add-dir", added, "-r", read],
        args!["claude", "-p", "hi"],
    );
    assert_eq!(plan["version"], 1);
    assert_eq!(plan["agent"], "claude");
    for (path, kind, source) in [
        (&w.work, "write", "cwd"),
        (&settings, "read", "--settings-dir"),
        (&added, "write", "--add-dir"),
        (&read, "read", "--read"),
        (&own, "write", policy.to_str().unwrap()),
        (&"/usr".into(), "read", "base"),
    ] {
        let grants = plan["grants"].as_array().unwrap();
        let grant = grants
            .iter()
            .find(|grant| grant["path"] == path.to_str().unwrap());
        let grant = grant.unwrap_or_else(|| panic!("no {path:?} in {plan:#}"));
        assert_eq!(grant["access"], kind);
        assert!(
            grant["source"].as_str().unwrap().contains(source),
            "{grant}"
        );
    }
}

#[test]
fn the_planned_arguments_are_the_ones_that_the_agent_gets() {
    let w = World::plain();
    w.fake_agent("claude");
    let options = args!["-s", w.dir("settings")];
    let command = args!["claude", "-p", "hi"];
    let plan = w.plan(options.clone(), command.clone());
    let seen = w.launch(options, command).run().ok().json();
    assert_eq!(strings(&plan["argv"])[1..], strings(&seen["argv"]));
}

#[test]
fn planning_changes_nothing_and_runs_nothing() {
    for w in World::each() {
        w.script("opt/bin/claude", "#!/bin/sh\n: > ran\n");
        w.file("home/me/.claude.json", "{}");
        w.file("home/me/.npmrc", "fund=false\n");
        let options = args!["-s", w.dir("settings"), "--audit-log", w.other.join("log")];
        let before = w.snapshot("");
        w.plan(options.clone(), args!["claude"]);
        w.subcommand(args!["plan"], options, args!["claude"])
            .run()
            .ok();
        assert_eq!(w.snapshot(""), before);
    }
}

#[test]
fn the_text_fits_an_80_column_terminal_and_shows_grants_and_guarantees() {
    for w in World::each() {
        w.fake_agent("claude");
        let options = args![
            "-s",
            w.dir("settings"),
            "-r",
            w.dir("long name ".repeat(12))
        ];
        let out = w
            .subcommand(
                args!["plan"],
                options,
                args!["claude", "-p", "word ".repeat(40)],
            )
            .run()
            .ok();
        let fits = |out: &Out| out.stdout.lines().all(|line| line.chars().count() <= 80);
        let out = out
            .check(fits, "80 columns")
            .check(|out| out.stdout.lines().count() <= 60, "a glance");
        out.prints(&w.work)
            .prints(w.path("settings"))
            .prints("--settings-dir")
            .prints("signals");
    }
}

#[test]
fn variables_appear_by_name_never_with_their_value() {
    let w = World::plain();
    for words in [args!["plan"], args!["plan", "--json"]] {
        let cmd = w.subcommand(words, args!["--env", "KEPT_TOKEN"], args!["true"]);
        let out = cmd
            .env("KEPT_TOKEN", "hunter2")
            .env("DROPPED_TOKEN", "hunter2")
            .env("PLAIN", "hunter2")
            .run();
        out.ok().prints("DROPPED_TOKEN").omits("hunter2");
    }
}

#[test]
fn a_plan_is_refused_whenever_the_launch_would_be() {
    let w = World::plain();
    for options in [
        args!["--cwd", "/etc"],
        args!["--no-namespaces", "--no-broker", "--strict"],
        args!["-p", "no-such"],
    ] {
        let launch = w.launch(options.clone(), args!["true"]).run().refused(&[]);
        w.subcommand(args!["plan", "--json"], options, args!["true"])
            .run()
            .refused(&[&launch.stderr]);
    }
}

#[test]
fn a_reader_that_leaves_early_causes_no_panic() {
    let w = World::plain();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let out = w
        .inbounds(args!["plan", "--json", "--", "true"])
        .command()
        .stdout(writer)
        .output()
        .unwrap();
    assert!(
        !String::from_utf8_lossy(&out.stderr).contains("panicked"),
        "{out:?}"
    );
}

#[test]
fn options_may_come_before_a_subcommand_but_after_two_dashes_its_name_is_a_program() {
    let w = World::plain();
    w.script(w.bin.join("plan"), "#!/bin/sh\necho the program\n");
    let plan = w
        .inbounds(args!["--max-abi", "4", "plan", "--json", "true"])
        .run()
        .ok()
        .json();
    assert_eq!(plan["host"]["abi"], 4);
    w.inbounds(args!["--max-abi", "4", "--", "plan"])
        .run()
        .ok()
        .prints("the program");
}
