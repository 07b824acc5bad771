use std::ffi::OsStr;

use super::mounts::MountKind;
use super::{Plan, PlanError};
use crate::host::Environment;
use crate::model::{Duty, Guarantee, NetworkMode, Operation, Viewpoint};
use crate::testing::{DESKTOP, Machine, NEWEST, RESTRICTED};

fn lacking(plan: &Plan) -> Vec<Guarantee> {
    Guarantee::defaults()
        .filter(|&guarantee| !plan.holds(guarantee))
        .collect()
}

fn variable<'a>(plan: &'a Plan, name: &str) -> Option<&'a str> {
    plan.env.get(OsStr::new(name))?.to_str()
}

#[test]
fn each_host_reports_exactly_the_guarantees_that_it_lacks() {
    let machine = Machine::new();
    for kernel in [NEWEST, DESKTOP] {
        let plan = machine.plan(&["true"], kernel).unwrap();
        assert_eq!(lacking(&plan), []);
        assert!(plan.report.notices.is_empty());
    }
    let plan = machine.plan(&["true"], RESTRICTED).unwrap();
    assert_eq!(
        lacking(&plan),
        [Guarantee::Metadata, Guarantee::Protect, Guarantee::Signals]
    );
    assert!(plan.report.notices[0].contains("metadata, protect, signals"));
}

#[test]
fn the_broker_does_only_what_the_kernel_cannot() {
    use Duty::*;
    let machine = Machine::new();
    let duties = |words: &[&str], kernel| {
        let broker = machine.plan(words, kernel).unwrap().report.host.broker;
        broker.map(|broker| Vec::from_iter(broker.duties))
    };
    for words in [&["true"][..], &["--strict", "--allow-port", "81", "true"]] {
        assert_eq!(duties(words, NEWEST), None);
        let on_a_desktop = duties(words, DESKTOP).unwrap();
        assert!(on_a_desktop.contains(&Sockets));
        for duty in [Network, Signals, Metadata, Writes] {
            assert!(!on_a_desktop.contains(&duty), "{duty}");
        }
    }
    let by_default = [Sockets, SocketMoves, SystemV];
    assert_eq!(duties(&["true"], RESTRICTED).unwrap(), by_default);
    let strict = duties(&["--strict", "true"], RESTRICTED).unwrap();
    assert_eq!(strict[3..], [Priorities, Signals, Metadata, Writes]);
    assert_eq!(duties(&["--without", "sockets", "true"], RESTRICTED), None);
}

#[test]
fn strict_refuses_what_is_lacking_unless_each_is_waived() {
    let machine = Machine::new();
    let words = ["--strict", "--no-broker", "--without", "signals", "true"];
    let refused = machine.plan(&words, RESTRICTED);
    let expected = [Guarantee::Metadata, Guarantee::Protect];
    assert!(matches!(refused, Err(PlanError::StrictUnmet(lacking, _)) if lacking == expected));

    let waived = "signals,metadata,protect";
    let words = ["--strict", "--no-broker", "--without", waived, "true"];
    assert!(machine.plan(&words, RESTRICTED).is_ok());
}

#[test]
fn a_requirement_says_why_it_is_not_met() {
    let machine = Machine::new();
    let waived = machine.plan(&["--require", "ipc", "--without", "ipc", "true"], NEWEST);
    assert!(matches!(waived, Err(PlanError::RequiredButWaived { .. })));
    let lacking = machine.plan(&["--require", "signals", "--no-broker", "true"], RESTRICTED);
    assert!(matches!(lacking, Err(PlanError::RequiredButLacking { .. })));
    let open = machine.plan(&["--require", "network", "true"], NEWEST);
    assert!(matches!(open, Err(PlanError::RequiredButOpen { .. })));
}

#[test]
fn a_protected_file_is_mounted_read_only_and_each_directory_above_it_is_pinned() {
    let machine = Machine::new();
    machine.file("work/a/b/file", "");
    let plan = machine
        .plan(&["--protect", "a/b/file", "true"], NEWEST)
        .unwrap();
    let overlays = &plan.mounts.unwrap().overlays;
    for (path, kind) in [
        ("work/a", MountKind::Pin),
        ("work/a/b", MountKind::Pin),
        ("work/a/b/file", MountKind::ReadOnly),
    ] {
        assert_eq!(overlays[&machine.path(path)].kind, kind, "{path}");
    }
    assert!(!overlays.contains_key(&machine.path("work")));
}

#[test]
fn without_mounts_a_default_protection_is_not_reported_and_hiding_is_refused() {
    let machine = Machine::new();
    let envrc = machine.file("work/.envrc", "");
    for (kernel, is_writable) in [(NEWEST, false), (RESTRICTED, true)] {
        let report = machine.plan(&["true"], kernel).unwrap().report;
        let permissions = report.permissions(Viewpoint::Outside);
        assert_eq!(permissions.allows(Operation::Write, &envrc), is_writable);
    }
    let requested = machine.plan(&["--hide", ".envrc", "true"], RESTRICTED);
    assert!(matches!(
        requested,
        Err(PlanError::ProtectionNeedsMounts { .. })
    ));
}

#[test]
fn an_allowlist_gets_a_proxy_with_the_agents_hosts_and_needs_namespaces_or_the_broker() {
    let machine = Machine::new();
    let words = ["--allow-port", "8080", "claude"];
    let plan = machine.plan(&words, DESKTOP).unwrap();
    assert_eq!(plan.report.network.mode, NetworkMode::Allowlist);
    assert_eq!(
        variable(&plan, "HTTPS_PROXY"),
        Some("http://127.0.0.1:61080")
    );
    let proxy = plan.proxy.unwrap();
    assert_eq!(proxy.forwarded_ports, [8080]);
    assert!(
        proxy
            .rules
            .hosts
            .iter()
            .any(|host| host.matches("api.anthropic.com", 443))
    );

    assert!(machine.plan(&words, RESTRICTED).is_ok());
    let refused = machine.plan(&[&["--no-broker"], &words[..]].concat(), RESTRICTED);
    assert!(matches!(refused, Err(PlanError::NoNetworkNamespace(..))));
}

#[test]
fn credentials_are_dropped_from_the_environment_unless_they_are_named() {
    let mut machine = Machine::new();
    machine.caller.env = Environment::from_iter([
        ("COLOUR", "red"),
        ("github_token", "secret"),
        ("NPM_TOKEN", "wanted"),
        ("DATABASE", "postgres://me:secret@db/x"),
        ("GOPROXY", "https://me:secret@proxy.test"),
    ]);
    let plan = machine
        .plan(&["--env", "NPM_TOKEN", "true"], NEWEST)
        .unwrap();
    assert_eq!(plan.report.env.dropped, ["DATABASE", "github_token"]);
    assert_eq!(variable(&plan, "COLOUR"), Some("red"));
    assert_eq!(variable(&plan, "NPM_TOKEN"), Some("wanted"));
    assert_eq!(variable(&plan, "GOPROXY"), Some("https://proxy.test"));
}

#[test]
fn the_agent_is_told_of_exactly_the_directories_that_were_added() {
    let machine = Machine::new();
    let added = machine.dir("added");
    machine.dir("written");
    machine.link("link", "added");
    let words = [
        "--add-dir",
        "../link",
        "--write",
        "../written",
        "claude",
        "-p",
        "--",
        "hi",
    ];
    let plan = machine.plan(&words, NEWEST).unwrap();
    let told: Vec<_> = plan
        .argv
        .iter()
        .filter_map(|word| word.to_str()?.strip_prefix("--add-dir="))
        .collect();
    assert_eq!(told, [added.to_str().unwrap()]);
    assert!(plan.grant.rules.can_write(&added));
}

#[test]
fn an_audit_log_that_the_command_could_write_is_refused() {
    let machine = Machine::new();
    let inside = machine.plan(&["--audit-log", "log", "true"], NEWEST);
    assert!(matches!(inside, Err(PlanError::LogExposed(_))));
    let outside = machine
        .plan(&["--audit-log", "../log", "true"], NEWEST)
        .unwrap();
    assert_eq!(outside.logs[0].path, machine.path("log"));
}

#[test]
fn planning_makes_nothing() {
    let machine = Machine::new();
    let plan = machine.plan(&["claude"], NEWEST).unwrap();
    assert!(plan.setup_steps().count() > 0);
    assert_eq!(std::fs::read_dir(machine.path("home")).unwrap().count(), 0);
}
