//! The `sockets` guarantee, and `--socket`.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::path::PathBuf;

use crate::support::*;

pub fn listen(w: &World, name: &str) -> (UnixListener, PathBuf) {
    let path = w.path(name);
    let listener = UnixListener::bind(&path).unwrap();
    w.own(&path);
    (listener, path)
}

#[test]
fn an_outside_socket_is_not_reached_even_in_a_readable_directory() {
    for w in World::matrix() {
        let (_listener, path) = listen(&w, "other/daemon");
        w.denies(
            args!["--read", w.other],
            args!["connect", path, ",", "connect-wide", path],
        );
    }
}

#[test]
fn no_datagram_reaches_an_outside_socket_even_from_a_socketpair() {
    for w in World::matrix() {
        let path = w.path("other/log");
        let _receiver = UnixDatagram::bind(&path).unwrap();
        w.own(&path);
        w.denies(
            args![],
            args![
                "send",
                path,
                ",",
                "pair-send",
                path,
                ",",
                "raw-pair-send",
                path,
                ",",
                "pair-connect",
                path
            ],
        );
    }
}

#[test]
fn an_outside_abstract_socket_is_not_reached() {
    for w in World::matrix() {
        let name = w.root.to_str().unwrap();
        let address = SocketAddr::from_abstract_name(name).unwrap();
        let _held = (
            UnixListener::bind_addr(&address).unwrap(),
            UnixDatagram::bind_addr(&address).unwrap(),
        );
        let name = format!("@{name}");
        w.denies(args![], args!["connect", name, ",", "pair-send", name]);
    }
}

#[test]
fn without_the_broker_a_stream_socketpair_works_and_the_commands_own_sockets_from_abi_9() {
    for w in World::matrix() {
        w.allows(args!["--no-broker"], args!["socketpair"]);
        let out = w
            .launch(
                args!["--no-broker"],
                args!["probe", "listen", "own", ",", "connect", "own"],
            )
            .run();
        if w.host.abi() >= 9 {
            out.ok()
        } else {
            out.denied()
        };
    }
}

#[test]
fn the_socket_option_opens_exactly_one_socket_or_is_refused() {
    for w in World::matrix() {
        let (_first, granted) = listen(&w, "other/granted");
        let (_second, sibling) = listen(&w, "other/sibling");
        let options = args!["--socket", granted];
        w.allows(options.clone(), args!["connect", granted]);
        w.denies(options, args!["connect", sibling, ",", "read", w.secret]);
        if w.host.abi() < 9 {
            w.sh(args!["--socket", granted, "--no-broker"], "echo ran")
                .run()
                .refused(&["--without sockets"]);
            w.allows(
                args!["--socket", granted, "--without", "sockets"],
                args!["connect", granted],
            );
        }
    }
}

#[test]
fn the_socket_option_takes_only_a_socket() {
    let w = World::plain();
    for path in [&w.other, &w.secret, &w.path("missing")] {
        w.sh(args!["--without", "sockets", "--socket", path], "echo ran")
            .run()
            .refused(&[path.to_str().unwrap()]);
    }
}
