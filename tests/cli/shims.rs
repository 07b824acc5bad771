//! `inbounds shim`: entries that stand in for an agent.

use std::path::PathBuf;

use crate::support::*;

/// A fake `claude`, and the directory of its shim.
fn installed() -> (World, PathBuf) {
    let w = World::plain();
    w.fake_agent("claude");
    let dir = w.home.join(".local/share/inbounds/shims");
    w.inbounds(args!["shim", "install", "claude"])
        .run()
        .ok()
        .prints(&dir);
    (w, dir)
}

fn first_on_path(w: &World, dirs: &[&PathBuf], command: Args) -> Cmd {
    let dirs: Vec<_> = dirs.iter().map(|dir| dir.to_str().unwrap()).collect();
    let path = format!("PATH={}:{}:/usr/bin:/bin", dirs.join(":"), w.bin.display());
    w.bare([args!["env", path], command].concat())
        .env("FAKE_DO", format!("probe read {}", w.secret.display()))
}

#[test]
fn a_shim_on_path_or_named_in_full_runs_the_real_agent_confined() {
    let (w, dir) = installed();
    for name in args!["claude", dir.join("claude")] {
        let out = first_on_path(&w, &[&dir], args![name, "--help-me", "x", "-p", "plan"])
            .run()
            .ok()
            .says("EACCES");
        assert!(strings(&out.json()["argv"]).ends_with(&["--help-me", "x", "-p", "plan"]));
    }
    first_on_path(&w, &[&w.bin], args!["claude"])
        .run()
        .ok()
        .says("ok");
}

#[test]
fn a_shim_is_configured_by_the_environment() {
    let (w, dir) = installed();
    let project = w.dir("project");
    let cmd = first_on_path(&w, &[&dir], args!["claude"]).env("INBOUNDS_CWD", &project);
    let seen = cmd
        .env("INBOUNDS_SETTINGS_DIR", &w.other)
        .run()
        .ok()
        .says("ok")
        .json();
    assert_eq!(seen["cwd"], project.to_str().unwrap());
    assert!(strings(&seen["argv"]).contains(&&*format!("--add-dir={}", w.other.display())));
}

#[test]
fn shims_never_find_each_other() {
    let (w, dir) = installed();
    let second = w.path("second");
    w.inbounds(args!["shim", "install", "--dir", second, "claude"])
        .run()
        .ok();
    // Another copy of the launcher, as after an upgrade.
    let copy = w.dir("copy");
    w.bare(args!["cp", w.bin.join("inbounds"), copy]).run().ok();
    w.link("copy/claude", "inbounds");
    let dirs = [&dir, &second, &copy, &dir];
    for command in [args!["claude"], args!["inbounds", "claude"]] {
        let argv = &first_on_path(&w, &dirs, command)
            .run()
            .ok()
            .says("EACCES")
            .json()["argv"];
        assert_eq!(
            strings(argv)
                .iter()
                .filter(|word| word.starts_with("--settings"))
                .count(),
            1
        );
    }
    std::fs::remove_file(w.bin.join("claude")).unwrap();
    first_on_path(&w, &dirs, args!["claude"])
        .run()
        .exits(127)
        .says("claude");
}

#[test]
fn a_shim_answers_a_version_probe_from_the_root_directory() {
    let (w, dir) = installed();
    first_on_path(&w, &[&dir], args!["claude", "-v"])
        .cwd("/")
        .run()
        .ok()
        .says("EACCES");
}

#[test]
fn shims_are_listed_reinstalled_and_removed() {
    let (w, dir) = installed();
    w.inbounds(args!["shim", "install", "claude", "codex"])
        .run()
        .ok();
    w.inbounds(args!["shim", "list"])
        .run()
        .ok()
        .prints("claude")
        .prints("codex");
    w.inbounds(args!["shim", "remove", "codex"]).run().ok();
    w.inbounds(args!["shim", "list"])
        .run()
        .ok()
        .prints("claude")
        .omits("codex");
    w.inbounds(args!["shim", "remove"]).run().ok();
    assert!(!dir.join("claude").is_symlink());
}

#[test]
fn a_file_that_is_not_a_shim_is_never_overwritten_or_removed() {
    let w = World::plain();
    let file = w.file("mine/claude", "mine");
    let link = w.link("mine/codex", "nowhere");
    for agent in ["claude", "codex"] {
        w.inbounds(args!["shim", "install", "--dir", "../mine", agent])
            .run()
            .refused(&[agent]);
        w.inbounds(args!["shim", "remove", "--dir", "../mine", agent])
            .run();
    }
    w.inbounds(args!["shim", "remove", "--dir", "../mine"])
        .run();
    assert_eq!(w.read(file), "mine");
    assert_eq!(link.read_link().unwrap().to_str(), Some("nowhere"));
}

#[test]
fn a_name_that_is_no_command_gets_no_shim() {
    let w = World::plain();
    let before = w.snapshot("");
    for name in ["cluade", "../claude", "", "inbounds"] {
        w.inbounds(args!["shim", "install", "codex", name])
            .run()
            .refused(&[name]);
    }
    assert_eq!(w.snapshot(""), before);
}

#[test]
fn a_shim_whose_launcher_has_moved_is_listed_as_broken_until_it_is_installed_again() {
    let (w, dir) = installed();
    w.link(dir.join("codex"), w.path("gone/inbounds"));
    w.inbounds(args!["shim", "list"])
        .run()
        .ok()
        .prints("codex is broken")
        .prints("claude starts");
    w.inbounds(args!["shim", "install", "codex"]).run().ok();
    w.inbounds(args!["shim", "list"]).run().ok().omits("broken");
}

#[test]
fn a_probe_ignores_the_settings_directory_that_is_meant_for_real_runs() {
    let (w, dir) = installed();
    let shim = |word| {
        w.bare(args![dir.join("claude"), word])
            .env("INBOUNDS_SETTINGS_DIR", "missing")
    };
    shim("--version")
        .env("INBOUNDS_SETTINGS_LOAD", "all")
        .cwd("/")
        .run()
        .ok()
        .silent();
    shim("prompt").run().refused(&["does not exist"]);
    w.launch(args!["-s", "/etc"], args!["claude", "--version"])
        .run()
        .refused(&["blocked"]);
}

#[test]
fn any_command_can_have_a_shim_and_an_alias_of_the_launcher_stays_one() {
    let (w, dir) = installed();
    w.inbounds(args!["shim", "install", "probe"]).run().ok();
    let read = || args!["probe", "read", w.secret];
    first_on_path(&w, &[&dir], read()).run().denied();
    first_on_path(&w, &[&w.bin], read()).run().ok();

    w.link(dir.join("ib"), w.bin.join("inbounds"));
    first_on_path(&w, &[&dir], args!["ib", "--version"])
        .run()
        .ok()
        .prints("inbounds ");

    w.inbounds(args!["shim", "remove"]).run().ok();
    assert_eq!(dir.read_dir().unwrap().count(), 0);
}

#[test]
fn installing_again_repairs_the_shim_of_any_command() {
    let (w, dir) = installed();
    w.inbounds(args!["shim", "install", "cat"]).run().ok();
    std::fs::remove_file(dir.join(".inbounds-shim")).unwrap();
    w.link(dir.join(".inbounds-shim"), w.path("gone/inbounds"));
    w.inbounds(args!["shim", "list"])
        .run()
        .ok()
        .prints("cat is broken");
    w.inbounds(args!["shim", "install"]).run().ok();
    w.inbounds(args!["shim", "list"]).run().ok().omits("broken");
}

#[test]
fn a_shim_is_shadowed_if_path_or_a_login_shells_path_finds_the_real_agent_first() {
    let (w, dir) = installed();
    let real = w.bin.join("claude");
    let profile = |dirs: [&PathBuf; 2]| {
        let [first, second] = dirs.map(|dir| dir.display());
        let text = format!("printf welcome\nexport PATH={first}:{second}:/usr/bin:/bin\n");
        w.file(w.home.join(".profile"), text);
    };
    for shell in ["/bin/sh", "/bin/bash"] {
        for words in [
            args!["inbounds", "shim", "list"],
            args!["inbounds", "doctor"],
        ] {
            let ask = |first| {
                first_on_path(&w, &[first], words.clone())
                    .env("SHELL", shell)
                    .run()
                    .ok()
            };
            profile([&dir, &w.bin]);
            ask(&dir)
                .prints("claude starts")
                .omits("shadowed")
                .omits("could not");
            ask(&w.bin).prints(format!("shadowed: PATH finds {} first", real.display()));
            profile([&w.bin, &dir]);
            ask(&dir).prints(format!(
                "shadowed: a login shell's PATH finds {}",
                real.display()
            ));
        }
    }
}

#[test]
fn a_login_shell_that_gives_no_answer_is_pointed_out() {
    let (w, dir) = installed();
    w.file(w.home.join(".profile"), "exit");
    first_on_path(&w, &[&dir], args!["inbounds", "shim", "list"])
        .env("SHELL", "/bin/sh")
        .run()
        .ok()
        .prints("a login shell's PATH could not be checked");
}
