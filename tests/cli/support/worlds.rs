//! The worlds that a test runs in. A test that is left with none says so, and fails in CI.

use std::path::Path;

use super::{Host, User, World, cannot_run, is_real_root, mounts_work};

/// What a test asks of a world.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    /// The commands run as this user.
    User(User),
    /// Landlock has at least this ABI.
    Abi(u32),
    /// The launcher may make namespaces, and can.
    Namespaces,
    /// The test can cover system paths in a mount namespace of its own.
    OwnMounts,
    /// Root started the tests, so they can give files away and make devices.
    RealRoot,
    /// This program is in /usr/bin.
    Program(&'static str),
}

impl Need {
    /// Whether the test is about this kind of world at all.
    fn applies_to(self, case: Case) -> bool {
        match self {
            Need::User(user) => case.user == user,
            Need::Abi(abi) => case.host.abi() >= abi,
            Need::Namespaces => case.host.namespaces,
            Need::OwnMounts | Need::RealRoot | Need::Program(_) => true,
        }
    }

    /// Whether the machine that runs the tests provides it.
    fn is_available(self, user: User) -> bool {
        match self {
            Need::User(User::Root) => is_real_root() || mounts_work(User::Plain),
            Need::User(User::Plain) | Need::Abi(_) => true,
            Need::Namespaces => mounts_work(user),
            Need::OwnMounts => is_real_root() || mounts_work(user),
            Need::RealRoot => is_real_root(),
            Need::Program(name) => Path::new("/usr/bin").join(name).exists(),
        }
    }
}

#[derive(Clone, Copy)]
struct Case {
    user: User,
    host: Host,
}

/// Worlds to loop over, each made when its turn comes.
///
/// This is not an `Iterator`, so that it has no `filter`, which could leave a test with no cases
/// in silence. Use `needing`.
#[must_use]
pub struct Worlds(Vec<Case>);

impl Worlds {
    /// Keeps the worlds that meet the need. Calls `cannot_run` if this machine lacks something for
    /// one of them, or if none is left.
    #[track_caller]
    pub fn needing(self, need: Need) -> Worlds {
        let mut kept = Vec::new();
        let mut unavailable = false;
        for case in self.0 {
            if !need.applies_to(case) {
                continue;
            }
            if need.is_available(case.user) {
                kept.push(case);
            } else {
                unavailable = true;
            }
        }
        if unavailable || kept.is_empty() {
            cannot_run(&format!("it needs {need:?}"));
        }
        Worlds(kept)
    }

    /// Prepares each world before the test gets it.
    pub fn map<T>(self, prepare: impl FnMut(World) -> T) -> impl Iterator<Item = T> {
        self.into_iter().map(prepare)
    }
}

impl IntoIterator for Worlds {
    type Item = World;
    type IntoIter = Box<dyn Iterator<Item = World>>;

    fn into_iter(self) -> Self::IntoIter {
        let cases = self.0.into_iter();
        Box::new(cases.map(|case| World::new(case.user, case.host)))
    }
}

impl World {
    /// Root and the unprivileged user on this host as it is.
    #[track_caller]
    pub fn users() -> Worlds {
        World::on([Host::NEWEST])
    }

    /// Both users, with and without namespaces.
    #[track_caller]
    pub fn each() -> Worlds {
        World::on([Host::NEWEST, Host::CONTAINER])
    }

    /// Both users on the newest, the desktop and the restricted host.
    #[track_caller]
    pub fn three_hosts() -> Worlds {
        World::on([Host::NEWEST, Host::DESKTOP, Host::RESTRICTED])
    }

    /// Both users on every kind of host.
    #[track_caller]
    pub fn matrix() -> Worlds {
        World::on(Host::all())
    }

    /// Both users on these hosts.
    #[track_caller]
    pub fn on(hosts: impl IntoIterator<Item = Host>) -> Worlds {
        let mut users = vec![User::Plain];
        if Need::User(User::Root).is_available(User::Root) {
            users.push(User::Root);
        } else {
            cannot_run("the cases for root need root or user namespaces");
        }
        let mut cases = Vec::new();
        for host in hosts {
            for &user in &users {
                cases.push(Case { user, host });
            }
        }
        if cases.is_empty() {
            cannot_run("no host is left");
        }
        Worlds(cases)
    }

    /// Whether this world meets the need. If not, it calls `cannot_run`.
    #[track_caller]
    pub fn meets(&self, need: Need) -> bool {
        let case = Case {
            user: self.user,
            host: self.host,
        };
        !Worlds(vec![case]).needing(need).0.is_empty()
    }
}
