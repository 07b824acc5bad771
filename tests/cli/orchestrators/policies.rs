//! Orchestrators are policies, which apply by the command's name.

use super::*;

fn policies_of(w: &World, options: Args, command: Args) -> String {
    w.plan(options, command)["policies"].to_string()
}

#[test]
fn a_policy_applies_by_the_commands_name_unless_the_user_says_otherwise() {
    let w = plain();
    for (command, policy) in [
        ("conductor", "conductor"),
        ("cao-server", "cao"),
        ("cao", "cao"),
    ] {
        let policy = format!("\"policy {policy}\"");
        assert!(policies_of(&w, args![], args![w.bin.join(command)]).contains(&policy));
        assert!(!policies_of(&w, args!["--agent", "none"], args![command]).contains(&policy));
    }
}

#[test]
fn only_the_agents_that_are_installed_bring_their_policies() {
    let w = plain();
    let has_codex = |path: &str| {
        let plan = w.subcommand(args!["plan", "--json"], args![], args!["cao-server"]);
        let plan = plan.env("PATH", format!("{path}:{}:/bin", w.bin.display()));
        plan.run().ok().json()["policies"]
            .to_string()
            .contains("agent codex")
    };
    assert!(!has_codex("/nowhere"));
    let planted = w.script("work/bin/codex", "#!/bin/sh\n");
    assert!(!has_codex(planted.parent().unwrap().to_str().unwrap()));
    w.fake_agent("codex");
    assert!(has_codex("/nowhere"));
}

#[test]
fn the_workflow_can_be_read_but_not_changed() {
    for w in three_hosts() {
        let inside = w.file("work/flows/[a]*.yaml", "");
        let outside = w.file("other/flow.YML", "");
        for flow in [inside, outside] {
            let command = |code| args!["conductor", "run", flow, code];
            w.launch(args![], command(r#"probe read "$2""#)).run().ok();
            let changes = r#"probe write "$2" , rename "$2" "$2-moved" , rename "$2-moved" "$2" , \
                rename "${2%/*}" "${2%/*}-moved""#;
            w.launch(args![], command(changes)).run().denied();
            w.bare(command(changes)).run().ok();
        }
    }
}

#[test]
fn a_user_can_describe_a_third_orchestrator() {
    for w in three_hosts() {
        w.script(
            w.bin.join("crew-run"),
            "#!/bin/sh\nprobe write $1; cd one; claude\n",
        );
        w.dir("work/one");
        w.file("work/a.crew", "");
        let launch = || {
            let launch = w.launch(args![], args!["crew-run", "a.crew"]);
            launch
                .env("FAKE_DO", "probe mkdir ../beside , rmdir ../beside")
                .run()
                .ok()
        };
        launch().prints("ok\n").says("ok\n");
        let table = "[orchestrator]\ncommands = ['crew-run']\nagents = ['claude']\n\
                     inputs = ['*.crew']";
        w.policy("home/me/.config/inbounds/orchestrators/crew.toml", table);
        launch().omits("ok\n").says("EACCES\n");
        w.inbounds(args!["policy", "list"])
            .run()
            .ok()
            .prints("crew ");
        w.inbounds(args!["policy", "check", "crew"]).run().ok();
    }
}

#[test]
fn a_mistake_in_the_table_is_named() {
    let w = plain();
    for (table, reason) in [
        ("bundeld = []", "the nearest is `bundled`"),
        ("bundled = ['/bin/claude']", "relative path"),
        ("files.'~/.bashrc' = ''", "must lie in"),
        ("env.'A=B' = ''", "not a variable's name"),
    ] {
        let file = w.policy("crew.toml", &format!("[orchestrator]\n{table}"));
        w.sh(args!["-p", file], "echo ran")
            .run()
            .refused(&["crew.toml:3", reason]);
    }
}

#[test]
fn of_caos_own_directory_only_the_settings_can_be_read_and_nothing_can_be_written() {
    for w in three_hosts() {
        let dir = w.home.join(".aws/cli-agent-orchestrator");
        let profile = w.file(dir.join("agent-store/own.md"), "the-profile");
        let database = w.file(dir.join("db/cli-agent-orchestrator.db"), "");
        let read = args!["cao-server", r#"cat "$CAO_HOME_DIR/agent-store/own.md""#];
        w.launch(args![], read).run().ok().prints("the-profile");
        w.denies(
            args!["-p", "cao"],
            args!["write", profile, ",", "read", database],
        );
    }
}

#[test]
fn conductor_finds_the_checkpoints_of_its_earlier_runs() {
    for w in three_hosts() {
        let run = |code| w.launch(args![], args!["conductor", code]).run();
        run(r#"echo saved >"$TMPDIR/checkpoint""#).ok();
        run(r#"cat "$TMPDIR/checkpoint""#).ok().prints("saved");
    }
}

#[test]
fn conductors_directory_of_runs_is_there_and_is_closed() {
    for w in three_hosts() {
        let runs = w.home.join(".conductor/runs");
        w.sh(args!["-p", "conductor"], "mkdir -p ~/.conductor/runs")
            .run()
            .ok();
        w.denies(
            args!["-p", "conductor"],
            args!["list", runs, ",", "create", runs.join("new")],
        );
    }
}
