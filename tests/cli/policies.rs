//! Policy files: their layers, their format, and `inbounds policy`.

use crate::support::*;

#[test]
fn the_user_policy_grants_everywhere_and_its_sections_only_in_their_workspace() {
    let w = World::plain();
    let always = w.file("always/file", "");
    let here = w.file("here/file", "");
    w.user_policy(
        "files.read = ['{root}/always']\n[workspace.'{root}/work']\nfiles.write = ['{root}/here']",
    );
    for cwd in ["work", "work/sub"] {
        w.allows(
            args!["-C", w.dir(cwd)],
            args!["read", always, ",", "write", here],
        );
    }
    w.allows(args!["-C", w.dir("workshop")], args!["read", always]);
    w.denies(
        args!["-C", w.dir("workshop")],
        args!["read", here, ",", "write", always],
    );
}

#[test]
fn the_user_policy_follows_xdg_config_home() {
    let w = World::plain();
    w.policy(
        "config/inbounds/policy.toml",
        "files.read = ['{root}/other']",
    );
    let read = || w.launch(args![], args!["probe", "read", w.secret]);
    read().run().denied();
    read().env("XDG_CONFIG_HOME", w.path("config")).run().ok();
}

#[test]
fn a_relative_xdg_directory_never_makes_a_workspace_file_the_user_policy() {
    let w = World::plain();
    for (value, planted) in [
        ("", "work/inbounds"),
        (".", "work/inbounds"),
        ("conf", "work/conf/inbounds"),
    ] {
        w.policy(
            format!("{planted}/policy.toml"),
            "files.read = ['{root}/other']",
        );
        w.launch(args![], args!["probe", "read", w.secret])
            .env("XDG_CONFIG_HOME", value)
            .run()
            .denied();
    }
}

#[test]
fn a_policy_is_named_by_file_by_name_or_in_the_environment() {
    let w = World::plain();
    let file = w.policy("mine/extra.toml", "files.read = ['../other']");
    w.policy(
        "home/me/.config/inbounds/policies/extra.toml",
        "files.read = ['{root}/other']",
    );
    w.policy(
        "home/me/.config/inbounds/policies/outer.toml",
        "include = ['extra']",
    );
    for name in args![file, "../mine/extra.toml", "extra", "outer"] {
        w.allows(args!["--policy", name], args!["read", w.secret]);
        w.launch(args![], args!["probe", "read", w.secret])
            .env("INBOUNDS_POLICY", name)
            .run()
            .ok();
    }
    w.denies(args![], args!["read", w.secret]);
    w.sh(args!["--policy", "strcit"], "echo ran")
        .run()
        .refused(&["strcit", "strict"]);
}

#[test]
fn policies_that_include_each_other_do_not_loop() {
    let w = World::plain();
    w.policy(
        "home/me/.config/inbounds/policies/a.toml",
        "include = ['b']",
    );
    w.policy(
        "home/me/.config/inbounds/policies/b.toml",
        "include = ['a']\nfiles.read = ['{root}/other']",
    );
    w.allows(args!["--policy", "a"], args!["read", w.secret]);
}

#[test]
fn later_layers_win() {
    let w = World::plain();
    w.user_policy("env.set = { A = 'user', B = 'user', C = 'user' }");
    let extra = w.policy("extra.toml", "env.set = { B = 'policy', C = 'policy' }");
    w.sh(args!["--env", "C=flag", "--policy", extra], "echo $A $B $C")
        .run()
        .ok()
        .prints("user policy flag");
}

#[test]
fn the_project_file_tightens() {
    let w = World::plain();
    w.policy(
        "work/.inbounds.toml",
        "files.read_only = true\nenv.drop = ['PLAIN']",
    );
    w.denies(args![], args!["create", "new"]);
    w.sh(args![], "echo \"[$PLAIN]\"")
        .env("PLAIN", "x")
        .run()
        .ok()
        .prints("[]");
    w.policy("work/.inbounds.toml", "guarantees.require = ['metadata']");
    w.sh(args!["--no-namespaces", "--no-broker"], "echo ran")
        .run()
        .refused(&["metadata"]);
}

#[test]
fn each_widening_key_in_the_project_file_is_refused_by_name() {
    let w = World::plain();
    let lists = [
        "read",
        "write",
        "create",
        "sockets",
        "devices",
        "unprotect",
        "except",
        "reown",
    ];
    let lists = lists.map(|key| (key, format!("files.{key} = ['{{root}}/other']")));
    let others = [
        ("repository", "files.repository = true"),
        ("include", "include = ['docker']"),
        (
            "copy",
            "[[copy]]\nfrom = '{root}/other/secret'\nto = '${cache}/x'",
        ),
        ("link", "[[link]]\nfrom = '{root}/other'\nto = '${cache}/x'"),
        ("pass", "env.pass = ['GH_TOKEN']"),
        ("scrub", "env.scrub = ['GH_TOKEN']"),
        ("set", "env.set.LD_PRELOAD = 'x'"),
        ("allow_hosts", "network.allow_hosts = ['a.test']"),
        ("allow_ports", "network.allow_ports = [1]"),
        ("private_hosts", "network.private_hosts = ['a.test']"),
        ("without", "guarantees.without = ['sockets']"),
        ("audit", "audit.log = '{root}/other/secret'"),
        ("agent", "[agent]\nhosts = ['a.test']"),
        ("ceiling", "[ceiling]\naudit_log = '{root}/other/secret'"),
        (
            "when",
            "[[when]]\nexists = '/usr'\nfiles.read = ['{root}/other']",
        ),
        (
            "workspace",
            "[workspace.'{root}/work']\nfiles.read = ['{root}/other']",
        ),
    ];
    for (key, body) in lists
        .into_iter()
        .chain(others.map(|(key, body)| (key, body.into())))
    {
        w.policy("work/.inbounds.toml", &body);
        w.sh(args![], "echo ran")
            .run()
            .refused(&[".inbounds.toml", key]);
    }
}

#[test]
fn the_project_file_neither_drives_the_terminal_nor_quotes_a_secret() {
    let w = World::plain();
    let file = w.policy("work/.inbounds.toml", r#"warning = "\u001b[2Jhello""#);
    w.sh(args![], "true").run().omits("\x1b");
    w.file(&file, "version = 1\n\"\\u001b[2J\" = 1\n");
    w.sh(args![], "true").run().refused(&[]).omits("\x1b");
    w.policy(&file, "files.block = ['${GH_TOKEN}']");
    w.sh(args![], "true")
        .env("GH_TOKEN", "hunter2")
        .run()
        .refused(&["variables"])
        .omits("hunter2");
    std::fs::remove_file(&file).unwrap();
    w.link(&file, w.file("other/token", "hunter2 = 'hunter2'\n"));
    w.sh(args![], "true")
        .run()
        .refused(&[".inbounds.toml"])
        .omits("hunter2");
}

#[test]
fn a_grant_from_a_policy_does_not_follow_a_link_that_the_command_could_plant() {
    for w in World::each() {
        w.dir("shared/docs");
        w.user_policy("files.write = ['{root}/shared']\nfiles.read = ['{root}/shared/docs']");
        w.sh(
            args![],
            "rmdir ../shared/docs && ln -s ../other ../shared/docs",
        )
        .run()
        .ok();
        w.denies(args![], args!["read", w.secret]);
    }
}

#[test]
fn a_policy_kept_in_the_workspace_cannot_be_widened_by_the_command() {
    let widen = r#"echo "files.read = ['$PWD/../other']" >> team.toml"#;
    for w in World::each() {
        w.policy("work/team.toml", "");
        let options = || args!["--policy", "team.toml"];
        let read = || w.launch(options(), args!["cat", w.secret]).run();
        w.sh(options(), widen).run();
        if w.has_mounts() {
            read().fails()
        } else {
            read().refused(&["team.toml", "review"])
        };
        w.policy("work/team.toml", "files.read = ['../other']");
        w.inbounds(args!["review", "--accept"]).run().ok();
        read().ok();
    }
}

#[test]
fn a_file_as_people_save_it_gives_the_same_plan_as_a_clean_one() {
    let w = World::plain();
    let docs = w.dir("home/me/döcs 文");
    let clean = format!("version = 1\n[files]\nread = [\"{}\"]\n", docs.display());
    let plan = |text: &str| w.plan(args!["-p", w.file("home/me/p.toml", text)], args!["true"]);
    let expected = plan(&clean);
    assert_eq!(access(&expected, &docs), ["read"]);
    let respelled = |path: &str| clean.replace(docs.to_str().unwrap(), path);
    for variant in [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.trim_end().to_owned(),
        clean.replace('\n', " \t# note\n"),
        respelled("~/döcs 文"),
        respelled("~/döcs 文//"),
        respelled("./döcs 文/"),
        respelled("${HOME}/döcs 文"),
        respelled("${UNSET:-~/döcs 文}"),
    ] {
        assert_eq!(plan(&variant), expected, "{variant:?}");
    }
}

#[test]
fn a_near_miss_gets_file_line_and_cause_and_nothing_is_created() {
    let w = World::plain();
    for (text, line, cause) in [
        ("version = 1\n[files]\nraed = []\n", 3, "read"),
        ("version = 1\n\n[file]\n", 3, "files"),
        ("version = 1\n[files]\nread-only = true\n", 3, "read_only"),
        ("version = 1\r\n[files]\r\nread = '/usr'\r\n", 3, "list"),
        ("version = 1\n[files]\nread = [“/usr”]\n", 3, "curly quotes"),
        ("version\u{a0}= 1\n", 1, "non-breaking"),
        ("```toml\nversion = 1\n```\n", 1, "Markdown"),
        ("version = '1'\n", 1, "number"),
        (
            "version = 1\n[files]\nread = []\nread = []\n",
            4,
            "duplicate",
        ),
        (
            "version = 1\n[files]\nread = [\n  '/usr',\n  '/no/such',\n]\n",
            5,
            "/no/such",
        ),
        ("version = 1\nfiles.read = ['']\n", 2, "blank"),
        ("version = 1\nfiles.read = ['${UNSET}/x']\n", 2, "UNSET"),
        ("version = 1\nfiles.write = ['/etc']\n", 2, "/etc"),
        (
            "version = 1\nguarantees.require = ['signal']\n",
            2,
            "signals",
        ),
        ("version = 1\nnetwork.mode = 'off'\n", 2, "none"),
        ("\nversion = 2\n", 2, "version"),
        ("[files]\nread = []\n", 1, "version = 1"),
    ] {
        let file = w.file("near.toml", text);
        let before = w.snapshot("");
        w.sh(args!["-p", file], "echo ran")
            .run()
            .refused(&[&format!("near.toml:{line}"), cause]);
        assert_eq!(w.snapshot(""), before);
    }
}

#[test]
fn a_file_in_another_encoding_is_refused_with_the_one_to_use() {
    let w = World::plain();
    let utf16: Vec<u8> = "\u{feff}version = 1\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in [&utf16[..], b"version = 1\n# caf\xe9\n"] {
        w.sh(args!["-p", w.file("p.toml", bytes)], "echo ran")
            .run()
            .refused(&["p.toml", "UTF-8"]);
    }
}

#[test]
fn a_huge_or_irregular_file_is_refused_at_once() {
    let w = World::plain();
    let large = w.policy("large.toml", &"# padding\n".repeat(110_000));
    let many = w.policy(
        "many.toml",
        &format!("files.read = [{}]", "'/usr',".repeat(10_001)),
    );
    let deep = w.policy(
        "deep.toml",
        &format!("files.read = {}", "[".repeat(100_000)),
    );
    w.bare(args!["probe", "mkfifo", "../fifo.toml"]).run().ok();
    for (file, cause) in [
        (large, "1 MiB"),
        (many, "10,000"),
        (deep, "deep.toml"),
        (w.path("fifo.toml"), "regular file"),
        (w.dir("dir.toml"), "regular file"),
        ("/dev/zero".into(), "regular file"),
    ] {
        let out = w
            .sh(args!["-p", file], "echo ran")
            .timeout(20)
            .run()
            .refused(&[cause]);
        assert!(out.stderr.len() < 1000);
    }
    w.bare(args!["probe", "mkfifo", ".inbounds.toml"])
        .run()
        .ok();
    w.sh(args![], "echo ran")
        .timeout(20)
        .run()
        .refused(&["regular file"]);
}

#[test]
fn a_user_policy_that_cannot_be_read_stops_the_launch() {
    let w = World::plain();
    w.chmod(w.user_policy("files.read_only = true"), 0);
    w.sh(args![], "echo ran").run().refused(&["policy.toml"]);
    // Without mounts, a command could do this to the user's directory.
    w.chmod("home/me/.config/inbounds/policy.toml", 0o644);
    w.chmod("home/me/.config", 0);
    w.sh(args![], "echo ran")
        .run()
        .refused(&["Permission denied"]);
}

#[test]
fn a_thousand_grants_work_with_few_descriptors() {
    for w in World::each().needing(Need::User(User::Plain)) {
        let dirs: Vec<_> = (0..1000).map(|i| w.dir(format!("many/{i}"))).collect();
        let policy = w.policy(
            "many.toml",
            &format!(
                "files.read = {:?}\nfiles.write = {:?}",
                &dirs[..500],
                &dirs[500..]
            ),
        );
        let probe = args![
            "probe",
            "list",
            dirs[0],
            ",",
            "create",
            dirs[999].join("new")
        ];
        w.launch(args!["-p", policy], probe)
            .with(args!["with-nofile", "256"])
            .run()
            .ok();
    }
}

#[test]
fn list_names_built_in_and_own_policies() {
    let w = World::plain();
    w.policy(
        "home/me/.config/inbounds/policies/mine.toml",
        "description = 'My own words'",
    );
    let out = w.inbounds(args!["policy", "list"]).run().ok();
    out.prints("base")
        .prints("claude")
        .prints("strict")
        .prints("mine");
}

#[test]
fn show_prints_a_policy_that_check_accepts() {
    let w = World::plain();
    let shown = w
        .inbounds(args!["policy", "show", "claude"])
        .run()
        .ok()
        .stdout;
    assert_eq!(shown, include_str!("../../policies/agents/claude.toml"));
    w.inbounds(args!["policy", "check", w.file("copy.toml", shown)])
        .run()
        .ok();
    w.inbounds(args!["policy", "show", "cluade"])
        .run()
        .refused(&["cluade", "claude"]);
}

#[test]
fn check_gives_the_error_that_a_launch_would() {
    let w = World::plain();
    let file = w.policy("bad.toml", "files.wirte = []");
    w.inbounds(args!["policy", "check", file])
        .run()
        .refused(&["bad.toml:2", "write"]);
    let project = w.policy("work/.inbounds.toml", "files.read = ['/usr']");
    w.inbounds(args!["policy", "check", project])
        .run()
        .refused(&[".inbounds.toml", "read"]);
}

#[test]
fn a_common_slip_is_answered_with_what_was_meant() {
    let w = World::plain();
    for (body, words) in [
        ("read = ['x']", "under [files]"),
        ("[files]\nallow_hosts = ['a.test']", "under [network]"),
        ("[files]\ninclude = ['npm']", "above the first [table]"),
        ("include = ['nmp']", "'nmp' (the nearest is `npm`)"),
        ("files.hide = ['$HOME/x']", "`${NAME}`"),
        (
            "[workspace.'{root}/*']\nfiles.read_only = true",
            "takes no pattern",
        ),
    ] {
        w.sh(args!["-p", w.policy("p.toml", body)], "echo ran")
            .run()
            .refused(&["p.toml:", words]);
    }
}

#[test]
fn check_covers_workspace_sections_named_policies_and_a_draft_of_the_ceiling() {
    let w = World::plain();
    let check = |words: Args| w.inbounds([args!["policy", "check"], words].concat()).run();
    w.user_policy("[workspace.'{root}/other']\nfiles.write = ['/etc']");
    check(args![]).refused(&["policy.toml:3", "blocked"]);
    w.user_policy("[workspace.'{root}/gone']\nfiles.write = ['/etc']");
    check(args![]).ok().prints("gone does not exist");
    w.policy(
        w.home.join(".config/inbounds/agents/mine.toml"),
        "agnet = {}",
    );
    check(args![]).refused(&["mine.toml:2"]);

    let draft = w.policy("draft.toml", "ceiling.block = ['/srv/x']");
    check(args![draft]).ok();
    w.sh(args!["-p", draft], "echo ran")
        .run()
        .refused(&["system policy"]);
    check(args![
        w.policy("draft.toml", "ceiling.allow_hosts = ['a b']")
    ])
    .refused(&["draft.toml:2"]);
}
