//! Every key of the release's policy format still has its effect.
//!
//! The recorded plans show most effects. The other tests cover those that no plan shows.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::fixtures::{self, json_lines, string};
use super::json_fields::assert_keeps_fields;
use super::stage::{Stage, words};
use crate::support::*;

/// Whether an entry with this `source` is asked for by a user's file or command line. Built-in
/// policies, and what the launcher finds by itself, differ between hosts and may grow.
fn is_asked_for(source: &str) -> bool {
    match source.strip_prefix("policy ") {
        Some(policy) => policy.starts_with('/'),
        None => !["launcher", "install", "PATH", "git"].contains(&source),
    }
}

/// These fields of each entry that was asked for.
fn asked_for(entries: &Value, fields: [&str; 3]) -> BTreeSet<[String; 3]> {
    let mut found = BTreeSet::new();
    for entry in entries.as_array().unwrap() {
        if is_asked_for(string(&entry["source"])) {
            found.insert(fields.map(|field| entry[field].to_string()));
        }
    }
    found
}

fn string_set(array: &Value) -> BTreeSet<&str> {
    strings(array).into_iter().collect()
}

/// A command line without the names of files that the launcher writes, which are its own affair.
pub fn without_private_paths(argv: &Value) -> Vec<&str> {
    let mut kept = Vec::new();
    for word in strings(argv) {
        match word.split_once("/srv/home/me/.local/state/") {
            Some((option, _)) => kept.push(option),
            None => kept.push(word),
        }
    }
    kept
}

fn assert_same_plan(old: &Value, new: &Value) {
    assert_keeps_fields("plan", old, new);
    for field in ["cwd", "settings_dir", "agent", "read_only", "nested_cwd"] {
        assert_eq!(new[field], old[field], "{field}");
    }
    assert_eq!(
        without_private_paths(&new["argv"]),
        without_private_paths(&old["argv"])
    );
    for (list, kind) in [("grants", "access"), ("protected", "hidden")] {
        let fields = ["path", kind, "source"];
        assert_eq!(asked_for(&new[list], fields), asked_for(&old[list], fields));
    }

    for field in ["mode", "ports"] {
        assert_eq!(new["network"][field], old["network"][field], "{field}");
    }
    for list in ["/network/hosts", "/network/private", "/env/dropped"] {
        let old_items = string_set(old.pointer(list).unwrap());
        assert_eq!(string_set(new.pointer(list).unwrap()), old_items, "{list}");
    }
    for list in ["/policies", "/env/set"] {
        let old_items = string_set(old.pointer(list).unwrap());
        let new_items = string_set(new.pointer(list).unwrap());
        assert!(new_items.is_superset(&old_items), "{list}: {new_items:?}");
    }
    for (name, guarantee) in old["guarantees"].as_object().unwrap() {
        if guarantee["enforced"] == false {
            assert_eq!(new["guarantees"][name]["enforced"], false, "{name}");
        }
    }
}

#[test]
fn each_policy_gives_the_plan_that_the_release_gave() {
    let mut compared = 0;
    for file in fs::read_dir(fixtures::path("plans")).unwrap() {
        let name = format!("plans/{}", file.unwrap().file_name().display());
        println!("{name}");
        let case = fixtures::json(&name);
        let Some(stage) = Stage::with_policy(string(&case["policy"])) else {
            return;
        };
        let mut plan = stage.inbounds_in(string(&case["cwd"]), words(&case["args"]));
        for (variable, value) in case["env"].as_object().unwrap() {
            plan = plan.env(variable, string(value));
        }
        assert_same_plan(&case["plan"], &plan.run().ok().json());
        compared += 1;
    }
    assert_eq!(compared, 20);
}

#[test]
fn the_ceiling_refuses_what_it_refused_and_logs_each_launch() {
    let Some(stage) = Stage::with_policy("system") else {
        return;
    };
    stage.world.dir("lib/open");
    stage
        .sh(args!["--add-dir", "/srv/lib/open"], "true")
        .run()
        .ok();
    let log = json_lines(&stage.world.read("logs/system.jsonl"));
    assert_eq!(log[0]["event"], "launch");

    for (option, value) in [
        ("--add-dir", "/srv/extra"),
        ("--read", "/srv/lib/payroll"),
        ("--without", "ipc"),
        ("--allow-host", "other.example"),
    ] {
        let launch = stage.sh(args![option, value], "true");
        launch.run().refused(&[value]);
    }
}

#[test]
fn the_user_policy_warns_logs_and_makes_its_files() {
    let Some(stage) = Stage::with_policy("user") else {
        return;
    };
    stage
        .sh(args![], "cat ~/seeded/config && touch ~/made/file")
        .run()
        .ok()
        .prints("seeded\n")
        .says("the user's policy applies");
    let log = json_lines(&stage.world.read("logs/user.jsonl"));
    assert_eq!(log[0]["event"], "launch");
}

#[test]
fn the_user_policy_links_and_copies_into_a_private_directory() {
    let Some(stage) = Stage::with_policy("user") else {
        return;
    };
    let in_tool_home = |script: &str| {
        let script = format!(r#"cd "$TOOL_HOME" && {script}"#);
        stage.sh(args![], &script).run().ok()
    };
    assert_eq!(
        in_tool_home("readlink linked themes/*").stdout,
        "/srv/home/me/.tool/linked\n/srv/home/me/.tool/themes/dark.theme\n"
    );
    assert_eq!(in_tool_home("cat rules/*").stdout, "one\n");
    assert_eq!(
        in_tool_home("cat settings.json").json(),
        json!({ "keep": 1, "auth": {} })
    );
    in_tool_home("cat toolrc")
        .prints("colour=blue")
        .omits("made-up")
        .says("toolrc is copied without its password");
}

#[test]
fn the_user_policy_sets_and_scrubs_variables() {
    let Some(stage) = Stage::with_policy("user") else {
        return;
    };
    stage
        .inbounds(args!["env"])
        .env("MIRROR_URL", "https://me:made-up@mirror.example/")
        .run()
        .ok()
        .prints("MIRROR_URL=https://mirror.example/\n")
        .prints("LITERAL=${kept}\n")
        .prints("/cache/tool\n");
}

#[test]
fn the_user_policy_blocks_excepts_and_unprotects() {
    let Some(stage) = Stage::with_policy("user") else {
        return;
    };
    stage.world.etc_file("acme/config", "");
    let blocked = stage.inbounds(args!["plan", "--read", "/srv/shared/vault", "true"]);
    let excepted = stage.inbounds(args!["plan", "--write", "/etc/acme", "true"]);
    // In a repository, that file is read-only only where `protect` is required.
    let unprotected = stage.inbounds(args!["--require", "protect", "probe", "write", ".envrc"]);
    blocked.clone().run().refused(&["/srv/shared/vault"]);
    excepted.clone().run().ok();
    unprotected.clone().run().ok();

    stage.remove("home/me/.config/inbounds/policy.toml");
    blocked.run().ok();
    excepted.run().refused(&["/etc/acme"]);
    unprotected.run().denied();
}

#[test]
fn the_user_policy_gives_the_user_a_copy_of_roots_file() {
    if !is_real_root() {
        return cannot_run("only root can make a file that root owns");
    }
    let Some(stage) = Stage::with_policy("user") else {
        return;
    };
    stage.world.etc_file("owned/config", "");
    stage.world.etc_file("not-owned/config", "");
    let script = "test -O /etc/owned/config && ! test -O /etc/not-owned/config";
    stage.sh(args![], script).run().ok();
}

#[test]
fn the_project_policy_blocks_and_requires() {
    let Some(stage) = Stage::with_policy("project") else {
        return;
    };
    for (option, value) in [("--read", "/srv/lib/payroll"), ("--without", "ipc")] {
        let plan = args!["plan", option, value, "true"];
        stage.inbounds(plan.clone()).run().refused(&[value]);
        stage.inbounds_in("/srv/extra", plan).run().ok();
    }
}

#[test]
fn a_strict_policy_refuses_a_host_that_lacks_a_guarantee() {
    for (policy, options) in [
        ("named", args!["--policy", "team"]),
        ("project-strict", args![]),
    ] {
        let Some(stage) = Stage::with_policy(policy) else {
            return;
        };
        let plan = args!["plan", "--no-namespaces", "--no-broker"];
        let strict = stage.inbounds([plan.clone(), options].concat());
        strict.run().refused(&["metadata"]);
        stage.inbounds_in("/srv/extra", plan).run().ok();
    }
}

#[test]
fn a_named_policy_with_a_description_is_listed() {
    let Some(stage) = Stage::with_policy("named") else {
        return;
    };
    let list = stage.inbounds(args!["policy", "list"]).run().ok();
    list.prints("\nteam ");
}

#[test]
fn an_agent_loads_each_level_of_a_settings_directory_with_those_before_it() {
    let Some(stage) = Stage::with_policy("agent") else {
        return;
    };
    let show_what_it_is_given = r#"
        env
        for word; do
            case $word in
            --config=*) tr -d ' ' <"${word#*=}" ;;
            --include=/srv/conventions) ;;
            --include=*) cat "${word#*=}"/*/rule.md ;;
            esac
        done"#;
    let levels = ["skills", "instructions", "all"];
    for (chosen, load) in levels.iter().enumerate() {
        let launch = args!["-s", "/srv/conventions", "--settings-load", load, "acme"];
        let launch = stage.inbounds(launch).env("FAKE_DO", show_what_it_is_given);
        let out = launch.run().ok().prints(r#""daemon":false"#);
        let both_streams = out.stdout + &out.stderr;
        for (index, level) in levels.iter().enumerate() {
            for sign in [
                format!("ACME_{}=1", level.to_uppercase()),
                format!(r#""{level}":true"#),
                format!("a rule for {level}"),
                format!("/srv/conventions/{level}-outside"),
            ] {
                let shown = both_streams.contains(&sign);
                assert_eq!(shown, index <= chosen, "{sign} at {load}:\n{both_streams}");
            }
        }
    }
}

#[test]
fn an_agents_policy_makes_a_directory_in_its_private_login() {
    let Some(stage) = Stage::with_policy("agent") else {
        return;
    };
    let log_in = "touch ~/.local/state/inbounds/logins/acme/acme/token";
    let launch = stage.inbounds(args!["acme"]).env("FAKE_DO", log_in);
    launch.run().ok();
}

#[test]
fn an_agents_policy_warns_about_the_users_own_options() {
    let Some(stage) = Stage::with_policy("agent") else {
        return;
    };
    let acme = |option: &str, value: &str| {
        let launch = args!["-s", "/srv/conventions", "acme", option, value];
        stage.inbounds(launch).run().ok()
    };
    acme("--sandbox", "on").says("acme's own sandbox cannot start");
    acme("--sandbox", "off").omits("acme's own sandbox cannot start");
    acme("--sources", "user").says("--sources");
    acme("--sources", "user,project").omits("--sources");
}

#[test]
fn an_agent_is_not_told_of_a_directory_whose_name_it_would_misread() {
    let Some(stage) = Stage::with_policy("agent") else {
        return;
    };
    for name in ["a,b", "a*b"] {
        stage.world.dir(name);
        let dir = format!("/srv/{name}");
        let launch = stage.inbounds(args!["--add-dir", dir, "acme"]);
        launch.run().refused(&[&dir]);
        stage.inbounds(args!["--write", dir, "acme"]).run().ok();
    }
}

#[test]
fn an_agent_without_a_flag_is_told_its_writable_directories_in_a_variable() {
    let Some(stage) = Stage::with_policy("agent-by-variable") else {
        return;
    };
    let launch = args!["-s", "/srv/conventions", "--add-dir", "/srv/lib", "zeta"];
    let launch = stage
        .inbounds(launch)
        .env("FAKE_DO", "printenv ZETA_CONFIG");
    let told = launch.run().ok().json();
    assert_eq!(told, json!({ "directories": ["/srv/lib"] }));
}
