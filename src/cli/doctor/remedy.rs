//! How to get what a host lacks.

use std::fs;

use crate::host::Namespaces;

pub const FOR_SIGNALS: &str = "boot Linux 6.12 or later";

/// A kernel setting that takes user namespaces away.
struct Switch {
    file: &'static str,
    forbidding_value: &'static str,
    remedy: &'static str,
}

const SWITCHES: [Switch; 3] = [
    Switch {
        file: "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
        forbidding_value: "1",
        remedy: "install the .deb, whose AppArmor profile allows user namespaces",
    },
    Switch {
        file: "/proc/sys/kernel/unprivileged_userns_clone",
        forbidding_value: "0",
        remedy: "sysctl kernel.unprivileged_userns_clone=1",
    },
    Switch {
        file: "/proc/sys/user/max_user_namespaces",
        forbidding_value: "0",
        remedy: "sysctl user.max_user_namespaces=15000",
    },
];

/// The remedy for a guarantee that needs namespaces.
pub fn for_namespaces(namespaces: Namespaces, container: Option<&str>) -> &'static str {
    match namespaces {
        Namespaces::Nested => "none needed, if the outer launch has it",
        Namespaces::SwitchedOff => "leave out --no-namespaces",
        _ if container.is_some() => {
            "allow unshare and the mount calls in the container's seccomp and AppArmor profiles"
        }
        _ => for_host_settings(),
    }
}

fn for_host_settings() -> &'static str {
    for switch in SWITCHES {
        if let Ok(value) = fs::read_to_string(switch.file)
            && value.trim() == switch.forbidding_value
        {
            return switch.remedy;
        }
    }
    "allow user namespaces in whatever filters this process (systemd: RestrictNamespaces=no)"
}
