//! A directory that is covered, so that it can hold a substitute, is otherwise as it was.

use crate::enforcement::sockets::listen;
use crate::support::*;

const SECRET_LINE: &str = "export GITHUB_TOKEN=dummy-secret-value\n";

/// Worlds whose home needs a cover, and has both granted and closed things in it.
fn lived_in() -> impl Iterator<Item = World> {
    let hosts = World::on([Host::NEWEST, Host::DESKTOP]);
    hosts.needing(Need::Namespaces).map(|w| {
        w.file("home/me/.bashrc", format!("alias a=b\n{SECRET_LINE}"));
        for name in ["diary", "private/diary", "docs/page", "project/file"] {
            w.file(w.home.join(name), name);
        }
        w.link("home/me/link", "docs");
        w
    })
}

fn check_home(w: &World, launch: impl Fn(&str) -> Cmd) {
    let granted = "cat ~/.bashrc ~/link/page && probe write file , create new";
    let out = launch(granted).run().ok();
    out.prints("alias a=b")
        .prints("docs/page")
        .omits("dummy-secret");
    assert!(w.home.join("project/new").exists());

    for closed in ["diary", "private/diary"] {
        let read = launch(&format!("probe read ~/{closed}"));
        read.run().denied().prints("EACCES");
        w.bare(args!["probe", "read", w.home.join(closed)])
            .run()
            .ok();
    }
    let missing = launch("probe read ~/private/missing");
    missing.run().fails().prints("ENOENT");
    let change = launch("probe write ~/.bashrc , create ~/new , chmod ~/diary");
    change.run().denied();
}

fn in_project(w: &World, script: &str) -> Cmd {
    let launch = w.sh(args!["--read", w.home.join("link")], script);
    launch.cwd(w.home.join("project"))
}

#[test]
fn what_is_granted_in_it_works_and_the_rest_stays_closed() {
    for w in lived_in() {
        check_home(&w, |script| in_project(&w, script));
    }
}

/// A user namespace can have no overlay on such a directory.
#[test]
fn so_it_is_if_something_is_mounted_beneath_it() {
    for w in lived_in() {
        if w.meets(Need::OwnMounts) {
            let dir = w.home.join("private");
            check_home(&w, |script| in_project(&w, script).bind(&dir, &dir));
        }
    }
}

#[test]
fn a_substitute_outlasts_a_save_of_its_original_also_for_a_nested_launch() {
    for w in lived_in() {
        let script = "probe create ready , await go; cat ~/.bashrc; inbounds cat ~/.bashrc
            inbounds why ~/.bashrc";
        let running = w.sh(args![], script).spawn();
        wait_until("the command starts", || w.work.join("ready").exists());
        let draft = w.file("home/me/draft", SECRET_LINE);
        std::fs::rename(draft, w.home.join(".bashrc")).unwrap();
        w.file("work/go", "");
        let out = running.wait().ok().omits("dummy-secret");
        assert_eq!(out.stdout.matches("alias a=b").count(), 2);
    }
}

#[test]
fn the_workspace_can_be_the_covered_directory() {
    for w in lived_in() {
        let launch = w.sh(args![], "ls && cat .bashrc && probe write project/file");
        let out = launch.cwd(&w.home).run().ok();
        out.prints("private")
            .prints("alias a=b")
            .omits("dummy-secret");
    }
}

#[test]
fn a_socket_in_it_is_reached_only_if_that_is_allowed() {
    for w in lived_in() {
        let (_server, path) = listen(&w, "home/me/private/socket");
        w.denies(args![], args!["connect", path]);
        w.allows(args!["--socket", path], args!["connect", path]);
        w.allows(args!["--without", "sockets"], args!["connect", path]);
    }
}
