use serde_json::Value;

use super::*;

const CREDENTIALS: &[&str] = &[
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "GITHUB_TOKEN",
    "NPM_TOKEN",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
    "PGPASSWORD",
    "DB_PASSWD",
    "STRIPE_SECRET",
    "npm_config__authToken",
    "my_api_key",
];
const SOCKETS: &[&str] = &[
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "DOCKER_HOST",
    "TMUX",
    "DISPLAY",
    "WAYLAND_DISPLAY",
];
const ORDINARY: &[&str] = &[
    "LANG",
    "TERM",
    "EDITOR",
    "GIT_AUTHOR_NAME",
    "TOKENIZERS_PARALLELISM",
    "KEYBOARD_LAYOUT",
    "MY_SETTING",
];

fn with_all(cmd: Cmd) -> Cmd {
    let names = [CREDENTIALS, SOCKETS, ORDINARY].concat();
    names.iter().fold(cmd, |cmd, name| cmd.env(name, "dummy"))
}

fn seen(w: &World, options: Args, command: Args) -> Value {
    with_all(w.launch(options, command)).run().ok().json()["env"].take()
}

#[test]
fn credentials_and_sockets_are_dropped_and_the_rest_is_kept() {
    for w in worlds() {
        let env = seen(&w, args![], args!["probe", "dump"]);
        for name in [CREDENTIALS, SOCKETS].concat() {
            assert!(env[name].is_null(), "{name} was passed");
        }
        for name in ORDINARY {
            assert_eq!(env[name], "dummy", "{name}");
        }
    }
}

#[test]
fn an_agent_keeps_its_own_providers_key_only() {
    let w = World::plain();
    let keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"];
    for (agent, own, foreign) in [("claude", keys[0], keys[1]), ("codex", keys[1], keys[0])] {
        w.fake_agent(agent);
        let env = seen(&w, args![], args![agent]);
        assert_eq!(env[own], "dummy");
        assert!(env[foreign].is_null() && env["NPM_TOKEN"].is_null());
    }
}

#[test]
fn env_passes_or_sets_one_variable() {
    let options = args!["-e", "NPM_TOKEN", "-e", "A=b=${c} ~", "-e", "GOCACHE=/mine"];
    let env = seen(&World::plain(), options, args!["probe", "dump"]);
    assert_eq!(env["NPM_TOKEN"], "dummy");
    assert_eq!(env["A"], "b=${c} ~");
    assert_eq!(env["GOCACHE"], "/mine");
    assert!(env["GITHUB_TOKEN"].is_null());
}

#[test]
fn the_plan_names_what_is_dropped_and_shows_no_value() {
    let w = World::plain();
    let plan = |words| {
        let plan = with_all(w.subcommand(words, args![], args!["true"]));
        let plan = plan.env("JAVA_TOOL_OPTIONS", "-Dpassword=dummy");
        plan.run().ok().omits("dummy")
    };
    plan(args!["plan"]).prints("NPM_TOKEN");
    let json = plan(args!["plan", "--json"]).json();
    let mut dropped = strings(&json["env"]["dropped"]);
    let mut expected = [CREDENTIALS, SOCKETS].concat();
    dropped.sort_unstable();
    expected.sort_unstable();
    assert_eq!(dropped, expected);
}

#[test]
fn a_registry_variable_loses_its_password() {
    let w = World::plain();
    for name in ["PIP_INDEX_URL", "npm_config_registry", "GOPROXY"] {
        let url = "https://me:dummy@mirror.invalid/a@b";
        let out = w.launch(args![], args!["printenv", name]).env(name, url);
        assert_eq!(out.run().ok().stdout, "https://mirror.invalid/a@b\n");
    }
}

#[test]
fn strict_passes_only_what_is_listed() {
    let w = World::plain();
    if !w.has_mounts() || w.host.abi() < 6 {
        return cannot_run("strict needs every guarantee");
    }
    let options = args!["--policy", "strict", "--env", "EDITOR"];
    let env = seen(&w, options, args!["probe", "dump"]);
    assert!(env["MY_SETTING"].is_null());
    for name in ["PATH", "HOME", "LANG", "TERM", "EDITOR", "XDG_CACHE_HOME"] {
        assert!(env[name].is_string(), "{name}");
    }
    let weaker = w.sh(
        args!["-p", "strict", "--no-namespaces", "--no-broker"],
        "true",
    );
    weaker.run().refused(&["protect"]);
}
