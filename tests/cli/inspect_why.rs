//! `inbounds why`.

use std::os::unix::net::UnixListener;

use crate::support::*;

fn why(w: &World, words: Args) -> Out {
    w.inbounds([args!["why"], w.host.flags(), words].concat())
        .run()
}

/// The flag that an answer suggests, for paths that need no quoting.
fn suggested(out: &Out) -> Args {
    let flag = out
        .stdout
        .lines()
        .find_map(|line| line.split_once("launch with: "));
    flag.unwrap_or_else(|| panic!("no flag in {out:?}"))
        .1
        .split(' ')
        .map(Into::into)
        .collect()
}

#[test]
fn its_answer_is_the_kernels_both_outside_and_inside() {
    for w in World::each() {
        let shared = w.file("shared/file", "");
        w.file("work/.inbounds.toml", "version = 1\n");
        w.link("work/link", &w.secret);
        let options = args!["--read", w.path("shared")];
        for path in [
            w.file("work/file", ""),
            shared,
            w.secret.clone(),
            "link".into(),
            ".inbounds.toml".into(),
        ] {
            // The probe's write would spoil the project file.
            for (op, call) in [("read", "cat \"$0\""), ("write", "true >> \"$0\"")] {
                let real = w
                    .launch(options.clone(), args!["sh", "-c", call, path])
                    .run()
                    .code
                    == Some(0);
                let question = args!["--op", op, path];
                why(&w, [options.clone(), question.clone()].concat()).exits((!real).into());
                w.launch(
                    options.clone(),
                    [args!["inbounds", "why"], question].concat(),
                )
                .run()
                .exits((!real).into());
            }
        }
    }
}

#[test]
fn an_allowed_path_comes_with_its_rule_and_that_rules_file() {
    let w = World::plain();
    let policy = w.user_policy("files.read = ['{root}/other']");
    why(&w, args![w.secret]).ok().prints(format!(
        "read {} (policy {})",
        w.other.display(),
        policy.display()
    ));
    why(&w, args!["--op", "write", w.secret])
        .exits(1)
        .prints("is read-only");
}

#[test]
fn the_suggested_flag_is_the_narrowest_and_works() {
    for w in World::each() {
        let program = w.script("other/program", "#!/bin/sh\n");
        let new = w.other.join("new");
        for (op, call, path, flag) in [
            ("read", "read", &w.secret, args!["--read", w.secret]),
            ("write", "write", &w.secret, args!["--write", w.secret]),
            ("exec", "exec", &program, args!["--read", program]),
            ("write", "create", &new, args!["--write", w.other]),
        ] {
            assert_eq!(suggested(&why(&w, args!["--op", op, path]).exits(1)), flag);
            w.allows(flag, args![call, path]);
        }
    }
}

#[test]
fn a_protected_path_names_what_protects_it() {
    let w = World::plain();
    if !w.meets(Need::Namespaces) {
        return;
    }
    let file = w.file("work/.envrc", "");
    w.allows(
        suggested(
            &why(&w, args!["--op", "write", file])
                .exits(1)
                .prints("protected"),
        ),
        args!["write", file],
    );
    why(&w, args!["--hide", file, file])
        .exits(1)
        .prints("take that path out of --hide");
}

#[test]
fn a_file_in_the_hosts_tmp_is_out_of_sight() {
    for w in World::each() {
        let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        w.own(file.path());
        w.allows(
            suggested(&why(&w, args![file.path()]).exits(1)),
            args!["read", file.path()],
        );
    }
}

#[test]
fn a_new_file_in_tmp_is_kept_elsewhere_or_else_belongs_in_tmpdir() {
    for w in World::three_hosts() {
        let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
        let new = file.path().with_extension("md");
        let answer = why(&w, args!["--op", "write", new]);
        if w.has_mounts() {
            answer.ok().prints("inbounds state tmp");
        } else {
            answer.exits(1).prints("$TMPDIR").prints("shared-tmp");
        }
        why(&w, args!["--op", "write", "new"]).ok().omits("note:");
    }
}

#[test]
fn a_write_that_reaches_only_the_private_view_gets_a_note() {
    const NOTE: &str = "inbounds review --apply";
    for w in World::three_hosts() {
        w.bare(args!["git", "init", "-q"]).run().ok();
        for (path, has_view) in [
            (".git/config", w.has_mounts()),
            (".git/hooks/pre-commit", w.has_mounts()),
            (".git/description", false),
        ] {
            let question = args!["--op", "write", path];
            let from_inside = [args!["inbounds", "why"], question.clone()].concat();
            for answer in [why(&w, question), w.launch(args![], from_inside).run()] {
                assert_eq!(answer.stdout.contains(NOTE), has_view, "{answer}");
                answer.ok();
            }
            w.sh(args![], &format!("echo '# mark' >> {path}"))
                .run()
                .ok();
            let real = std::fs::read_to_string(w.work.join(path)).unwrap_or_default();
            assert_eq!(real.contains("# mark"), !has_view, "{path}");
        }
        why(&w, args![".git/config"]).ok().omits(NOTE);
        why(
            &w,
            args!["--protect", ".git/config", "--op", "write", ".git/config"],
        )
        .exits(1)
        .omits(NOTE);
    }
}

#[test]
fn no_flag_is_suggested_that_a_launch_would_refuse() {
    let w = World::plain();
    let key = w.file("home/me/.ssh/id_test", "dummy");
    why(&w, args!["--op", "write", key])
        .exits(1)
        .prints("no flag allows it")
        .omits("launch with");
    why(&w, args!["--op", "write", "~/new"])
        .exits(1)
        .prints("make the path first");
    why(&w, args![key]).exits(1).prints("credential");
    w.user_policy("files.block = ['{root}/other']");
    why(&w, args![w.secret])
        .exits(1)
        .prints("blocked by")
        .prints("policy.toml:2");
}

#[test]
fn a_socket_gets_the_remedy_that_this_kernel_has() {
    for w in World::on([Host::NEWEST, Host::old(6)]) {
        let [outside, inside] = [&w.other, &w.work].map(|dir| dir.join("socket"));
        let _servers = [&outside, &inside].map(|path| UnixListener::bind(path).unwrap());
        w.own("");
        let answer = why(&w, args![outside]).exits(1);
        let flag = suggested(&answer);
        assert_eq!(flag[0], "--socket");
        if w.host.abi() < 9 {
            answer.prints("`sockets` is enforced: the broker");
            let closed = why(&w, args!["--no-broker", outside]).exits(1);
            assert_eq!(suggested(&closed)[0], "--without");
        }
        w.allows(flag.clone(), args!["connect", outside]);
        why(&w, [flag, args![outside]].concat()).ok();
        let real = w
            .launch(args![], args!["probe", "connect", inside])
            .run()
            .code;
        assert_eq!(why(&w, args![inside]).code, real);
    }
}

#[test]
fn a_host_is_judged_by_the_allowlist() {
    let w = World::plain();
    why(&w, args!["a.test"]).ok().prints("the network is open");
    why(&w, args!["--net", "none", "https://a.test/x"])
        .exits(1)
        .prints("connect a.test:443");
    if !w.meets(Need::Namespaces) {
        return;
    }
    let listed = |target| {
        why(
            &w,
            args!["--allow-host", "*.a.test", "--allow-port", "8123", target],
        )
    };
    listed("B.a.test").ok().prints("*.a.test");
    listed("localhost:8123").ok();
    listed("b.a.test:22")
        .exits(1)
        .prints("--allow-host b.a.test:22");
    listed("localhost:9").exits(1).prints("--allow-port 9");
}

#[test]
fn a_command_adds_its_agents_grants() {
    let w = World::plain();
    w.fake_agent("claude");
    why(&w, args![w.secret, "--", "claude"]).exits(1);
    why(&w, args![w.secret, "--", "claude", "--add-dir", w.other]).ok();
}

#[test]
fn bad_questions_are_refused_and_odd_names_are_escaped() {
    let w = World::plain();
    why(&w, args![" "]).refused(&["blank"]);
    why(&w, args!["--op", "connect", "a b"]).refused(&["not a host"]);
    why(&w, args![w.link("work/loop", "loop")]).refused(&["cannot resolve"]);
    why(&w, args![w.file("other/a\x1b[2J\nb", "")])
        .exits(1)
        .omits("\x1b")
        .prints(r"\x1b\x5b2J\x0ab'");
}

#[test]
fn gits_remotes_and_localhost_are_hosts_and_an_unknown_url_is_not_taken_for_a_file() {
    let w = World::plain();
    for (target, host) in [
        ("git@a.test:team/repo.git", "a.test:22"),
        ("ssh://git@a.test:2222/repo", "a.test:2222"),
        ("localhost", "localhost"),
    ] {
        why(&w, args!["--net", "none", target])
            .exits(1)
            .prints(format!("denied: connect {host}\n"));
    }
    why(&w, args!["redis://a.test"]).refused(&["HOST:PORT"]);
}

#[test]
fn it_notes_a_file_that_root_can_read_only_with_its_capabilities() {
    for w in World::users().needing(Need::User(User::Root)) {
        w.chmod(w.file("work/closed", ""), 0o000);
        w.denies(args![], args!["read", "closed"]);
        why(&w, args!["closed"]).ok().prints("no capabilities");
        why(&w, args![w.file("work/open", "")]).ok().omits("note");
    }
}
