use super::*;

fn state(w: &World, words: Args) -> Out {
    w.inbounds([args!["state"], words].concat()).run().ok()
}

#[test]
fn state_is_listed_by_workspace_and_cleared_for_one_or_all() {
    for w in worlds() {
        state(&w, args!["list"]).omits(&w.work);
        state(&w, args!["clear"]);
        let second = w.dir("second");
        let fill = r#"cd "$XDG_CACHE_HOME"; : >kept; printf %s "$PWD/kept""#;
        let [first_file, second_file] =
            [&w.work, &second].map(|dir| PathBuf::from(w.inside(fill).cwd(dir).run().ok().stdout));
        state(&w, args!["list"]).prints(&w.work).prints(&second);
        state(&w, args!["clear"]);
        assert!(!first_file.exists() && second_file.exists());
        std::fs::remove_dir(&second).unwrap();
        state(&w, args!["clear", "--all"]);
        assert!(!second_file.exists());
        w.inside(fill).run().ok();
    }
}

#[test]
fn clearing_removes_read_only_trees_and_follows_no_link() {
    for w in worlds() {
        // Go makes its module cache read-only.
        let fill = r#"cd "$XDG_CACHE_HOME"; mkdir -p mod/a; : >mod/a/file; ln -s "$O" mod/link
            chmod 0 mod/a; chmod 555 mod"#;
        w.inside(fill).env("O", &w.other).run().ok();
        let cache = w.cache();
        let before = w.snapshot("other");
        state(&w, args!["list"]).prints(&w.work);
        state(&w, args!["clear"]);
        assert!(!cache.join("mod").exists());
        assert_eq!(w.snapshot("other"), before);
    }
}
