//! `inbounds review --apply`.

use super::*;

const INSTALL_HOOK: &str = r"printf '#!/bin/sh\necho hooked\n' >.git/hooks/pre-commit
    chmod +x .git/hooks/pre-commit";
const COMMIT: &str = "git commit -q --allow-empty -m next";

#[test]
fn a_hook_runs_inside_from_launch_to_launch_and_outside_once_it_is_applied() {
    for w in hosts_with_mounts() {
        w.repository("work");
        w.inside(INSTALL_HOOK).run().ok();
        w.inside(COMMIT).run().ok().says("hooked");
        w.run_review(args![])
            .exits(1)
            .prints("pre-commit")
            .prints("+echo hooked");
        w.run_review(args!["--accept"]).ok();
        w.outside(COMMIT).run().ok().omits("hooked");

        w.run_review(args!["--apply", "pre-commit"])
            .ok()
            .prints("applied the hook");
        w.outside(COMMIT).run().ok().says("hooked");
        w.run_review(args![]).ok().omits("pre-commit");

        w.inside("rm .git/hooks/pre-commit").run().ok().silent();
        w.run_review(args![]).exits(1).prints("-echo hooked");
        w.outside(COMMIT).run().ok().says("hooked");
        w.run_review(args!["--apply"]).ok();
        w.outside(COMMIT).run().ok().omits("hooked");
    }
}

#[test]
fn only_what_is_named_is_applied_and_a_wrong_name_applies_nothing() {
    for w in hosts_with_mounts() {
        w.repository("work");
        let script = "git config core.pager 'less \"#\"'; git config alias.Up pull";
        w.inside(&format!("{script}; {INSTALL_HOOK}")).run().ok();
        w.run_review(args!["--apply", "core.pager", "core.nothing"])
            .refused(&["core.nothing"]);
        w.run_review(args!["--apply", "--accept"]).exits(125);
        assert_eq!(w.real_setting("core.pager"), "");

        w.run_review(args!["--apply", "Core.Pager"]).ok();
        assert_eq!(w.real_setting("core.pager"), "less \"#\"");
        assert_eq!(w.real_setting("alias.up"), "");
        assert!(!w.path("work/.git/hooks/pre-commit").exists());
        w.run_review(args![])
            .exits(1)
            .prints("alias.Up")
            .omits("core.pager");

        w.run_review(args!["--apply"]).ok();
        assert_eq!(w.real_setting("alias.up"), "pull");
        w.inside("true").run().ok().silent();
        w.run_review(args!["--apply"])
            .ok()
            .prints("nothing to apply");
    }
}

#[test]
fn applying_hides_no_other_change_to_the_real_file() {
    for w in hosts_with_mounts().take(1) {
        w.repository("work");
        w.inside("git config alias.up pull").run().ok();
        w.outside("git config core.editor planted").run().ok();
        w.run_review(args!["--apply"]).ok();
        w.run_review(args![]).exits(1).prints("core.editor");
    }
}

#[test]
fn a_change_to_what_was_accepted_is_a_finding_again() {
    for w in hosts_with_mounts().take(1) {
        w.repository("work");
        w.inside("git config core.pager one").run().ok();
        w.run_review(args!["--accept"]).ok();
        w.inside("git config core.pager \"$(printf 'two\\033[2K')\"")
            .run()
            .ok();
        w.run_review(args![]).exits(1).prints("two\\u{1b}");
    }
}

#[test]
fn a_hook_may_take_the_place_of_a_directory_and_review_names_what_a_setting_uses() {
    for w in hosts_with_mounts().take(1) {
        w.repository("work");
        w.file("work/.git/hooks/d/inner", "");
        let script =
            "rm -r .git/hooks/d; ln -s ../../file .git/hooks/d; git config core.hooksPath .h";
        w.inside(script).run().ok();
        w.run_review(args![]).exits(1).prints("makes git use .h");
        w.run_review(args!["--apply"]).ok();
        assert_eq!(w.read("work/.git/hooks/d"), "one\n");
        w.outside("! ls .git/hooks | grep replaced").run().ok();
    }
}
