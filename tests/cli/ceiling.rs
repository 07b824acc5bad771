//! The system policy, in a private mount namespace with an /etc of its own.

use crate::audit::records;
use crate::support::*;

/// A system policy must be root's, so an ordinary user tests only as root.
fn users() -> Worlds {
    if is_real_root() {
        World::users()
    } else {
        World::users().needing(Need::User(User::Root))
    }
}

fn with_system_policy(w: World, body: &str) -> World {
    w.etc_file("inbounds/policy.toml", &format!("version = 1\n{body}\n"));
    w
}

/// Worlds with this system policy.
fn worlds(body: &str) -> impl Iterator<Item = World> {
    users().map(move |w| with_system_policy(w, body))
}

/// Those of `worlds` in which the launcher can make namespaces.
fn worlds_with_namespaces(body: &str) -> impl Iterator<Item = World> {
    let users = users().needing(Need::Namespaces);
    users.map(move |w| with_system_policy(w, body))
}

#[test]
fn the_system_policy_grants_and_the_user_policy_comes_after_it() {
    for w in worlds("files.read = ['{root}/other']\nenv.set = { A = 'system', B = 'system' }") {
        w.user_policy("env.set.B = 'user'");
        w.sh(args![], "echo $A $B; cat ../other/secret")
            .run()
            .ok()
            .prints("system user\nthe secret");
    }
}

#[test]
fn workspaces_and_writable_grants_must_lie_under_the_allowed_roots() {
    for w in worlds("ceiling.workspace_roots = ['{root}/work']") {
        w.fake_agent("codex");
        w.allows(args!["--cwd", w.dir("work/sub")], args!["create", "new"]);
        // An agent's state is exempt only in the home that the user database names.
        w.launch(args![], args!["codex"])
            .run()
            .refused(&["workspace roots"]);
        w.etc_file(
            "passwd",
            &format!("me:x:{0}:{0}::{{root}}/home/me:/bin/sh\n", w.user.uid()),
        );
        w.launch(args![], args!["codex"]).run().ok();
        w.link("work/out", &w.other);
        for dir in [w.dir("workshop"), w.work.join("out")] {
            for flag in ["--cwd", "--add-dir", "--write"] {
                w.sh(args![flag, dir], "echo ran")
                    .run()
                    .refused(&["workspace roots"]);
            }
            w.sh(args![], "echo ran")
                .env("INBOUNDS_CWD", &dir)
                .run()
                .refused(&[]);
            w.launch(args![], args!["codex", "-C", dir])
                .run()
                .refused(&[]);
        }
        w.user_policy("files.write = ['{root}/other']");
        w.sh(args![], "echo ran")
            .run()
            .refused(&["workspace roots"]);
    }
}

#[test]
fn no_flag_or_user_file_opens_a_path_that_the_ceiling_blocks() {
    for w in worlds("ceiling.block = ['{root}/data/vault']") {
        let key = w.file("data/vault/key", "vault words");
        for path in [&key, &w.path("data/vault"), &w.path("data")] {
            for flag in ["--read", "--write"] {
                w.sh(args![flag, path], "echo ran")
                    .run()
                    .refused(&["vault"]);
            }
        }
        for body in [
            "files.except = ['{root}/data/vault']\nfiles.write = ['{root}/data/vault']",
            "files.read = ['{root}/data']",
            "files.read = ['/']",
            "[[copy]]\nfrom = '{root}/data/vault/key'\nto = '${cache}/key'\n\
             [env.set]\nCOPY = '${cache}/key'",
        ] {
            w.user_policy(body);
            w.sh(args![], "cat ../data/vault/key $COPY")
                .run()
                .omits("vault words");
        }
        w.user_policy("");
        w.bare(args!["cat", key]).run().ok().prints("vault words");
        w.allows(
            args!["--read", w.dir("data/open")],
            args!["list", "../data/open"],
        );
    }
}

#[test]
fn a_guarantee_that_the_ceiling_requires_cannot_be_given_up() {
    for w in worlds("ceiling.require = ['metadata', 'ipc']") {
        w.sh(args![], "true").run().ok();
        w.sh(args!["--without", "ipc"], "echo ran")
            .run()
            .refused(&["ipc"]);
        w.denies(args!["--no-namespaces"], args!["utimes", w.secret]);
        w.sh(args!["--no-namespaces", "--no-broker"], "echo ran")
            .run()
            .refused(&["metadata"]);
        w.user_policy("guarantees.without = ['metadata']");
        w.sh(args!["--no-namespaces"], "echo ran")
            .run()
            .refused(&["metadata"]);
    }
}

#[test]
fn hosts_stay_within_the_ceiling_and_the_network_is_never_open() {
    for w in worlds("ceiling.allow_hosts = ['*.corp.test']") {
        w.fake_agent("claude");
        let plan = |options| {
            w.subcommand(args!["plan", "--json"], options, args!["claude"])
                .run()
        };
        for options in [args![], args!["--allow-host", "git.corp.test"]] {
            let network = &plan(options).ok().json()["network"];
            assert_eq!(network["mode"], "allowlist");
            let hosts = strings(&network["hosts"]);
            assert!(!hosts.is_empty(), "{network}");
            for host in hosts {
                assert!(host.contains(".corp.test"), "{network}");
            }
        }
        for host in [
            "elsewhere.test",
            "*.test",
            "notcorp.test",
            "git.corp.test:22",
        ] {
            plan(args!["--allow-host", host]).refused(&[host]);
        }
        plan(args!["--allow-port", "8080"]).refused(&["8080"]);
        plan(args!["--without", "network"]).refused(&["network"]);
        plan(args!["--no-namespaces", "--no-broker"]).refused(&[]);
        let open = plan(args!["--net", "open"]);
        assert!(open.code == Some(125) || open.json()["network"]["mode"] == "allowlist");
        assert_eq!(
            plan(args!["--net", "none"]).ok().json()["network"]["mode"],
            "none"
        );
    }
}

#[test]
fn the_required_log_is_written_whatever_other_log_is_named() {
    for w in worlds("ceiling.audit_log = '{root}/logs/required'") {
        w.dir("logs");
        w.user_policy("audit.log = '{root}/logs/users'");
        w.sh(args!["--audit-log", w.path("logs/mine")], "true")
            .run()
            .ok();
        w.sh(args!["--write", w.path("logs")], "echo ran")
            .run()
            .refused(&["audit"]);
        w.user_policy("not toml");
        w.sh(args![], "echo ran").run().refused(&[]);
        let events: Vec<_> = records(&w, "logs/required")
            .iter()
            .map(|record| record["event"].clone())
            .collect();
        assert_eq!(events, ["launch", "refusal", "refusal"]);
        w.user_policy("");
        std::fs::remove_file(w.path("logs/required")).unwrap();
        w.dir("logs/required");
        w.sh(args![], "echo ran").run().refused(&["required"]);
    }
}

#[test]
fn claiming_to_be_a_delegate_does_not_lift_the_ceiling() {
    for w in worlds("[ceiling]\nworkspace_roots = ['{root}/work']\naudit_log = '{root}/log'") {
        let mut plan = w.plan(args![], args!["true"]);
        plan["grants"]
            .as_array_mut()
            .unwrap()
            .push(serde_json::json!({"path": "/", "access": "write", "source": "x"}));
        let forged = w.file("forged", plan.to_string());
        w.sh(args!["--write", w.other], "echo ran")
            .env("INBOUNDS_LAUNCH", &forged)
            .run()
            .refused(&[]);
        let ran = w
            .sh(args![], "true")
            .env("INBOUNDS_LAUNCH", &forged)
            .run()
            .code
            == Some(0);
        assert_eq!(
            records(&w, "log")
                .iter()
                .any(|record| record["event"] == "launch"),
            ran
        );
    }
}

#[test]
fn a_real_delegate_runs_under_a_ceiling() {
    for w in worlds("[ceiling]\nworkspace_roots = ['{root}/work']\naudit_log = '{root}/log'") {
        w.sh(args![], "inbounds echo ran").run().ok().prints("ran");
    }
}

#[test]
fn only_the_system_policy_sets_a_ceiling() {
    let w = World::plain();
    w.user_policy("ceiling.workspace_roots = ['/']");
    w.sh(args![], "echo ran")
        .run()
        .refused(&["ceiling", "system policy"]);
}

#[test]
fn a_system_policy_that_others_can_write_or_replace_is_refused() {
    for w in worlds("") {
        let refused = || {
            w.sh(args![], "echo ran")
                .run()
                .refused(&["/etc/inbounds", "root"])
        };
        for (path, loose, tight) in [
            ("etc/inbounds/policy.toml", 0o646, 0o644),
            ("etc/inbounds/policy.toml", 0o664, 0o644),
            ("etc/inbounds", 0o777, 0o755),
        ] {
            w.chmod(path, loose);
            refused();
            w.chmod(path, tight);
            w.sh(args![], "true").run().ok();
        }
        if w.meets(Need::RealRoot) {
            std::os::unix::fs::chown(
                w.path("etc/inbounds/policy.toml"),
                Some(User::Plain.owner()),
                None,
            )
            .unwrap();
            refused();
        }
    }
}

#[test]
fn a_broken_system_policy_stops_every_launch() {
    for w in worlds("ceiling.blok = []") {
        w.sh(args![], "echo ran")
            .run()
            .refused(&["/etc/inbounds/policy.toml:2", "block"]);
    }
}

#[test]
fn no_user_file_or_flag_stands_in_for_what_the_system_policy_includes() {
    for w in worlds("include = ['strict', 'corp']") {
        w.etc_file(
            "inbounds/policies/corp.toml",
            "version = 1\nfiles.block = ['{root}/other']\n",
        );
        for name in ["strict", "corp"] {
            w.policy(
                w.home
                    .join(format!(".config/inbounds/policies/{name}.toml")),
                "",
            );
        }
        w.sh(args!["--read", w.other], "true")
            .run()
            .refused(&["blocked"]);
        w.sh(args!["--without", "protect"], "true")
            .run()
            .refused(&["requires `protect`"]);
    }
}

#[test]
fn moving_home_does_not_open_the_real_one() {
    for w in worlds("") {
        w.etc_file(
            "passwd",
            &format!("me:x:{0}:{0}::{{root}}/home/me:/bin/sh\n", w.user.uid()),
        );
        let key = w.file(w.home.join(".ssh/key"), "key");
        let elsewhere = w.dir("elsewhere");
        w.bare(args!["cat", key]).run().ok();
        w.launch(args!["-C", w.home], args!["cat", key])
            .env("HOME", &elsewhere)
            .run()
            .exits(1);
        w.sh(args!["-C", w.home.join(".ssh")], "true")
            .env("HOME", &elsewhere)
            .run()
            .refused(&["credential"]);
    }
}

#[test]
fn what_the_outer_launch_did_for_the_ceiling_counts_for_a_delegate() {
    let demands = [
        "ceiling.require = ['metadata', 'protect']",
        "guarantees = { strict = true, without = ['signals'] }",
    ];
    for w in demands.into_iter().flat_map(worlds_with_namespaces) {
        w.sh(args!["--add-dir", w.other], "inbounds echo ran")
            .run()
            .ok()
            .prints("ran");
        w.sh(args![], "inbounds --without protect echo ran")
            .run()
            .refused(&["waives"]);
    }
}

#[test]
fn why_suggests_nothing_that_the_ceiling_would_refuse() {
    let ceiling = "ceiling = { allow_hosts = ['a.test', 'b.test'], block = ['{root}/other'] }";
    for w in worlds_with_namespaces(ceiling) {
        let inside = |target| {
            w.launch(
                args!["--allow-host", "a.test"],
                args!["inbounds", "why", target],
            )
            .run()
            .exits(1)
        };
        inside("b.test").prints("launch with: --allow-host b.test");
        inside("c.test")
            .prints("administrator")
            .omits("--allow-host");
        inside(w.secret.to_str().unwrap())
            .prints("blocked by")
            .omits("--read");
        w.inbounds(args!["why", "c.test"])
            .run()
            .exits(1)
            .prints("administrator");
    }
}

#[test]
fn an_empty_list_of_roots_allows_no_workspace() {
    for w in worlds("ceiling.workspace_roots = []") {
        w.sh(args![], "echo ran").run().refused(&["lists none"]);
    }
}
