//! What the launcher says about its guarantees is what happens.

use super::processes::bystander;
use super::sockets::listen;
use crate::support::*;

const ALL: [&str; 8] = [
    "files",
    "metadata",
    "protect",
    "sockets",
    "signals",
    "ipc",
    "terminal",
    "privileges",
];

/// The guarantees that this world's host gives only by the broker, and so only when asked.
fn missing(w: &World) -> Vec<&'static str> {
    let lacks = |name: &&str| match *name {
        "metadata" | "protect" => !w.has_mounts(),
        "signals" => w.host.abi() < 6,
        _ => false,
    };
    ALL.into_iter().filter(lacks).collect()
}

#[test]
fn the_plan_reports_the_abi_and_each_guarantee_as_the_host_has_them() {
    for w in World::matrix() {
        let plan = w.plan(args![], args!["true"]);
        // The launcher may know fewer versions than the kernel.
        assert_eq!(
            plan["host"]["abi"].as_u64().unwrap().min(9),
            u64::from(w.host.abi().min(9))
        );
        assert_eq!(plan["guarantees"].as_object().unwrap().len(), ALL.len());
        for name in ALL {
            let report = &plan["guarantees"][name];
            assert_eq!(
                report["enforced"],
                !missing(&w).contains(&name),
                "{name} on {:?}",
                w.host
            );
            assert_ne!(report["detail"].as_str().unwrap(), "");
        }
    }
}

#[test]
fn a_guarantee_is_reported_as_enforced_exactly_when_its_breach_fails() {
    for w in World::matrix() {
        let (_listener, socket) = listen(&w, "other/daemon");
        let target = bystander(&w);
        w.file("work/.inbounds.toml", "version = 1\n");
        let breaches = [
            ("files", args!["read", w.secret]),
            ("metadata", args!["utimes", w.secret]),
            ("protect", args!["write", ".inbounds.toml"]),
            ("sockets", args!["connect", socket]),
            ("signals", args!["signal", target.pid.to_string()]),
        ];
        for options in [
            args![],
            args!["--without", "metadata,protect,sockets,signals"],
            args!["--require", "metadata"],
            args!["--require", "signals"],
            args!["--strict"],
        ] {
            let plan = w.plan(options.clone(), args!["probe"]);
            let calls = breaches.clone().map(|(_, call)| call).join(&then());
            let out = w
                .launch(options.clone(), [args!["probe"], calls].concat())
                .run()
                .exits(1);
            assert_eq!(out.stdout.lines().count(), breaches.len());
            for ((name, _), answer) in breaches.iter().zip(out.stdout.lines()) {
                assert_eq!(
                    plan["guarantees"][name]["enforced"],
                    answer != "ok",
                    "{name}, {options:?}, {:?}",
                    w.host
                );
            }
        }
    }
}

#[test]
fn missing_defaults_take_one_line_and_a_capable_host_none() {
    for w in World::matrix() {
        let missing = missing(&w);
        let out = w.sh(args![], "echo ran").run().ok();
        assert_eq!(out.stdout, "ran\n");
        assert_eq!(out.stderr.lines().count(), missing.len().min(1), "{out:?}");
        for name in ALL {
            assert_eq!(
                out.stderr.contains(name),
                missing.contains(&name),
                "{name}: {out:?}"
            );
        }
        if !missing.is_empty() {
            w.sh(args!["--without", missing.join(",")], "true")
                .run()
                .ok()
                .silent();
            w.sh(args!["-q"], "true").run().ok().silent();
        }
    }
}

#[test]
fn without_the_broker_require_and_strict_refuse_exactly_when_a_guarantee_is_missing() {
    for w in World::matrix() {
        let missing = missing(&w);
        let held: Vec<_> = ALL
            .into_iter()
            .filter(|name| !missing.contains(name))
            .collect();
        let sh = |options: Args, script| w.sh([args!["--no-broker"], options].concat(), script);
        sh(args!["--require", held.join(",")], "true").run().ok();
        for name in &missing {
            sh(args!["-q", "--require", name], "echo ran")
                .run()
                .refused(&[name]);
        }
        if missing.is_empty() {
            sh(args!["--strict"], "true").run().ok();
        } else {
            sh(args!["--strict"], "echo ran").run().refused(&missing);
            sh(args!["--strict", "--without", missing.join(",")], "true")
                .run()
                .ok();
        }
    }
}

#[test]
fn contradictory_or_unknown_guarantees_are_refused() {
    let w = World::plain();
    for (options, word) in [
        (args!["--without", "files"], "files"),
        (args!["--require", "ipc", "--without", "ipc"], "ipc"),
        (args!["--require", "network"], "network"),
        (args!["--require", "signal"], "signals"),
        (args!["--max-abi", "0"], "0"),
    ] {
        w.sh(options, "echo ran").run().refused(&[word]);
    }
}

#[test]
fn without_landlock_nothing_runs_and_each_cause_has_its_own_advice() {
    for w in World::users() {
        let before = w.snapshot("");
        for (errno, advice) in [
            (libc::ENOSYS, "5.13"),
            (libc::EOPNOTSUPP, "lsm="),
            (libc::EPERM, "seccomp"),
        ] {
            let filter = args![
                "with-errno",
                libc::SYS_landlock_create_ruleset.to_string(),
                errno.to_string()
            ];
            w.sh(args![], "echo ran")
                .with(filter)
                .run()
                .refused(&["Landlock", advice]);
        }
        assert_eq!(w.snapshot(""), before);
    }
}

#[test]
fn a_failure_of_any_step_before_exec_stops_the_launch() {
    for w in World::each() {
        for call in [
            libc::SYS_landlock_add_rule,
            libc::SYS_landlock_restrict_self,
            libc::SYS_seccomp,
            libc::SYS_capset,
        ] {
            let filter = args!["with-errno", call.to_string(), libc::EIO.to_string()];
            w.sh(args![], "echo ran").with(filter).run().refused(&[]);
        }
    }
}

#[test]
fn where_namespaces_are_refused_the_launch_goes_on_and_says_what_it_lacks() {
    // Refusing `mount` alone is how Ubuntu's restricted namespaces behave.
    for call in [libc::SYS_unshare, libc::SYS_mount] {
        for w in World::users() {
            let filter = args!["with-errno", call.to_string(), libc::EPERM.to_string()];
            w.launch(args![], args!["probe", "read", w.secret])
                .with(filter.clone())
                .run()
                .denied()
                .says("metadata");
            w.sh(args!["--require", "metadata", "--no-broker"], "echo ran")
                .with(filter)
                .run()
                .refused(&["metadata"]);
        }
    }
}
