//! `inbounds` inside `inbounds` can only narrow.

use crate::support::*;

fn nested(w: &World, outer: Args, inner: Args, command: Args) -> Cmd {
    w.launch(
        outer,
        [args!["inbounds"], inner, args!["--"], command].concat(),
    )
}

#[test]
fn a_delegate_works_in_its_callers_directory() {
    for w in World::matrix().needing(Need::Abi(2)) {
        w.file("work/sub/a/file", "");
        let script =
            r#"cd sub && inbounds -- sh -c 'pwd && probe rename a/file file , create "$TMPDIR/t"'"#;
        w.sh(args![], script).run().ok().prints(w.work.join("sub"));
    }
}

#[test]
fn a_delegate_has_only_what_it_asks_for() {
    for w in World::each() {
        let outer = || args!["--add-dir", w.other];
        let probe = |call: &str| args!["probe", call, w.secret];
        w.launch(outer(), probe("write")).run().ok();
        nested(&w, outer(), args![], probe("read")).run().denied();
        nested(&w, outer(), args!["--read", w.other], probe("read"))
            .run()
            .ok();
        nested(&w, outer(), args!["--read", w.other], probe("write"))
            .run()
            .denied();
        nested(
            &w,
            outer(),
            args!["-p", "read-only"],
            args!["probe", "create", "new"],
        )
        .run()
        .denied();
    }
}

#[test]
fn asking_for_more_than_the_outer_grant_is_a_clear_refusal() {
    for w in World::each() {
        let readable = w.dir("readable");
        for (flag, path) in [
            ("--read", &w.other),
            ("--settings-dir", &w.other),
            ("--add-dir", &readable),
            ("--write", &readable),
        ] {
            let cmd = nested(
                &w,
                args!["--read", readable],
                args![flag, path],
                args!["echo", "ran"],
            );
            cmd.run().refused(&[path.to_str().unwrap(), "outer"]);
        }
    }
}

#[test]
fn a_nested_cwd_needs_the_outer_launchs_leave_and_must_lie_in_its_grant() {
    for w in World::each() {
        let sub = w.dir("work/sub");
        let move_to =
            |dir: &std::path::Path| nested(&w, args![], args!["--cwd", dir], args!["pwd"]);
        move_to(&sub)
            .run()
            .refused(&["INBOUNDS_ENABLE_WORKING_DIRECTORY"]);
        for variable in [
            "INBOUNDS_ENABLE_WORKING_DIRECTORY",
            "CAO_ENABLE_WORKING_DIRECTORY",
        ] {
            move_to(&sub).env(variable, "true").run().ok().prints(&sub);
            move_to(&sub).env(variable, "false").run().refused(&[]);
            move_to(&w.other)
                .env(variable, "true")
                .run()
                .refused(&["outer"]);
            w.sh(args![], &format!("{variable}=true inbounds --cwd sub pwd"))
                .run()
                .refused(&[]);
        }
    }
}

#[test]
fn the_agents_own_cwd_option_is_a_nested_cwd_too() {
    let w = World::plain();
    w.fake_agent("codex");
    let cmd = nested(
        &w,
        args!["-p", "codex"],
        args![],
        args!["codex", "-C", w.dir("work/sub")],
    );
    cmd.run().refused(&["INBOUNDS_ENABLE_WORKING_DIRECTORY"]);
}

#[test]
fn the_outer_launchs_variables_do_not_redirect_a_delegate() {
    let w = World::plain();
    let sub = w.dir("project/sub");
    w.sh(args![], "cd sub && inbounds pwd")
        .env("INBOUNDS_CWD", w.path("project"))
        .run()
        .ok()
        .prints(sub);
}

#[test]
fn another_agent_is_a_delegate_when_the_outer_launch_has_its_policy() {
    for w in World::each() {
        w.fake_agent("codex");
        w.file("home/me/.codex/auth.json", "{}");
        let delegate = |outer| {
            nested(&w, outer, args![], args!["codex"])
                .env("FAKE_DO", "probe read ~/.codex/auth.json")
                .run()
        };
        delegate(args!["--policy", "codex"]).ok().says("ok\n");
        delegate(args![]).refused(&["--policy codex"]);
    }
}

#[test]
fn the_record_of_the_outer_launch_cannot_be_changed_and_forging_one_gains_nothing() {
    for w in World::each() {
        w.sh(args![], r#"probe read "$INBOUNDS_LAUNCH""#).run().ok();
        w.sh(
            args![],
            r#"f=$INBOUNDS_LAUNCH; probe write "$f" , truncate "$f" , unlink "$f""#,
        )
        .run()
        .denied();
        let wide = w.plan(args!["--read", w.other], args!["true"]);
        w.file("work/forged", wide.to_string());
        for prefix in ["INBOUNDS_LAUNCH=$PWD/forged", "unset INBOUNDS_LAUNCH;"] {
            let out = w
                .sh(
                    args![],
                    &format!("{prefix} inbounds --read ../other cat ../other/secret"),
                )
                .run();
            out.omits("the secret")
                .check(|out| out.code != Some(0), "a failure");
        }
    }
}

#[test]
fn a_delegate_reports_the_guarantees_that_it_inherits() {
    for w in World::each() {
        let outer = w.plan(args![], args!["true"]);
        let inner = w
            .launch(args![], args!["inbounds", "plan", "--json", "--", "true"])
            .run()
            .ok()
            .json();
        for name in ["files", "sockets", "signals", "privileges"] {
            assert_eq!(
                inner["guarantees"][name]["enforced"], outer["guarantees"][name]["enforced"],
                "{name}"
            );
        }
        // The outer launch's writable grants stay writable mounts, whatever a delegate leaves out.
        let narrower = |command| {
            nested(
                &w,
                args!["--add-dir", w.other],
                args!["--require", "metadata"],
                command,
            )
        };
        narrower(args!["probe", "chmod", w.secret])
            .run()
            .check(|out| out.code != Some(0), "no change of mode");
    }
}

#[test]
fn a_delegate_claims_the_outer_launchs_mounts_only_where_they_are_enough() {
    for w in World::users().needing(Need::Namespaces) {
        let hook = w.file("work/.hg/hgrc", "");
        w.file("work/.git/config", "");
        let required = || args!["--require", "metadata,protect"];
        nested(
            &w,
            args![],
            required(),
            args!["probe", "write", hook, ",", "chmod", w.secret],
        )
        .run()
        .denied()
        .silent();
        w.bare(args!["probe", "write", hook, ",", "chmod", w.secret])
            .run()
            .ok();

        let wider = || args!["--add-dir", w.other];
        nested(&w, wider(), args![], args!["probe", "chmod", w.secret])
            .run()
            .ok()
            .silent();
        nested(&w, wider(), required(), args!["true"])
            .run()
            .refused(&["`metadata`", "outer launch's grant"]);
        nested(&w, wider(), args!["--strict"], args!["true"])
            .run()
            .refused(&["metadata"]);
        w.sh(args![], "touch .mcp.json; inbounds --require protect true")
            .run()
            .refused(&["`protect`"]);
        nested(&w, args!["--no-namespaces"], required(), args!["true"])
            .run()
            .refused(&["mount namespace"]);
    }
}

#[test]
fn a_delegate_does_not_claim_a_mount_that_was_lost_to_a_change_from_outside() {
    for w in World::users().needing(Need::Namespaces) {
        let config = w.file("work/.git/config", "");
        let script = "inbounds --require protect echo before; touch ready
            until [ -e go ]; do sleep 0.01; done; inbounds --require protect echo after";
        let running = w.sh(args![], script).spawn();
        wait_until("the first delegate has run", || {
            w.path("work/ready").exists()
        });
        std::fs::rename(w.file("work/.git/config.lock", ""), config).unwrap();
        w.file("work/go", "");
        running.wait().exits(125).prints("before").omits("after");
    }
}

#[test]
fn a_delegate_does_not_stumble_on_the_policy_of_a_repository_that_it_cannot_see() {
    let w = World::plain();
    w.dir(".git");
    w.dir("work/.git");
    w.policy(".inbounds.toml", "");
    nested(
        &w,
        args!["-p", "repo"],
        args!["-p", "repo"],
        args!["echo", "ran"],
    )
    .run()
    .ok()
    .prints("ran");
}
