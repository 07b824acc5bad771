//! Drafts, old plans and the caches of deleted workspaces go, and what is still of use stays.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const STATE: &str = "home/me/.local/state/inbounds";

/// Gives everything in the state directory a time this many days ago.
fn let_days_pass(w: &World, days: u32) {
    let time = format!("{days} days ago");
    let touch = args!["-exec", "touch", "-h", "-d", time, "{}", "+"];
    let find = [args!["find", w.path(STATE)], touch].concat();
    w.bare(find).run().ok();
}

/// Launches in another workspace until the sweep is finished, and returns how often.
fn sweep(w: &World) -> usize {
    for launches in 1..100 {
        w.sh(args![], "true").cwd(w.dir("sweeper")).run().ok();
        if w.read(w.path(STATE).join("swept")).is_empty() {
            return launches;
        }
    }
    panic!("the sweep does not end");
}

/// Puts a file in the cache and in the stand-in home of `workspace`, and returns its own directory
/// in the state directory.
fn use_workspace(w: &World, workspace: &Path) -> PathBuf {
    let fill = r#": >"$XDG_CACHE_HOME/file"; : >"$CLAUDE_CONFIG_DIR/file"; echo {} >.mcp.json
        : >"$CLAUDE_SECURESTORAGE_CONFIG_DIR/login"; printf %s "${XDG_CACHE_HOME%/*}""#;
    let launch = w.sh(args!["-p", "claude"], fill).cwd(workspace);
    launch.run().ok().stdout.into()
}

#[test]
fn abandoned_drafts_are_removed_and_one_that_is_being_written_is_not() {
    for w in World::three_hosts() {
        let own = use_workspace(&w, &w.work);
        let mut drafts = Vec::new();
        for name in [
            "draft.new-1-2",
            "review.new",
            "recent.new",
            "given/launches/a.json.new-1-2",
            "state/claude/settings.json.new-1-2",
            "../../logins/claude/a.new-1-2",
            "../../writable/0/0.new-1-2",
        ] {
            let path = own.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            drafts.push(w.file(path, "half"));
        }
        w.own(STATE);
        let agents_own = w.file(own.join("cache/review.new"), "");
        let_days_pass(&w, 2);
        let recent = w.file(own.join("draft.new-3-4"), "half");

        sweep(&w);
        drafts.retain(|draft| draft.exists());
        assert_eq!(drafts, Vec::<PathBuf>::new());
        assert!(recent.exists() && agents_own.exists());
    }
}

#[test]
fn a_write_that_fails_leaves_no_draft() {
    for w in World::three_hosts() {
        w.file(w.home.join(".claude/settings.json"), " ".repeat(1 << 20));
        let launch = [
            args!["inbounds"],
            w.host.flags(),
            args!["-p", "claude", "true"],
        ]
        .concat();
        let limit = r#"trap '' XFSZ; ulimit -f 200; exec "$@""#;
        let limited = [args!["sh", "-c", limit, "sh"], launch.clone()].concat();
        w.bare(limited).run().refused(&["settings.json"]);
        for path in w.snapshot(STATE).keys() {
            assert!(!path.to_string_lossy().contains(".new-"), "{path:?}");
        }
        w.bare(launch).run().ok();
    }
}

#[test]
fn an_old_plan_is_removed_only_once_no_command_has_it() {
    for w in World::three_hosts() {
        let script = r#"printf %s "$INBOUNDS_LAUNCH" >draft; mv draft plan
            until [ -e go ]; do sleep 0.05; done; inbounds -- echo nested"#;
        let running = w.sh(args![], script).spawn();
        wait_until("the command starts", || w.work.join("plan").exists());
        let plan = PathBuf::from(w.read("work/plan"));

        let_days_pass(&w, 40);
        w.sh(args!["--read", w.other], "true").run().ok();
        w.file("work/go", "");
        running.wait().ok().prints("nested");

        let_days_pass(&w, 40);
        sweep(&w);
        assert!(!plan.exists() || is_up_for_weeks());
    }
}

#[test]
fn the_socket_of_a_recorder_is_removed_as_a_plan_is() {
    let w = World::plain();
    let sockets = || {
        let paths = w.snapshot(STATE).into_keys();
        paths
            .filter(|path| path.extension() == Some("socket".as_ref()))
            .count()
    };
    w.sh(args!["--audit-log", w.path("log")], "true").run().ok();
    assert_eq!(sockets(), 1);
    let_days_pass(&w, 40);
    sweep(&w);
    assert!(sockets() == 0 || is_up_for_weeks());
}

/// On such a machine, any process with a closed environment keeps all plans.
fn is_up_for_weeks() -> bool {
    nix::sys::sysinfo::sysinfo().unwrap().uptime().as_secs() > 28 * 24 * 60 * 60
}

#[test]
fn a_deleted_workspace_loses_its_caches_and_keeps_its_record_and_logins() {
    for w in World::three_hosts() {
        let deleted = w.dir("deleted");
        let own = use_workspace(&w, &deleted);
        let of_present = use_workspace(&w, &w.work);
        fs::remove_dir_all(&deleted).unwrap();
        let notes = w.snapshot(w.path(STATE).join("writable"));

        let_days_pass(&w, 20);
        sweep(&w);
        assert!(own.join("cache/file").exists());

        let_days_pass(&w, 40);
        sweep(&w);
        for name in ["cache", "given", "trash"] {
            assert!(!own.join(name).exists(), "{name}");
        }
        for name in [
            "review.json",
            "state/claude/file",
            "../../logins/claude/claude/login",
        ] {
            assert!(own.join(name).exists(), "{name}");
        }
        assert!(notes.keys().all(|note| note.exists()));
        assert!(of_present.join("cache/file").exists());
        use_workspace(&w, &w.dir("deleted"));
    }
}

#[test]
fn a_workspace_that_is_closed_or_may_be_unmounted_is_not_taken_for_deleted() {
    for w in World::three_hosts().needing(Need::User(User::Plain)) {
        let of_closed = use_workspace(&w, &w.dir("closed/project"));
        let of_unmounted = use_workspace(&w, &w.dir("disk/project"));
        w.chmod("closed", 0);
        fs::remove_dir_all(w.path("disk/project")).unwrap();

        let_days_pass(&w, 100);
        sweep(&w);
        assert!(of_unmounted.join("cache/file").exists());
        let_days_pass(&w, 200);
        sweep(&w);
        assert!(!of_unmounted.join("cache").exists());
        assert!(of_closed.join("cache/file").exists());
    }
}

#[test]
fn a_large_cache_is_removed_over_several_launches_and_never_found_half_gone() {
    let w = World::plain();
    let deleted = w.dir("deleted");
    let own = use_workspace(&w, &deleted);
    let fill = r#"cd "$XDG_CACHE_HOME"; seq 3500 | xargs touch; chmod 500 ."#;
    w.sh(args![], fill).cwd(&deleted).run().ok();
    fs::remove_dir_all(&deleted).unwrap();

    let_days_pass(&w, 40);
    w.sh(args![], "true").run().ok();
    assert!(!own.join("cache").exists() && own.join("trash").exists());
    assert!(sweep(&w) > 1);
    assert!(!own.join("trash").exists());
}

#[test]
fn a_sweep_runs_once_a_day_and_a_time_in_the_future_does_not_put_it_off() {
    let w = World::plain();
    let draft = w.file(use_workspace(&w, &w.work).join("draft.new-1-2"), "");
    let touch = |time, path| w.bare(args!["touch", "-d", time, path]).run().ok();
    touch("2001-01-01", draft.clone());
    sweep(&w);
    assert!(draft.exists());
    touch("2099-01-01", w.path(STATE).join("swept"));
    sweep(&w);
    assert!(!draft.exists());
}

#[test]
fn a_deleted_workspace_loses_its_copies_of_the_users_settings() {
    for w in World::three_hosts() {
        w.file(w.home.join(".claude/settings.json"), "{}");
        let workspace = w.dir("deleted");
        let home = use_workspace(&w, &workspace).join("state/claude");
        assert!(home.join("settings.json").exists());
        fs::remove_dir_all(workspace).unwrap();
        let_days_pass(&w, 40);
        sweep(&w);
        assert!(!home.join("settings.json").exists() && home.join("file").exists());
    }
}
