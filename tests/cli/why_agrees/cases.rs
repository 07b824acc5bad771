//! Small cases in which `why` and the kernel could easily part.

use std::os::unix::net::UnixListener;

use crate::support::*;

/// Asserts that the probe's call fails behind this launcher, that `why` there says so, and that the
/// call succeeds without it.
#[track_caller]
fn both_deny(w: &World, launcher: Args, op: &str, call: Args) {
    let probe = [args!["probe"], call.clone()].concat();
    let why = args!["inbounds", "why", "--op", op, call[1]];
    w.bare([launcher.clone(), probe.clone()].concat())
        .run()
        .denied();
    w.bare([launcher, why].concat()).run().exits(1);
    w.bare(probe).run().ok();
}

/// The words that start a launch with these options.
fn launcher(w: &World, options: Args) -> Args {
    [args!["inbounds"], w.host.flags(), options, args!["--"]].concat()
}

#[test]
fn in_a_nested_launch_an_outside_socket_in_a_policys_write_grant_is_denied() {
    for w in World::three_hosts() {
        let socket = w.other.join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        let policy = w.policy("policies/other.toml", "files.write = ['{root}/other']");
        let outer = launcher(&w, args!["--read", policy, "--policy", policy]);
        let nested = [outer, args!["inbounds", "--policy", policy, "--"]].concat();
        both_deny(&w, nested, "connect", args!["connect", socket]);
    }
}

/// A launch inside the one that `outer` starts.
fn nested_in(outer: Args, options: Args) -> Args {
    [outer, args!["inbounds"], options, args!["--"]].concat()
}

#[test]
fn a_nested_launch_that_waives_sockets_is_told_what_the_outer_launches_refuse() {
    for w in World::three_hosts() {
        let socket = w.other.join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        let mut nested = launcher(&w, args![]);
        for _ in 0..2 {
            nested = nested_in(nested, args!["--without", "sockets"]);
            both_deny(&w, nested.clone(), "connect", args!["connect", socket]);
        }
    }
}

#[test]
fn a_nested_launch_gains_no_socket_in_a_directory_that_the_outer_one_can_only_write() {
    for w in World::three_hosts().needing(Need::Abi(9)) {
        let socket = w.other.join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        // The middle launch inherits the directory, but not the sockets in it.
        w.user_policy("files.write = ['{root}/other']");
        let middle = nested_in(launcher(&w, args![]), args![]);
        for options in [args!["--write", w.other], args!["--socket", socket]] {
            let inner = nested_in(middle.clone(), options);
            both_deny(&w, inner, "connect", args!["connect", socket]);
        }
    }
}

#[test]
fn a_nested_launch_is_told_that_it_reaches_a_socket_that_every_launch_allows() {
    for w in World::three_hosts().needing(Need::Abi(9)) {
        let socket = w.work.join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        for options in [args![], args!["--without", "sockets"]] {
            let nested = nested_in(launcher(&w, args![]), options);
            for asking in [args!["probe", "connect"], args!["inbounds", "why"]] {
                let command = [nested.clone(), asking, args![socket]].concat();
                w.bare(command).run().ok();
            }
        }
    }
}

#[test]
fn a_nested_launch_that_waives_the_network_is_told_that_the_outer_one_closes_it() {
    for w in World::three_hosts() {
        let outer = launcher(&w, args!["--net", "none"]);
        let nested = nested_in(outer, args!["--without", "network"]);
        let why = args!["inbounds", "why", "a.test:443"];
        w.bare([nested, why.clone()].concat()).run().exits(1);
        w.bare(why).run().ok();
    }
}

#[test]
fn without_the_broker_a_nested_launch_is_told_that_a_socket_in_its_workspace_is_denied() {
    for w in World::on([Host::DESKTOP, Host::RESTRICTED]) {
        let socket = w.work.join("socket");
        let _listener = UnixListener::bind(&socket).unwrap();
        w.own(&socket);
        let nested = [launcher(&w, args!["--no-broker"]), args!["inbounds", "--"]].concat();
        both_deny(&w, nested, "connect", args!["connect", socket]);
    }
}

#[test]
fn a_nested_launch_refuses_to_protect_a_directory_in_which_it_may_write() {
    for w in World::users().needing(Need::Namespaces) {
        let options = args!["--protect", w.other, "--write", w.secret];
        let nested = [
            args!["inbounds"],
            options,
            args!["probe", "write", w.secret],
        ]
        .concat();
        w.launch(args!["--write", w.secret], nested)
            .run()
            .refused(&["--protect"]);
    }
}

#[test]
fn inside_a_file_in_a_hidden_directory_is_denied() {
    for w in World::users().needing(Need::Namespaces) {
        let file = w.file("work/private/file", "");
        let hiding = launcher(&w, args!["--hide", "private"]);
        both_deny(&w, hiding, "read", args!["read", file]);
    }
}

#[test]
fn outside_a_link_that_the_command_cannot_see_is_not_followed() {
    for w in World::users().needing(Need::Namespaces) {
        let in_tmp = tempfile::TempDir::new_in("/tmp").unwrap();
        w.own(in_tmp.path());
        let file = w.file("work/file", "");
        for directory in [in_tmp.path(), &w.dir("work/private")] {
            let link = w.link(directory.join("link"), &file);
            w.denies(args!["--hide", "private"], args!["read", link]);
            w.inbounds(args!["why", "--hide", "private", link])
                .run()
                .exits(1);
        }
    }
}

#[test]
fn a_directory_on_the_way_to_a_grant_in_tmp_is_listed_and_not_written() {
    for w in World::users().needing(Need::Namespaces) {
        let in_tmp = tempfile::TempDir::new_in("/tmp").unwrap();
        let parent = in_tmp.path();
        w.own(parent);
        let granted = w.dir(parent.join("granted"));
        w.allows(args!["--write", granted], args!["list", parent]);
        w.inbounds(args!["why", "--write", granted, parent])
            .run()
            .ok();

        let outer = launcher(&w, args!["--write", granted]);
        let nested = [outer, args!["inbounds", "--"]].concat();
        both_deny(&w, nested, "write", args!["create", parent.join("new")]);
    }
}

#[test]
fn why_tells_whether_a_fifo_in_a_read_only_directory_can_be_written() {
    for w in World::users().needing(Need::Namespaces) {
        let in_tmp = tempfile::TempDir::new_in("/tmp").unwrap();
        w.own(in_tmp.path());
        let protected = w.dir("work/protected");
        for (option, directory) in [("--read", in_tmp.path()), ("--protect", &protected)] {
            let fifo = directory.join("fifo");
            w.bare(args!["probe", "mkfifo", fifo]).run().ok();
            // Without a reader, opening it for writing would wait.
            let _reader = std::fs::File::options()
                .read(true)
                .write(true)
                .open(&fifo)
                .unwrap();
            let real = w
                .launch(args![option, directory], args!["probe", "write", fifo])
                .run();
            let why = args!["why", option, directory, "--op", "write", fifo];
            w.inbounds(why).run().exits(real.code.unwrap());
        }
    }
}

#[test]
fn a_directory_on_the_way_to_a_grant_in_tmp_can_be_protected_or_hidden() {
    for w in World::users().needing(Need::Namespaces) {
        let in_tmp = tempfile::TempDir::new_in("/tmp").unwrap();
        w.own(in_tmp.path());
        let file = w.file(in_tmp.path().join("granted/file"), "");
        for (option, op) in [("--protect", "write"), ("--hide", "read")] {
            let options = args![option, in_tmp.path(), "--write", file];
            both_deny(&w, launcher(&w, options), op, args![op, file]);
        }
    }
}
