//! The user's own configuration, with the real git.

use super::*;

#[test]
fn git_goes_on_working_when_its_configuration_is_saved_outside() {
    for w in hosts() {
        w.repository("work");
        w.file(
            w.in_home(".config/git/config"),
            "[demo]\nlast = xdg\nxdg = kept",
        );
        let config =
            format!("\u{feff}{IDENTITY}[demo]\r\nlast = home\r\n[include]\npath = dots/more");
        w.file(w.in_home(".gitconfig"), config);
        w.file(w.in_home("dots/more"), "[demo]\nmore = included\n");
        let save = "git config --global alias.s status; git config --file ~/dots/more a.b c";
        let script = "git commit -qm two --allow-empty; git config --global user.name
            git config demo.last; git config demo.xdg; git config demo.more";
        let out = w.after_saving(save, script).ok();
        out.prints("Tester\nhome\nkept\nincluded\n");
    }
}

#[test]
fn git_gets_its_configuration_without_the_secrets() {
    for w in hosts() {
        let config = format!(
            "{IDENTITY}[url \"https://me:DUMMY@host.invalid/\"]\ninsteadOf = host:\n\
             [include]\npath = ~/.private\n"
        );
        w.file(w.in_home(".gitconfig"), config);
        let private = "[http]\nextraHeader = Authorization: DUMMY\npostBuffer = 7\n";
        w.file(w.in_home(".private"), private);
        let script = "git config --list; cat ~/.gitconfig ~/.private || true";
        w.outside(script).run().ok().prints("DUMMY");
        let out = w
            .inside(script)
            .run()
            .ok()
            .omits("DUMMY")
            .omits("stays closed");
        out.prints("user.name=Tester").prints("http.postbuffer=7");
    }
}

#[test]
fn git_reads_the_public_keys_that_it_names_and_not_the_private_one() {
    for w in hosts() {
        let config = "[user]\nsigningKey = ~/.ssh/id\n\
            [gpg \"ssh\"]\nallowedSignersFile = ~/.ssh/signers\n";
        w.file(w.in_home(".gitconfig"), config);
        w.file(w.in_home(".ssh/id.pub"), "ssh-ed25519 AAAA\n");
        w.file(w.in_home(".ssh/signers"), "me ssh-ed25519 AAAA\n");
        let key = w.file(w.in_home(".ssh/id"), "private");
        let out = w.inside("cat ~/.ssh/id.pub ~/.ssh/signers").run().ok();
        out.prints("me ssh-ed25519").omits("stays closed");
        w.denies(args![], args!["read", key]);
    }
}

#[test]
fn a_line_says_how_to_open_the_objects_that_a_clone_borrows() {
    for w in hosts() {
        let objects = w.repository("source").join(".git/objects");
        w.outside("git clone -q --shared ../source .").run().ok();
        let out = w.inside("git log").run().fails();
        assert!(one_line(&out, &[&format!("--read {}", objects.display())]));
        w.sh(args!["--read", objects], "git log")
            .run()
            .ok()
            .omits("borrows");
    }
}

#[test]
fn a_line_says_how_to_commit_when_the_signing_key_is_closed() {
    for w in hosts() {
        w.repository("work");
        w.inside("true").run().omits("--no-gpg-sign");
        w.outside("git config --global commit.gpgsign true")
            .run()
            .ok();
        let out = w
            .inside("git commit -qm two --allow-empty --no-gpg-sign")
            .run();
        assert!(one_line(&out.ok(), &["GPG", "--no-gpg-sign"]));
    }
}

#[test]
fn a_test_suite_can_set_global_settings_which_no_later_launch_gets() {
    for w in hosts() {
        let config = w.file(w.in_home(".gitconfig"), IDENTITY);
        let suite = "HOME=$PWD; git config --global demo.set yes; git config demo.set";
        w.inside(suite).run().ok().prints("yes");
        let later = w.inside("git config --list").run().ok();
        later.prints("Tester").omits("demo.set");
        assert_eq!(w.read(config), IDENTITY);
    }
}

#[test]
fn git_goes_on_working_when_its_first_configuration_is_made_outside() {
    for w in hosts() {
        w.repository("work");
        w.outside("rm -f ~/.gitconfig").run().ok();
        w.after_saving("git config --global alias.s status", "git status")
            .ok();
    }
}
