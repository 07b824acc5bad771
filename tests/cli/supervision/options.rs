//! Asking for supervision, and what that takes.

use serde_json::{Value, json};

use super::*;

#[test]
fn a_duration_that_is_unclear_is_refused_and_nothing_runs() {
    let w = World::plain();
    for (text, why) in [
        ("90", "a number with a unit"),
        ("soon", "a number with a unit"),
        ("", "a number with a unit"),
        ("-5s", "a number with a unit"),
        ("30M", "months"),
        ("0s", "between"),
        ("400d", "between"),
    ] {
        let option = format!("--timeout={text}");
        w.sh(args![option], ": >ran").run().refused(&[why]);
        let policy = w.policy("p.toml", &format!("run.timeout = '{text}'"));
        w.sh(args!["-p", policy], ": >ran")
            .run()
            .refused(&["p.toml:2", why]);
    }
    assert!(!w.path("work/ran").exists());
}

#[test]
fn the_shortest_timeout_holds_and_the_plan_shows_it() {
    let w = World::plain();
    let of = |options| w.plan(options, args!["true"])["supervision"].clone();
    assert_eq!(of(args![]), Value::Null);
    assert_eq!(of(args!["--supervise"]), json!({"timeout_ms": null}));
    w.user_policy("run.timeout = '30m'");
    assert_eq!(of(args!["--timeout", "90s"])["timeout_ms"], 90_000);
    assert_eq!(of(args!["--timeout", "2h"])["timeout_ms"], 1_800_000);
}

#[test]
fn it_requires_signals() {
    for w in World::on([Host::RESTRICTED]) {
        let holds = |options| w.plan(options, args!["true"])["guarantees"]["signals"].clone();
        assert_eq!(holds(args![])["enforced"], false);
        for option in ["--supervise", "--timeout=1m"] {
            assert_eq!(holds(args![option])["enforced"], true);
            for obstacle in ["--no-broker", "--without=signals"] {
                let out = w.sh(args![option, obstacle], ": >ran").run();
                out.refused(&["requires `signals`"]);
            }
        }
        assert!(!w.path("work/ran").exists());
    }
}

#[test]
fn a_ceiling_gives_every_launch_a_timeout_and_a_checkpoint() {
    for w in World::three_hosts().needing(Need::RealRoot) {
        let ceiling = "version = 1\n[ceiling]\ntimeout = '10m'\ncheckpoint = true\n";
        w.etc_file("inbounds/policy.toml", ceiling);
        let plan = w.plan(args!["--timeout", "1h"], args!["true"]);
        assert_eq!(plan["supervision"]["timeout_ms"], 600_000);

        // A nested launch is within the outer launch's supervision and checkpoint.
        let out = w.sh(args![], "inbounds touch made").run().ok();
        assert_eq!(out.stderr.matches("the command exited").count(), 1, "{out}");
        w.inbounds(args!["review", "--undo"]).run().ok();
        assert!(!w.path("work/made").exists());

        let out = w.sh(args!["--without", "signals"], "true").run();
        out.refused(&["/etc/inbounds/policy.toml requires `signals`"]);
        let out = w.sh(args!["--checkpoint-skip", "*"], "true").run();
        out.refused(&["the system policy requires a checkpoint"]);
        let hiding = args!["--without", "protect", "--hide", w.dir("work/src")];
        w.sh(hiding, "true")
            .run()
            .refused(&["would be writable and not saved"]);
        w.user_policy("checkpoint.rebuildable = ['src']");
        let out = w.sh(args![], "true").run();
        out.refused(&["the system policy requires a checkpoint"]);
    }
}

#[test]
fn a_ceiling_can_require_supervision_alone() {
    for w in World::users().needing(Need::RealRoot) {
        let ceiling = "version = 1\nceiling.supervise = true\n";
        w.etc_file("inbounds/policy.toml", ceiling);
        w.user_policy("run.supervise = false");
        w.sh(args![], "true").run().ok().says("the command exited");
    }
}

#[test]
fn a_projects_policy_cannot_cut_a_later_launch_short_or_narrow_its_checkpoint() {
    for key in ["run.timeout = '1ms'", "checkpoint.skip = ['*']"] {
        let w = World::plain();
        w.policy("work/.inbounds.toml", key);
        w.sh(args![], "true").run().refused(&[".inbounds.toml:2"]);
    }
}
