//! Slips on the command line, and options that cancel each other.

use crate::support::*;

#[test]
fn a_waiver_says_what_it_takes_from_another_option_or_policy() {
    for w in World::each() {
        w.file("work/.env", "secret");
        let waived = || args!["--without", "metadata,protect,network"];
        w.sh(waived(), "true").run().ok().omits("waived");
        w.sh([waived(), args!["--hide", ".env"]].concat(), "cat .env")
            .run()
            .prints("secret")
            .says(".env is not protected");
        w.policy("work/.inbounds.toml", "network.mode = 'none'");
        w.sh(waived(), "true")
            .run()
            .ok()
            .says("`network` is waived");
    }
}

#[test]
fn a_refusal_says_what_was_probably_meant() {
    let w = World::plain();
    for (words, status, hint) in [
        (args!["plna", "true"], 127, "`inbounds plan`"),
        (args!["help"], 127, "`inbounds --help`"),
        (
            args!["-C", w.other, "./build"],
            127,
            w.other.to_str().unwrap(),
        ),
        (args![w.other, "true"], 126, "--cwd"),
        (args!["-p", "fix the bug", "true"], 125, "after its name"),
        (args!["-e", "A,B", "true"], 125, "repeat it"),
        (args!["-w", "/dev/zero", "true"], 125, "`devices`"),
    ] {
        w.inbounds(words).run().exits(status).says(hint);
    }
    w.inbounds(args!["claude"]).run().exits(127).omits("or try");
}

#[test]
fn a_prompt_that_was_taken_for_a_policy_is_not_logged() {
    let w = World::plain();
    for prompt in ["fix the bug", "fix the bug in src/main.rs"] {
        w.launch(
            args!["--audit-log", w.path("log"), "-p", prompt],
            args!["true"],
        )
        .run()
        .refused(&["after its name"]);
    }
    let log = w.read("log");
    assert!(log.contains("refusal") && !log.contains("the bug"), "{log}");
}

#[test]
fn a_bad_value_in_a_variable_names_the_variable() {
    let w = World::plain();
    for name in [
        "INBOUNDS_CWD",
        "INBOUNDS_SETTINGS_DIR",
        "INBOUNDS_SETTINGS_LOAD",
    ] {
        for value in ["", " "] {
            w.sh(args![], "echo ran")
                .env(name, value)
                .run()
                .refused(&[name]);
        }
    }
    w.sh(args!["-C", " "], "echo ran")
        .env("INBOUNDS_CWD", ".")
        .run()
        .refused(&["--cwd"])
        .omits("INBOUNDS_CWD");
}

#[test]
fn process_substitution_is_told_its_flag() {
    let w = World::plain();
    let bash = |script| w.bare(args!["bash", "-c", script]).run();
    bash("inbounds cat <(echo text)")
        .fails()
        .says("--keep-fd 63");
    bash("inbounds --keep-fd 63 cat <(echo text)")
        .ok()
        .prints("text")
        .omits("--keep-fd");
}

#[test]
fn a_log_that_cannot_be_printed_does_not_stop_the_launch() {
    World::plain()
        .bare(args!["sh", "-c", "inbounds -v echo ran 2>/dev/full"])
        .run()
        .ok()
        .prints("ran");
}

#[test]
fn options_may_come_before_any_subcommand() {
    let w = World::new(User::Plain, Host::RESTRICTED);
    let with_flags = |words: Args| w.inbounds([w.host.flags(), words].concat()).run();
    let verified = with_flags(args!["--strict", "verify", "--json"])
        .ok()
        .json();
    assert_eq!(verified["abi"], w.host.abi());
    assert_eq!(verified["guarantees"]["protect"]["enforced"], true);
    with_flags(args!["-q", "doctor"])
        .ok()
        .prints("--no-namespaces");
    with_flags(args!["--read", w.other, "why", w.secret]).ok();
    with_flags(args!["trace", "true"]).ok().says("no denials");
    with_flags(args!["policy", "list"]).ok().prints("claude");
    with_flags(args!["-C", w.other, "policy", "allow", w.work])
        .ok()
        .prints(&w.other);
    with_flags(args!["-C", w.other, "state", "clear"]).ok();
    with_flags(args!["review"]).ok();
    with_flags(args!["--strict", "review"]).refused(&["--strict"]);

    w.script(w.bin.join("verify"), "#!/bin/sh\necho a program\n");
    with_flags(args!["--", "verify"]).ok().prints("a program");
}
