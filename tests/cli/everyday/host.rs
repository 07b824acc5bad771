use super::*;

/// The command works, has a temporary directory, and is confined.
fn goes_on_confined(w: &World, change: impl Fn(Cmd) -> Cmd) {
    let script = r#"echo x >made; rm "$(mktemp)"; ! cat ../other/secret"#;
    change(w.inside(script)).run().ok().says("denied");
    change(w.outside("cat ../other/secret")).run().ok();
}

#[test]
fn an_empty_home_is_fine_and_a_capable_host_prints_nothing() {
    for w in worlds() {
        goes_on_confined(&w, |cmd| cmd);
    }
    for w in World::three_hosts()
        .needing(Need::Namespaces)
        .needing(Need::Abi(6))
    {
        w.inside("true").run().ok().silent();
    }
}

#[test]
fn home_may_be_unset_blank_or_missing() {
    // With a passwd entry the launcher could find, and write to, the real home.
    for w in worlds().needing(Need::OwnMounts) {
        w.etc_file("passwd", "");
        goes_on_confined(&w, |cmd| cmd.env_remove("HOME"));
        goes_on_confined(&w, |cmd| cmd.env("HOME", ""));
        goes_on_confined(&w, |cmd| cmd.env("HOME", "/"));
        goes_on_confined(&w, |cmd| cmd.env("HOME", w.path("missing")));
        assert!(!w.path("missing").exists());
    }
}

#[test]
fn home_may_be_read_only() {
    for host in [Host::NEWEST, Host::RESTRICTED] {
        let w = World::new(User::Plain, host);
        w.file(w.in_home(".npmrc"), "fund=false\n");
        w.chmod(&w.home, 0o555);
        goes_on_confined(&w, |cmd| cmd);
        w.inside(r#"touch "$XDG_CACHE_HOME/new""#).run().ok();
    }
}

#[test]
fn home_may_lie_behind_a_link() {
    for w in worlds() {
        let home = w.link("linked", "home").join("me");
        w.file(w.in_home(".gitconfig"), IDENTITY);
        w.file(w.in_home(".ssh/key"), "dummy");
        w.dir(w.in_home("project"));
        goes_on_confined(&w, |cmd| cmd.env("HOME", &home));
        let script = "git config user.name && : >~/project/made && ! cat ~/.ssh/key";
        let launch = w.sh(args!["-C", "~/project"], script).env("HOME", &home);
        launch.run().ok().prints("Tester");
        let keys = w.sh(args!["-C", w.in_home(".ssh")], "true");
        keys.env("HOME", &home).run().refused(&[".ssh"]);
    }
}

#[test]
fn a_workspace_on_9p_gets_a_warning() {
    let w = World::new(User::Plain, Host::CONTAINER);
    if !w.meets(Need::Program("strace")) {
        return;
    }
    let launch = args!["inbounds", "--no-namespaces", "true"];
    w.bare(launch.clone()).run().ok().omits("9p");
    // Every file system answers with 9p's magic number.
    let answer = "--inject=statfs,fstatfs:poke_exit=@arg2=9719020100000000";
    let traced = [args!["strace", "-o/dev/null", answer], launch].concat();
    let out = w.bare(traced).run().ok();
    out.check(|out| one_line(out, &["9p"]), "one line about 9p");
}
