//! Which directories may be granted, and how their names are resolved.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::support::*;

const DIRECTORY_FLAGS: [&str; 4] = ["--cwd", "--settings-dir", "--add-dir", "--write"];

#[track_caller]
fn blocked(w: &World, dir: impl AsRef<Path>) {
    let dir = dir.as_ref();
    for flag in DIRECTORY_FLAGS {
        w.sh(args![flag, dir], "echo ran")
            .run()
            .refused(&[dir.to_str().unwrap()]);
    }
}

#[test]
fn system_directories_are_blocked_in_every_role() {
    let listed = "/ /bin /sbin /usr/bin /usr/sbin /etc /var /tmp /dev /proc /sys \
        /root /boot /lib /lib64 /usr /run";
    let beneath = "/etc/ssl /proc/sys /sys/kernel /dev/pts /dev/shm /usr/lib /usr/lib/systemd";
    let w = World::plain();
    for dir in listed.split(' ').chain(beneath.split(' ')) {
        blocked(&w, dir);
    }
}

#[test]
fn root_is_blocked_from_the_same_directories_even_its_own_home() {
    for w in World::users().needing(Need::User(User::Root)) {
        for dir in ["/", "/etc", "/usr/bin", "/root"] {
            blocked(&w, dir);
        }
        w.sh(args!["--cwd", "/root"], "echo ran")
            .bind(&w.home, "/root")
            .env("HOME", "/root")
            .run()
            .refused(&["/root"]);
    }
}

#[test]
fn the_callers_own_directory_is_checked_too() {
    World::plain()
        .sh(args![], "echo ran")
        .cwd("/")
        .run()
        .refused(&["--cwd"]);
}

#[test]
fn ancestors_of_home_credentials_and_the_launchers_own_directories_are_blocked() {
    let w = World::plain();
    let in_home = [
        ".ssh",
        ".ssh/sub",
        ".aws",
        ".gnupg",
        ".config/inbounds",
        ".config/inbounds/agents",
        ".config",
        ".local/state/inbounds",
        ".local/state/inbounds/x",
        ".local",
    ];
    for dir in in_home.map(|name| w.dir(w.home.join(name))) {
        blocked(&w, dir);
    }
    blocked(&w, w.path("home"));
    blocked(&w, &w.root);
}

#[test]
fn the_runtime_directory_and_relocated_launcher_directories_are_blocked() {
    let w = World::plain();
    for variable in ["XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"] {
        let dir = w.dir(variable);
        w.sh(args!["--cwd", dir], "true").run().ok();
        w.sh(args!["--cwd", dir], "echo ran")
            .env(variable, &dir)
            .run()
            .refused(&[variable]);
    }
}

#[test]
fn both_sides_are_resolved_before_they_are_compared() {
    let w = World::plain();
    w.link("work/innocent", "/etc");
    w.sh(args!["--cwd", "innocent"], "echo ran")
        .run()
        .refused(&["innocent", "/etc"]);
    for spelling in [
        "/etc/",
        "//etc",
        "/etc/.",
        "/usr/../etc",
        "innocent/..",
        "innocent/ssl",
    ] {
        w.sh(args!["--add-dir", spelling], "echo ran")
            .run()
            .refused(&[spelling]);
    }
    let real = w.dir("vault/ssh");
    w.link("home/me/.ssh", &real);
    blocked(&w, real);
    blocked(&w, w.path("vault"));
}

#[test]
fn any_other_real_directory_is_allowed() {
    for w in World::each() {
        let shared = ["/tmp", "/dev/shm"].map(|dir| tempfile::tempdir_in(dir).unwrap());
        let own = [
            "etcetera",
            "srv/etc",
            "home/me/code",
            "home/me/.sshd",
            "home/someone",
        ]
        .map(|name| w.dir(name));
        for dir in shared
            .iter()
            .map(|dir| dir.path())
            .chain(own.iter().map(|dir| &**dir))
        {
            w.own(dir);
            w.allows(args!["--cwd", dir], args!["create", "made"]);
            assert!(dir.join("made").exists());
        }
    }
}

#[test]
fn directories_beneath_usr_and_var_are_allowed() {
    if !mounts_work(User::Plain) {
        return cannot_run("needs mount namespaces");
    }
    let w = World::plain();
    w.dir("covering/app");
    for parent in ["/usr/src", "/var/local", "/opt"] {
        let out = w
            .sh(args!["--cwd", format!("{parent}/app")], "pwd; : > made")
            .bind(w.path("covering"), parent)
            .run();
        out.ok().prints(format!("{parent}/app"));
    }
}

#[test]
fn bad_directories_are_refused_and_nothing_is_created() {
    for w in World::users() {
        w.link("work/loop", "loop");
        w.link("work/dangling", "nowhere");
        w.file("work/file", "");
        let before = w.snapshot("");
        for flag in DIRECTORY_FLAGS.into_iter().chain(["--read"]) {
            for blank in ["", "  "] {
                w.sh(args![flag, blank], "echo ran").run().refused(&[flag]);
            }
            for name in [
                "missing",
                "missing/..",
                "loop",
                "dangling",
                "file/sub",
                "~/missing",
            ] {
                w.sh(args![flag, name], "echo ran")
                    .run()
                    .refused(&[flag, name]);
            }
        }
        for flag in &DIRECTORY_FLAGS[..3] {
            w.sh(args![flag, "file"], "echo ran")
                .run()
                .refused(&["file", "directory"]);
        }
        w.sh(args!["--cwd", "/etc"], "echo ran").run().refused(&[]);
        assert_eq!(w.snapshot(""), before);
    }
}

#[test]
fn names_are_resolved_against_the_callers_directory_not_the_workspace() {
    let w = World::plain();
    let project = w.dir("work/project");
    let settings = w.dir("settings");
    let docs = w.dir("home/me/docs");
    w.link("work/deep", w.dir("settings/sub"));
    let plan = w.plan(
        args!["-C", "project/", "-s", "deep/..", "-r", "~/docs"],
        args!["true"],
    );
    assert_eq!(
        [&plan["cwd"], &plan["settings_dir"]],
        [project.to_str().unwrap(), settings.to_str().unwrap()]
    );
    assert_eq!(access(&plan, docs), ["read"]);
}

#[test]
fn variables_name_the_directories_and_flags_win_over_them() {
    let w = World::plain();
    let a = w.dir("a");
    let b = w.dir("b");
    let settings = w.dir("settings");
    let run = |options| {
        w.sh(options, "pwd; ls ../settings")
            .env("INBOUNDS_CWD", &a)
            .env("INBOUNDS_SETTINGS_DIR", &settings)
            .run()
    };
    run(args![]).ok().prints(&a);
    run(args!["--cwd", b]).ok().prints(&b);
    w.sh(args![], "echo ran")
        .env("INBOUNDS_CWD", "/etc")
        .run()
        .refused(&["/etc"]);
}

#[test]
fn the_settings_directory_never_becomes_the_working_directory() {
    for w in World::each() {
        let seen = w
            .launch(args!["-s", w.dir("settings")], args!["probe", "dump"])
            .run()
            .ok()
            .json();
        assert_eq!(seen["cwd"], w.work.to_str().unwrap());
    }
}

#[test]
fn pwd_follows_the_workspace() {
    let w = World::plain();
    let project = w.dir("project");
    let seen = w
        .launch(args!["-C", project], args!["probe", "dump"])
        .env("PWD", &w.work)
        .run()
        .ok()
        .json();
    assert_eq!(seen["env"]["PWD"], project.to_str().unwrap());
}

#[test]
fn a_settings_directory_inside_the_workspace_is_writable_unless_protected() {
    let w = World::plain();
    w.file("work/repo/file", "");
    w.allows(args!["-s", "repo"], args!["write", "repo/file"]);
    w.subcommand(args!["plan"], args!["-s", "repo"], args!["true"])
        .run()
        .ok()
        .prints("writable");
    if !w.meets(Need::Namespaces) {
        return;
    }
    w.denies(
        args!["-s", "repo", "--protect", "repo"],
        args!["write", "repo/file"],
    );
}

#[test]
fn home_is_a_workspace_without_its_dotfiles() {
    for w in World::each() {
        for name in ["code/file", "notes", ".bashrc", ".netrc", ".ssh/key"] {
            w.file(w.home.join(name), "");
        }
        w.link("home/me/keys", ".ssh");
        w.link("home/me/elsewhere", &w.other);
        let run = |calls: Args| {
            w.launch(args![], [args!["probe"], calls].concat())
                .cwd(&w.home)
                .run()
        };
        run(args![
            "list", ".", ",", "write", "notes", ",", "create", "code/new"
        ])
        .ok()
        .says("top-level");
        let closed = args![
            "read",
            ".netrc",
            ",",
            "write",
            ".bashrc",
            ",",
            "read",
            ".ssh/key",
            ",",
            "read",
            "keys/key",
            ",",
            "read",
            "elsewhere/secret",
            ",",
            "create",
            ".profile",
            ",",
            "mkdir",
            "new",
            ",",
            "rename",
            ".ssh",
            "code/ssh",
        ];
        run(closed.clone()).denied();
        w.bare([args!["probe"], closed].concat())
            .cwd(&w.home)
            .run()
            .ok();
    }
}

#[test]
fn home_in_any_other_role_keeps_its_dotfiles_closed_too() {
    let w = World::plain();
    let key = w.file("home/me/.ssh/key", "");
    let notes = w.file("home/me/notes", "");
    for flag in &DIRECTORY_FLAGS[1..] {
        w.allows(args![flag, "~"], args!["read", notes]);
        w.denies(args![flag, "~"], args!["read", key]);
    }
}

#[test]
fn an_entry_of_home_that_holds_credentials_is_left_out_of_it() {
    let w = World::plain();
    let key = w.file("home/me/dotfiles/ssh/key", "");
    w.link("home/me/.ssh", "dotfiles/ssh");
    w.denies(args!["--cwd", "~"], args!["read", key]);
}

#[test]
fn read_takes_system_paths_and_parts_of_credential_directories_but_not_the_whole() {
    let w = World::plain();
    let [config, prompt, key] = [
        ".aws/config",
        ".aws/orchestrator/tmp/prompt",
        ".aws/credentials",
    ]
    .map(|name| w.file(w.home.join(name), ""));
    let options = args![
        "--read",
        "/var/lib",
        "--read",
        config,
        "--read",
        "~/.aws/orchestrator/tmp"
    ];
    w.allows(
        options.clone(),
        args!["list", "/var/lib", ",", "read", config, ",", "read", prompt],
    );
    w.denies(options, args!["read", key]);
    for whole in ["~/.aws", "~", "/", "../home"] {
        w.sh(args!["--read", whole], "echo ran")
            .run()
            .refused(&[whole, "credential"]);
    }
    w.user_policy("files.read = ['~/.aws']");
    w.allows(args![], args!["read", key]);
}

#[test]
fn only_a_policy_excepts_a_blocked_subtree_or_grants_a_device() {
    if !mounts_work(User::Plain) {
        return cannot_run("needs mount namespaces");
    }
    let w = World::plain();
    w.etc_file("nginx/site", "");
    w.etc_file("cron.d/job", "");
    w.own("etc/nginx");
    w.sh(args!["--cwd", "/etc/nginx"], "echo ran")
        .run()
        .refused(&["/etc/nginx"]);
    w.sh(args!["--write", "/dev/full"], "echo ran")
        .run()
        .refused(&["/dev/full"]);
    w.user_policy("files.except = ['/etc/nginx']\nfiles.devices = ['/dev/full']");
    w.allows(
        args!["--cwd", "/etc/nginx"],
        args!["write", "site", ",", "write", "/dev/full"],
    );
    blocked(&w, "/etc/cron.d");
    blocked(&w, "/etc");
}

#[test]
fn awkward_names_are_granted_exactly_and_escaped_in_messages() {
    for w in World::each() {
        for name in [
            &b"a b, 'c' \"d\""[..],
            b"-dash",
            b"new\nline",
            b"not-utf8-\xff",
            b"${HOME}*",
        ] {
            let dir = w.dir(w.work.join(OsStr::from_bytes(name)));
            let flag = [b"--cwd=", name].concat();
            w.allows(args![OsStr::from_bytes(&flag)], args!["create", "made"]);
            assert!(dir.join("made").exists());
            w.plan(args!["--cwd", dir], args!["true"]);
        }
        w.sh(args!["--cwd", "gone\n\x1b[2Jforged"], "echo ran")
            .run()
            .refused(&["forged"])
            .omits("\x1b")
            .omits("gone\n");
    }
}
