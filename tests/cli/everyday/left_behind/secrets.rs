//! The review record keeps no secret, and the user hears of those that a command can read.

use super::*;

const SECRET: &str = "hunter-two";

/// Whether a file in the state directory holds `text`.
fn is_kept(w: &World, text: &str) -> bool {
    let search = args!["grep", "-rqF", text, w.in_home(".local/state/inbounds")];
    w.bare(search).cwd(&w.root).run().code == Some(0)
}

#[test]
fn the_record_keeps_no_secret_and_still_notices_a_change_to_one() {
    for w in World::three_hosts() {
        w.file(
            "work/.envrc",
            format!("use flake\nexport API_KEY={SECRET}\n"),
        );
        w.file("work/.env", format!("NEUTRAL={SECRET}\n"));
        w.plant(args![], "true");
        assert!(is_kept(&w, "use flake") && !is_kept(&w, SECRET));
        w.review().ok();

        w.plant(args![], "echo LD_PRELOAD=./x.so >>.env");
        w.review().exits(1).prints("+LD_PRELOAD").omits(SECRET);
        w.file("work/.envrc", "use flake\nexport API_KEY=$(./run)\n");
        w.review().exits(1).prints("+export API_KEY=$(./run)");
        w.accept().ok();
        assert!(!is_kept(&w, SECRET));
    }
}

#[test]
fn hiding_a_file_takes_its_text_out_of_the_record() {
    for w in World::three_hosts().needing(Need::Namespaces) {
        w.file("work/.envrc", format!("export NEUTRAL={SECRET}\n"));
        w.plant(args![], "true");
        assert!(is_kept(&w, SECRET));
        w.plant(args!["--hide", ".envrc"], "true");
        assert!(!is_kept(&w, SECRET));
        w.review().ok();
        w.accept().ok();
        assert!(!is_kept(&w, SECRET));
    }
}

#[test]
fn clearing_a_deleted_workspace_forgets_its_texts_and_keeps_its_unreviewed_changes() {
    for w in World::three_hosts() {
        w.file("work/.envrc", "use flake\n");
        w.file("other/mise.toml", "as it was\n");
        w.file("other/tui.json", "unchanged\n");
        w.plant(
            args!["--add-dir", w.other],
            "echo planted >../other/mise.toml",
        );
        std::fs::remove_dir_all(&w.work).unwrap();
        let clear = w.inbounds(args!["state", "clear", "--all"]);
        clear.cwd(&w.other).run().ok();
        assert!(!is_kept(&w, "use flake") && !is_kept(&w, "as it was"));
        let out = w.review_in("other").exits(1);
        out.prints("+planted").omits("tui.json");
    }
}

#[test]
fn review_says_when_a_hidden_file_was_replaced_from_outside() {
    for w in World::three_hosts().needing(Need::Namespaces) {
        w.file("work/key", SECRET);
        w.plant(args!["--hide", "key"], "true");
        w.review().ok();
        w.outside("sed -i s/two/three/ key").run().ok();
        w.review().exits(1).prints("hidden").prints("work/key");
        w.accept().ok();
        w.outside("sed -i s/three/four/ key").run().ok();
        w.plant(args!["--hide", "key"], "true");
        w.review().ok();
    }
}

#[test]
fn a_token_in_the_repositorys_configuration_gets_one_line_of_warning() {
    let header = format!("http.https://host.invalid/.extraheader 'Authorization: Basic {SECRET}'");
    let url = format!("remote.origin.url https://x:{SECRET}@host.invalid/a");
    for w in World::three_hosts() {
        w.repository("work");
        w.outside("git config remote.origin.url https://me@host.invalid/a")
            .run()
            .ok();
        w.inside("true").run().ok().omits("token");
        for setting in [&url, &header] {
            w.outside(&format!("git config {setting}")).run().ok();
            let warns = |out: &Out| one_line(out, &[".git/config", "token"]);
            let out = w.inside("true").run().ok();
            out.check(warns, "one warning").omits(SECRET);
            w.accept().ok();
        }
        // A private view is a whole copy, which follows the real file.
        assert_eq!(is_kept(&w, SECRET), w.has_mounts());
        w.outside(
            "git remote remove origin; git config --remove-section http.https://host.invalid/",
        )
        .run()
        .ok();
        w.accept().ok();
        assert!(!is_kept(&w, SECRET));
    }
}
