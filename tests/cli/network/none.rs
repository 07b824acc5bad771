//! `--net none`, which needs no namespace.

use super::lab::*;
use crate::support::*;

#[test]
fn no_protocol_reaches_a_server_on_any_kind_of_host() {
    in_own_network(|| {
        serve("[::]:80", drop);
        let asked = name_server();
        let mut calls = args!["resolve", "a.test"];
        let mptcp = std::path::Path::new("/proc/sys/net/mptcp").exists();
        for call in ["tcp", "udp", "fast-open"]
            .into_iter()
            .chain(mptcp.then_some("mptcp"))
        {
            calls.extend(args![",", call, "127.0.0.1:80", ",", call, "[::1]:80"]);
        }
        for w in World::matrix().map(named) {
            let before = asked.all().len();
            w.denies(args!["--net", "none"], calls.clone());
            assert_eq!(asked.all().len(), before + 1, "only the control asks");
        }
    });
}

#[test]
fn no_socket_of_any_other_family_or_type_can_be_made() {
    in_own_network(|| {
        let mut calls = args![];
        for family in (0..64).filter(|&family| family != libc::AF_UNIX) {
            for kind in [1, 2, 3, 5, 10] {
                // For netlink, 4 is the protocol that lists the host's sockets.
                let protocol = "4";
                calls.extend(args![
                    ",",
                    "socket",
                    family.to_string(),
                    kind.to_string(),
                    protocol
                ]);
            }
        }
        calls[0] = "probe".into();
        for w in World::matrix() {
            // An unconfined call on every family would load kernel modules. The filter answers
            // first, so its one errno everywhere shows that none got as far as the kernel.
            let out = w
                .launch(args!["--net", "none"], calls.clone())
                .run()
                .denied();
            let first = out.stdout.lines().next().unwrap();
            assert!(
                out.stdout.lines().all(|errno| errno == first),
                "{}",
                out.stdout
            );
            w.denies(args!["--net", "none"], args!["socket", "16", "3", "4"]);
            // Listing interfaces, which runtimes do as they start, reaches only the kernel.
            w.allows(args!["--net", "none"], args!["socket", "16", "3", "0"]);
            w.allows(args!["--net", "none"], args!["socketpair"]);
        }
    });
}

#[test]
fn the_guarantee_is_listed_only_when_the_network_is_limited() {
    for w in World::on([Host::NEWEST, Host::old(1)]) {
        let plan = w.plan(args!["--net", "none"], args!["true"]);
        assert_eq!(plan["guarantees"]["network"]["enforced"], true);
        assert!(w.plan(args![], args!["true"])["guarantees"]["network"].is_null());
    }
}
