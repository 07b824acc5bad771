//! A process that has narrowed itself keeps what it may have, and gains nothing by the broker.

use super::*;
use crate::enforcement::sockets::listen;

/// The command that makes the probe's `calls` as a delegate with these `options`.
fn delegate(options: Args, calls: Args) -> Args {
    [args!["inbounds"], options, args!["--", "probe"], calls].concat()
}

/// The outer command may make each call, and its delegate may make none.
#[track_caller]
fn only_the_outer_may(w: &World, outer: Args, inner: Args, calls: Args) {
    // Resetting the limit by which the broker knows it must change nothing.
    let nested = delegate(inner, [args!["reset-rss", ","], calls.clone()].concat());
    let mut out = w.launch(outer.clone(), nested).run();
    out.stdout = out.stdout.replacen("ok\n", "", 1);
    out.denied();
    w.allows(outer, calls);
}

#[test]
fn a_delegate_keeps_its_own_sockets_and_writes_in_its_workspace() {
    for w in World::three_hosts().needing(Need::Abi(2)) {
        repository(&w);
        let calls = r#"talk own , talk "$TMPDIR/own" , listen "@$PWD" , connect "@$PWD" , \
            create .git/index.lock , chmod .git/index.lock , rename .git/index.lock .git/index"#;
        for options in [args![], strict()] {
            let nested = args!["inbounds", "inbounds", "sh", "-c", format!("probe {calls}")];
            w.launch(options, nested).run().ok();
        }
    }
}

#[test]
fn a_delegate_reaches_no_socket_that_only_its_caller_may() {
    for w in World::three_hosts() {
        let (_listener, path) = listen(&w, "other/server");
        for grant in [args!["--socket", path], args!["--write", w.other]] {
            only_the_outer_may(&w, grant, args![], args!["connect", path]);
        }
        let calls = args!["listen", w.other.join("new")];
        only_the_outer_may(&w, args!["--write", w.other], args![], calls);
    }
}

#[test]
fn a_delegate_does_not_reach_its_callers_own_sockets_but_is_reached() {
    for w in World::three_hosts() {
        let script = r#"for name in "$TMPDIR/outer" "@$PWD"; do
                probe listen "$name" , exec probe connect "$name" , \
                    exec inbounds probe connect "$name"
            done"#;
        let out = w.sh(args![], script).run();
        assert_eq!(out.stdout, "ok\nok\nECHILD\n".repeat(2), "{out}");

        let script = r#"inbounds probe listen "@$PWD" , create ready , await go >/dev/null &
            probe await ready , connect "@$PWD" , create go"#;
        w.sh(args![], script).run().ok();
    }
}

#[test]
fn a_delegate_changes_no_file_that_only_its_caller_may() {
    for w in restricted() {
        w.file("work/file", "");
        let calls = "write file , chmod file , create new , mkdir dir , symlink x link , \
                     listen socket , rename file moved , unlink moved";
        only_the_outer_may(&w, strict(), args!["-p", "read-only"], words(calls));

        let outer = args!["--strict", "--add-dir", w.other];
        let calls = args![
            "write", w.secret, ",", "chmod", w.secret, ",", "link", w.secret, "a"
        ];
        only_the_outer_may(&w, outer, args![], calls);
    }
}

#[test]
fn a_delegate_protects_more_and_never_less() {
    for w in restricted() {
        w.file("work/file", "");
        only_the_outer_may(
            &w,
            strict(),
            args!["--protect", "file"],
            args!["write", "file"],
        );

        w.file("work/.envrc", "");
        for options in [
            args!["--unprotect", ".envrc"],
            args!["--without", "protect"],
        ] {
            let nested = delegate(options, args!["write", ".envrc"]);
            w.launch(strict(), nested).run().denied();
        }
    }
}

#[test]
fn a_delegate_signals_its_own_processes_and_not_its_callers() {
    for w in World::three_hosts() {
        let script = "sleep 600 & p=$!; probe signal $p
            inbounds sh -c 'sleep 600 & probe signal $!; kill $!'
            inbounds probe signal $p , prlimit $p; kill $p";
        let out = w.sh(strict(), script).run().ok();
        assert_eq!(out.stdout, "ok\nok\nEPERM\nEPERM\n", "{out}");
    }
}

#[test]
fn a_program_with_a_ruleset_of_its_own_gains_nothing() {
    for w in restricted() {
        w.file("work/file", "");
        let calls = "forbid-writing , write file , create new , mkdir dir , listen socket , \
                     exec probe write file , unlink file";
        let out = w
            .launch(strict(), [args!["probe"], words(calls)].concat())
            .run();
        // The ruleset says nothing about removing.
        assert_eq!(
            out.stdout, "ok\nEACCES\nEACCES\nEACCES\nEACCES\nECHILD\nok\n",
            "{out}"
        );
    }
}

#[test]
fn many_delegates_one_after_another_all_work() {
    for w in restricted().needing(Need::User(User::Plain)) {
        let script = "probe repeat 40 exec inbounds probe talk own && probe talk own";
        w.sh(args![], script).timeout(240).run().ok();
    }
}
