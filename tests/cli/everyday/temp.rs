//! Temporary files, renames and litter.

use nix::sys::signal::Signal;

use super::*;

const USE_TEMP: &str = r#"d=$(mktemp -d); echo kept >"$d/a"; mv "$d/a" a; cat a; rm -r a "$d"
    bash -c 'cat <<<here'"#;

/// Without TMPDIR, a launch has a directory in the real /var/tmp.
fn clear_default_temp_dir(w: &World) {
    let clear = w.inbounds(args!["state", "clear", "--all"]);
    clear.env_remove("TMPDIR").run().ok();
}

#[test]
fn the_launchers_temporary_directory_is_out_of_reach_of_a_shared_tmp() {
    for w in World::on([Host::RESTRICTED]) {
        let launch = w.inside(r#"printf %s "$TMPDIR""#);
        for launch in [
            launch.clone().env_remove("TMPDIR"),
            launch.env("TMPDIR", "/tmp"),
        ] {
            let out = launch.run().ok();
            out.check(|out| out.stdout.starts_with("/var/tmp/"), "/var/tmp");
        }
        clear_default_temp_dir(&w);
    }
}

#[test]
fn temporary_files_work_whatever_tmpdir_is_and_other_programs_stay_closed() {
    for w in worlds().needing(Need::OwnMounts) {
        let tmp = w.own_tmp();
        w.file(tmp.join("theirs"), "dummy");
        let custom = w.file("custom/theirs", "dummy");
        let script = format!("{USE_TEMP}; ! cat /tmp/theirs && ! cat {custom:?}");
        let launch = w.inside(&script).bind(&tmp, "/tmp");
        for launch in [
            launch.clone().env_remove("TMPDIR"),
            launch.clone().env("TMPDIR", ""),
            launch.clone().env("TMPDIR", w.path("custom")),
            launch.clone().env("TMPDIR", w.path("missing")),
        ] {
            launch.run().ok().prints("kept\nhere\n");
        }
        assert!(!w.path("missing").exists());
        clear_default_temp_dir(&w);
        let control = w.bare(args!["cat", "/tmp/theirs", custom]);
        control.bind(&tmp, "/tmp").run().ok();
    }
}

#[test]
fn grants_under_tmp_are_the_real_directories() {
    for w in worlds().needing(Need::OwnMounts) {
        let tmp = w.own_tmp();
        w.dir(tmp.join("a/project"));
        w.file(tmp.join("a/theirs"), "dummy");
        w.file(tmp.join("docs/page"), "page\n");
        w.file(tmp.join("prompt"), "prompt\n");
        let script = format!(
            "set -e; {USE_TEMP}; cat /tmp/docs/page /tmp/prompt >/tmp/a/project/made
            ! cat /tmp/a/theirs && ! touch /tmp/docs/new"
        );
        let options = args![
            "-C",
            "/tmp/a/project",
            "-r",
            "/tmp/docs",
            "-r",
            "/tmp/prompt"
        ];
        let launch = w.sh(options, &script).env_remove("TMPDIR");
        launch.bind(&tmp, "/tmp").run().ok();
        clear_default_temp_dir(&w);
        assert_eq!(w.read(tmp.join("a/project/made")), "page\nprompt\n");
    }
}

#[test]
fn renames_and_links_cross_directories_from_abi_2_also_when_nested() {
    let calls = args![
        "probe", "rename", "a/file", "b/file", ",", "link", "b/file", "a/file", ",", "unlink",
        "b/file"
    ];
    for w in World::on([Host::NEWEST, Host::old(2), Host::RESTRICTED]) {
        w.file("work/a/file", "");
        w.dir("work/b");
        w.launch(args![], calls.clone()).run().ok();
        let nested = [args!["inbounds"], w.host.flags(), calls.clone()].concat();
        w.launch(args![], nested).run().ok();
    }
}

#[test]
fn a_run_leaves_nothing_in_the_workspace_or_the_settings_directory_even_when_killed() {
    for w in worlds() {
        w.repository("work");
        w.file("work/.vscode/extensions.json", "{}");
        w.file("settings/.claude/skills/one/SKILL.md", "");
        w.fake_agent("claude");
        let started = w.dir("signals").join("started");
        let snapshot = || (w.snapshot("work"), w.snapshot("settings"));
        let before = snapshot();
        let options = args!["-s", w.path("settings"), "-w", w.path("signals")];
        let claude = w.launch(options, args!["claude"]);
        claude.clone().run().ok();
        let wait = format!(": >{started:?}; exec sleep 60");
        let running = claude.env("FAKE_DO", wait).spawn();
        wait_until("the agent starts", || started.exists());
        assert_eq!(snapshot(), before);
        running.signal(Signal::SIGKILL);
        assert_eq!(running.wait().signal, Some(libc::SIGKILL));
        assert_eq!(snapshot(), before);
    }
}

#[test]
fn tmux_is_sent_to_the_private_directory_unless_it_may_reach_the_users_own_server() {
    for w in World::on([Host::RESTRICTED]) {
        let script = r#"[ "$TMUX_TMPDIR" = "$TMPDIR" ]"#;
        w.sh(args![], script).run().ok();
        w.sh(args!["--without", "sockets"], script).run().exits(1);
        w.sh(args![], script)
            .env("TMUX_TMPDIR", "/x")
            .run()
            .exits(1);
    }
}
