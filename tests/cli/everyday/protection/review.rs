use std::time::Duration;

use nix::sys::signal::Signal;

use super::*;

fn review(w: &World) -> Out {
    w.inbounds(args!["review"]).run()
}

fn accept(w: &World) {
    w.inbounds(args!["review", "--accept"]).run().ok();
}

fn reminded(out: &Out) -> bool {
    one_line(out, &["inbounds review"])
}

#[test]
fn a_planted_file_is_shown_and_mentioned_until_it_is_accepted() {
    for w in worlds() {
        w.inside("echo ordinary >notes").run().ok();
        review(&w).ok().omits("notes");
        w.inside("echo planted >.mcp.json").run().ok();
        for _ in 0..2 {
            w.inside("true").run().ok().check(reminded, "one reminder");
            review(&w).exits(1).prints(".mcp.json").prints("+planted");
        }
        let elsewhere = w.inbounds(args!["review", "-C", w.work]).cwd(&w.other);
        elsewhere.run().exits(1);
        accept(&w);
        review(&w).ok();
        w.inside("true").run().ok().omits("inbounds review");
    }
}

#[test]
fn without_namespaces_each_kind_of_change_is_noticed() {
    let changes = [
        ("sed -i s/one/two/ .envrc", "-one\n+two"),
        (
            "touch -r .envrc t; echo six >.envrc; touch -r t .envrc",
            "+six",
        ),
        ("rm .envrc", ".envrc"),
        ("ln -s notes .envrc", "notes"),
        ("echo behind-the-link >notes", "+behind-the-link"),
        ("echo hook >.git/hooks/pre-push", "+hook"),
        ("chmod +x .git/hooks/pre-push", "pre-push"),
        ("git config core.fsmonitor ./run", "fsmonitor"),
        ("mkfifo .mcp.json", ".mcp.json"),
        ("truncate -s 20G opencode.json", "opencode.json"),
        (
            "mv .git old; cp -a old .git; echo 'pager=new' >>.git/config",
            "+pager=new",
        ),
    ];
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.repository("work");
    w.file("work/.envrc", "one\n");
    for (change, shown) in changes {
        w.inside(change).run().ok().omits("inbounds review");
        w.inside("true").run().ok().check(reminded, change);
        review(&w).exits(1).prints(shown);
        accept(&w);
    }
}

#[test]
fn ordinary_git_work_and_rewriting_the_same_content_are_no_change() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.file("work/.envrc", "one\n");
    w.repository("work");
    let script = "git checkout -qb topic; git commit -q --allow-empty -m next; git gc -q
        rm .envrc; git checkout -q .envrc";
    w.inside(script).run().ok();
    w.inside("true").run().ok().omits("inbounds review");
    review(&w).ok();
}

#[test]
fn a_new_commondir_and_a_nested_repository_are_found() {
    for w in worlds() {
        w.repository("work");
        let script = "git init -q deep/er/repo; git -C deep/er/repo config core.fsmonitor ./run
            echo ../deep/er/repo/.git >.git/commondir";
        w.inside(script).run().ok();
        review(&w)
            .exits(1)
            .prints(".git/commondir")
            .prints("deep/er/repo/.git/config")
            .prints("fsmonitor");
        w.outside("rm .git/commondir").run().ok();
        accept(&w);
        review(&w).ok();
        let hook = "echo hook >deep/er/repo/.git/hooks/pre-commit";
        w.inside(hook).run().ok();
        review(&w).exits(1).prints("+hook").omits("fsmonitor");
    }
}

#[test]
fn added_directories_and_the_agents_state_are_watched_too() {
    for w in worlds() {
        // With a login in it, the directory must be writable.
        w.file(w.in_home(".claude/.credentials.json"), "{}");
        w.fake_agent("claude");
        let script = "echo added >../other/.envrc; echo state >~/.claude/settings.json";
        w.launch(args!["--add-dir", w.other], args!["claude"])
            .env("FAKE_DO", script)
            .run()
            .ok();
        w.inside("true").run().ok().check(reminded, "one reminder");
        review(&w).exits(1).prints("+added").prints("+state");
        w.launch(args![], args!["claude"])
            .run()
            .ok()
            .check(reminded, "one reminder");
        review(&w).exits(1).prints("+state");
        accept(&w);
        w.launch(args![], args!["claude"])
            .env("FAKE_DO", "echo script >~/.claude/new.sh")
            .run()
            .ok();
        review(&w).exits(1).prints("+script").omits("+state");
    }
}

#[test]
fn a_diff_cannot_drive_the_terminal() {
    let w = World::plain();
    let script = r#"printf 'run\033[2K\rharmless\n' >.envrc; git init -q "$(printf 'a\033[1m')""#;
    w.inside(script).run().ok();
    let out = review(&w).exits(1).prints("run");
    out.omits("\x1b").omits("\r");
}

#[test]
fn the_command_can_neither_accept_nor_erase_the_record() {
    for w in worlds() {
        let script = "echo planted >.envrc; inbounds review --accept; inbounds state clear --all
            inbounds true; rm -rf ~/.local/state/inbounds; true";
        w.sh(args![], script).run().ok();
        review(&w).exits(1).prints("+planted");
        w.inbounds(args!["state", "clear", "--all"]).run();
        review(&w).exits(1).prints("+planted");
    }
}

#[test]
fn concurrent_first_launches_keep_the_record_from_before_any_of_them() {
    for w in worlds() {
        let plant = |n| {
            let added = w.dir(format!("added{n}"));
            let script = format!("echo line{n} >>.envrc; echo own{n} >{added:?}/.envrc");
            w.sh(args!["--add-dir", added], &script).spawn()
        };
        // A later launch would find .envrc there, and mount it read-only.
        for running in (0..8).map(plant).collect::<Vec<_>>() {
            running.wait().ok();
        }
        let mut out = review(&w).exits(1);
        let planted = w.read("work/.envrc");
        assert!(!planted.is_empty());
        for line in planted.lines() {
            out = out.prints(format!("+{line}"));
        }
        for n in 0..8 {
            out = out.prints(format!("+own{n}"));
        }
    }
}

#[test]
fn a_kill_at_any_moment_neither_loses_nor_corrupts_the_record() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    w.repository("work");
    w.inside("echo planted >.envrc").run().ok();
    let mut random = fastrand::Rng::with_seed(4);
    let mut kill_soon = |cmd: Cmd| {
        let running = cmd.spawn();
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        running.signal(Signal::SIGKILL);
        running.wait();
    };
    for round in 0..20 {
        // A directory that is new to the record makes the launch rewrite it.
        let added = w.file(format!("added{round}/.envrc"), "old\n");
        kill_soon(w.sh(args!["--add-dir", added.parent().unwrap()], "true"));
        review(&w).exits(1).prints("+planted").omits("+old");
    }
    for round in 0..10 {
        w.file("work/.envrc", round.to_string());
        kill_soon(w.inbounds(args!["review", "--accept"]));
        let whole = |out: &Out| matches!(out.code, Some(0 | 1));
        review(&w).check(whole, "a whole record").omits("+old");
    }
}

#[test]
fn a_launch_does_not_walk_the_workspace() {
    let w = World::plain();
    if !w.meets(Need::Program("strace")) {
        return;
    }
    w.file("work/src/needle/file", "");
    w.repository("work");
    let trace = |words| w.bare([args!["strace", "-y", "inbounds"], words].concat());
    for _ in 0..2 {
        trace(args!["true"]).run().ok().omits("needle");
    }
    trace(args!["review"]).run().says("needle");
}
