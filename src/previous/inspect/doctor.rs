//! `inbounds doctor`: what this host can enforce, and how to get the rest.

use std::path::{Path, PathBuf};

use crate::previous::caller::{Caller, var};
use crate::previous::cli::Options;
use crate::previous::error::Result;
use crate::previous::grant::program;
use crate::previous::plan::guarantee::{Guarantee, means};
use crate::previous::policy::file::available;
use crate::previous::policy::schema::Mode;
use crate::previous::sandbox::host::{Probe, landlock_abi};
use crate::previous::text::show;

/// Settings that take user namespaces away: the file, the value that does it, and the remedy.
const SWITCHES: [(&str, &str, &str); 3] = [
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "install the .deb, whose AppArmor profile allows user namespaces",
    ),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "sysctl kernel.unprivileged_userns_clone=1",
    ),
    (
        "user/max_user_namespaces",
        "0",
        "sysctl user.max_user_namespaces=15000",
    ),
];

/// Exits with 1 if nothing can be launched here.
pub fn run(max_abi: Option<u32>, no_namespaces: bool) -> Result<(String, u8)> {
    let options = Options {
        max_abi,
        no_namespaces,
        ..Options::default()
    };
    let caller = Caller::find()?;
    let nested = caller.outer.is_some();
    let host = Probe::start(&options, nested).finish(&options, false);
    let container = container();
    let kernel = nix::sys::utsname::uname()
        .map(|name| format!("Linux {} {}", show(name.release()), show(name.machine())));

    let mut rows = vec![
        ("inbounds", env!("CARGO_PKG_VERSION").to_owned()),
        ("kernel", kernel.unwrap_or("unknown".into())),
    ];
    match &host {
        Ok(host) => {
            let own = landlock_abi()?;
            let used = if own == host.abi {
                String::new()
            } else {
                format!(", used as {}", host.abi)
            };
            let usable = if host.namespaces.usable() {
                "yes"
            } else {
                "no"
            };
            rows.extend([
                ("Landlock", format!("ABI {own}{used}")),
                ("namespaces", format!("{usable} ({})", host.namespaces)),
            ]);
        }
        Err(error) => rows.push((
            "Landlock",
            format!("missing, so nothing can be launched: {error}"),
        )),
    }
    rows.push((
        "container",
        container.clone().unwrap_or("none found".into()),
    ));
    let agents = agents(&caller);
    rows.extend(agents.is_empty().then(|| ("agents", "none on PATH".into())));
    rows.extend(
        agents
            .iter()
            .map(|(name, path)| ("agent", format!("{name} ({})", show(path)))),
    );
    let mut lines: Vec<_> = rows
        .iter()
        .map(|(name, value)| format!("{name:<11} {value}"))
        .collect();

    if let Ok(host) = &host {
        let namespaces = match () {
            _ if nested => "none needed, if the outer launch has it".to_owned(),
            _ if no_namespaces => "leave out --no-namespaces".to_owned(),
            _ => namespace_remedy(container.is_some()),
        };
        let mut row = |name: &dyn ToString, (holds, detail): (bool, String), remedy: &str| {
            lines.push(format!(
                "{:<11} {:<4} {detail}",
                name.to_string(),
                if holds { "yes" } else { "NO" }
            ));
            lines.extend((!holds).then(|| format!("{:16} remedy: {remedy}", "")));
        };
        for name in Guarantee::DEFAULT {
            let remedy = if name == Guarantee::Signals {
                "boot Linux 6.12 or later"
            } else {
                &namespaces
            };
            row(&name, means(name, host, Mode::Open), remedy);
        }
        row(
            &Guarantee::Network,
            (true, "seccomp, with --net none".into()),
            "",
        );
        let isolated = Probe::start(&options, nested)
            .finish(&options, true)?
            .namespaces;
        let detail = match isolated.usable() {
            true => means(Guarantee::Network, host, Mode::Allowlist).1,
            false => format!("needs a network namespace ({isolated})"),
        };
        row(&"allowlists", (isolated.usable(), detail), &namespaces);
        lines.insert(rows.len(), String::new());
        lines.push("\n`inbounds verify` tries each guarantee for real.".into());
    }
    Ok((lines.join("\n") + "\n", host.is_err().into()))
}

fn namespace_remedy(in_container: bool) -> String {
    let is_set = |file: &str, value| {
        std::fs::read_to_string(Path::new("/proc/sys").join(file))
            .is_ok_and(|text| text.trim() == value)
    };
    match SWITCHES.iter().find(|(file, value, _)| is_set(file, *value)) {
        _ if in_container => "allow unshare and the mount calls in the container's seccomp and AppArmor profiles",
        Some((_, _, remedy)) => remedy,
        None => "allow user namespaces in whatever filters this process (systemd: RestrictNamespaces=no)",
    }
    .to_owned()
}

fn container() -> Option<String> {
    let marks = [("/.dockerenv", "docker"), ("/run/.containerenv", "podman")];
    let marked = marks
        .iter()
        .find(|(file, _)| Path::new(file).exists())
        .map(|(_, name)| name.to_string());
    var("KUBERNETES_SERVICE_HOST")
        .map(|_| "kubernetes".into())
        .or(marked)
        .or(var("container").map(show))
}

/// The agents that have a policy and a program on PATH. None of them is run.
fn agents(caller: &Caller) -> Vec<(String, PathBuf)> {
    let names = available(caller)
        .into_iter()
        .filter(|(group, ..)| group == "agents")
        .map(|(_, name, _)| name);
    names
        .filter_map(|name| {
            program::find(name.as_ref(), "/".as_ref())
                .ok()
                .map(|path| (name, path))
        })
        .collect()
}
