//! The command's own copies of git's configuration and hooks.

use super::*;

#[test]
fn tracking_and_new_remotes_work_inside_and_reach_the_real_file() {
    for w in hosts() {
        w.clone_with_origin();
        let script = "git switch -qc f; git push -qu origin f; git push -q; git pull -q
            git remote add fork https://example.invalid/fork.git
            git remote add backup git@example.invalid:me/backup.git";
        w.inside(script).run().ok().omits("config");
        w.inside("git pull -q").run().ok().omits("inbounds review");
        assert_eq!(w.real_setting("branch.f.remote"), "origin");
        assert_eq!(w.real_setting("branch.f.merge"), "refs/heads/f");
        assert_eq!(
            w.real_setting("remote.backup.url"),
            "git@example.invalid:me/backup.git"
        );

        w.inside("git branch -m f g").run().ok();
        w.run_review(args![]).ok();
        assert_eq!(w.real_setting("branch.g.remote"), "origin");
        assert!(!w.read("work/.git/config").contains("\"f\""));
    }
}

#[test]
fn submodules_and_sparse_checkouts_work_inside() {
    for w in hosts() {
        w.repository("library");
        w.repository("work");
        let script = "mkdir a b; touch a/x b/x; git add .; git commit -qm dirs
            git sparse-checkout set a; test ! -e b/x";
        w.inside(script).run().ok();
        w.run_review(args![]).ok();
        w.outside("git sparse-checkout add b; test -e b/x")
            .run()
            .ok();
        w.inside("git sparse-checkout disable").run().ok();

        let options = args!["--read", w.path("library")];
        let git = "git -c protocol.file.allow=always";
        let add = format!("{git} submodule -q add ../library lib && git commit -qm lib");
        w.sh(options.clone(), &add).run().ok();
        let again = format!("git submodule -q deinit lib && {git} submodule -q update --init");
        w.sh(options, &again).run().ok();
        assert_eq!(w.read("work/lib/file"), "one\n");

        w.run_review(args!["--accept"]).ok();
        w.inside("git mv lib moved").run().ok();
        w.run_review(args![]).ok();
        w.outside("git status --short; git -C moved status")
            .run()
            .ok();
    }
}

#[test]
fn what_is_not_inert_works_inside_and_stays_there() {
    let settings = [
        ("core.fsmonitor", "./run"),
        ("core.hooksPath", ".husky/_"),
        ("branch.main.remote", "../elsewhere"),
        ("branch.main.pushRemote", "origin"),
        ("remote.local.url", "/srv/local.git"),
        ("remote.origin.pushurl", "https://example.invalid/a"),
        ("remote.origin.url", "https://example.invalid/b"),
    ];
    for w in hosts_with_mounts() {
        w.clone_with_origin();
        let real = w.read("work/.git/config");
        let set = settings.map(|(key, value)| format!("git config {key} {value}"));
        w.inside(&set.join("\n")).run().ok();
        let mut listed = w.inside("git config --list").run().ok().says("only inside");
        let mut review = w.run_review(args![]).exits(1);
        for (key, value) in settings {
            listed = listed.prints(format!("{}={value}", key.to_lowercase()));
            review = review.prints(format!("+{key} = {value}"));
        }
        w.run_review(args!["--accept"]).ok();
        w.run_review(args![]).ok().prints("core.fsmonitor");
        w.inside("git config core.fsmonitor").run().ok().silent();
        assert_eq!(w.read("work/.git/config"), real);
    }
}

#[test]
fn a_remote_that_a_command_added_is_not_the_users_own_in_a_later_launch() {
    for w in hosts() {
        w.repository("work");
        w.inside("git remote add new https://example.invalid/a")
            .run()
            .ok();
        w.inside("git config branch.main.remote new")
            .run()
            .ok()
            .omits(ALARM);
        w.run_review(args![]).exits(1).prints("branch.main.remote");
        assert_eq!(
            w.real_setting("branch.main.remote").is_empty(),
            w.has_mounts()
        );
    }
}

#[test]
fn an_edit_made_outside_is_kept_and_wins() {
    for w in hosts_with_mounts() {
        w.clone_with_origin();
        let script = "git config user.name Inside; git config pull.rebase true
            git config alias.in status; echo inside >.git/hooks/both";
        w.inside(script).run().ok();
        let script = "git config user.name Outside; echo '# mine' >>.git/config
            git remote add mine ../origin.git; echo outside >.git/hooks/both";
        w.outside(script).run().ok();

        let script = "git config user.name; git in -s; cat .git/hooks/both; git push -qu mine main";
        w.inside(script).run().ok().prints("Outside\noutside\n");
        w.run_review(args![]);
        assert_eq!(w.real_setting("user.name"), "Outside");
        assert_eq!(w.real_setting("pull.rebase"), "true");
        assert_eq!(w.real_setting("branch.main.remote"), "mine");
        assert!(w.read("work/.git/config").contains("# mine"));
    }
}

#[test]
fn carrying_a_setting_out_leaves_a_running_command_confined() {
    for w in hosts_with_mounts() {
        w.repository("work");
        let script = "git config pull.rebase true; probe stay alive; git config core.pager planted";
        let running = w.inside(script).spawn();
        wait_until("the command runs", || w.path("work/alive").exists());
        w.inside("true").run().ok();
        assert_eq!(w.real_setting("pull.rebase"), "true");
        w.run_review(args!["--apply"])
            .exits(1)
            .prints("still running");
        std::fs::remove_file(w.path("work/alive")).unwrap();
        running.wait().ok();
        assert_eq!(w.real_setting("core.pager"), "");
    }
}

#[test]
fn a_launch_in_any_worktree_carries_out_what_another_has_left() {
    for w in hosts_with_mounts() {
        w.repository("work");
        w.outside("git worktree add -q ../second").run().ok();
        let script = "git config pull.rebase true; git config core.pager planted";
        w.inside(script).cwd(w.path("second")).run().ok();
        w.outside("git worktree remove ../second").run().ok();
        w.inside("git config pull.rebase; ! git config core.pager")
            .run()
            .ok();
        assert_eq!(w.real_setting("pull.rebase"), "true");
    }
}

#[test]
fn nothing_that_a_command_leaves_in_its_view_stops_or_misleads_a_later_launch() {
    let spoil = [
        "echo '[broken' >config",
        "rm config; mkfifo config",
        "rm config; mkdir -p config/deep",
        "rm config; ln -s \"$OTHER\" config",
        "truncate -s 10G config",
        "touch -d yesterday config.lock",
        "chmod 0 config hooks .",
        "mkfifo hooks/pipe",
        "mv hooks old; ln -s \"${OTHER%/*}\" hooks",
    ];
    for w in hosts_with_mounts().take(1) {
        w.repository("work");
        w.script("work/.git/hooks/pre-commit", "#!/bin/sh\necho hooked\n");
        let real = w.snapshot("other");
        for step in spoil {
            let script = format!("cd \"$(dirname \"$(readlink .git/config)\")\"; {step}");
            w.inside(&script).env("OTHER", &w.secret).run().ok();
            let script = "git config pull.ff only; git commit -q --allow-empty -m next";
            w.inside(script).run().ok().says("hooked");
            w.run_review(args![]).ok();
        }
        assert_eq!(w.snapshot("other"), real);
    }
}

#[test]
fn a_delegate_may_do_with_the_view_only_what_it_may_do_with_the_repository() {
    for w in hosts_with_mounts() {
        w.repository("work");
        w.dir("work/part");
        let script = r#"view=$(readlink .git/config)
            inbounds git config pull.rebase true
            inbounds -p read-only git config pull.rebase
            inbounds -p read-only probe write "$view" && exit 1
            cd part; inbounds probe read "$view" && exit 1
            probe read "$view" , write "$view""#;
        let outer = w
            .inside(script)
            .env("INBOUNDS_ENABLE_WORKING_DIRECTORY", "1");
        outer.run().ok().prints("true");
    }
}

#[test]
fn what_the_user_protects_or_hides_gets_no_view() {
    for w in hosts_with_mounts() {
        w.repository("work");
        w.inside("git config pull.rebase true").run().ok();
        let view = w.inside("readlink .git/config").run().ok().stdout;
        let protect = args!["--protect", ".git/config"];
        w.denies(
            protect,
            args!["write", ".git/config", ",", "write", view.trim()],
        );
        let hide = args!["--hide", ".git/config"];
        w.denies(hide, args!["read", ".git/config", ",", "read", view.trim()]);
    }
}

#[test]
fn clearing_the_state_drops_what_is_held_and_nothing_inert() {
    for w in hosts_with_mounts().take(1) {
        w.repository("work");
        w.inside("git config pull.ff only; git config core.pager a")
            .run()
            .ok();
        w.inbounds(args!["state", "clear"]).run().ok();
        assert_eq!(w.real_setting("pull.ff"), "only");
        w.inside("! git config core.pager").run().ok().silent();
    }
}
