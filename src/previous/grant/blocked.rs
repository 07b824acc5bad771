//! The directories that are never granted by accident.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Access;
use crate::previous::caller::{Caller, account_home, path_var};
use crate::previous::fs::{self, within};
use crate::previous::policy::{Layer, Policy};
use crate::previous::proxy::HostPattern;
use crate::previous::store::Store;
use crate::previous::text::show;

/// Blocked themselves; what lies beneath them is allowed.
const BROAD: &str = "/ /usr /run /var /tmp /root /dev/shm /private/var /private/tmp";
/// Blocked for writing, with everything beneath.
const SYSTEM: &str = "/etc /private/etc /proc /sys /boot /dev /bin /sbin /lib /lib32 /lib64 /libx32 \
    /usr/bin /usr/sbin /usr/lib /usr/lib32 /usr/lib64 /usr/libexec /usr/local/bin /usr/local/sbin /usr/local/lib";
/// In home. Blocked for writing with everything beneath, and for reading as a whole.
const CREDENTIALS: &str = ".ssh .aws .gnupg .azure .kube .docker .password-store .pki .mozilla \
    .config/gcloud .config/gh .config/op .config/sops .config/google-chrome .config/chromium .local/share/keyrings";

#[derive(Clone, PartialEq, Eq)]
enum Kind {
    Broad,
    System,
    Credentials,
    /// The launcher's own configuration or state.
    Launcher,
    /// By the policy at this place.
    Policy(String),
}

pub struct Blocked {
    paths: Vec<(fs::Resolved, Kind)>,
    except: Vec<PathBuf>,
    homes: Vec<PathBuf>,
    /// The system ceiling's workspace roots.
    roots: Option<Vec<PathBuf>>,
    /// The system ceiling's hosts.
    hosts: Option<Vec<HostPattern>>,
}

impl Blocked {
    pub fn new(policy: &Policy, caller: &Caller, store: &Store, finder: &fs::Finder) -> Self {
        let resolve = |path: &Path| {
            finder
                .resolve(path)
                .unwrap_or_else(|_| fs::Resolved::planned(path))
        };
        let mut paths = Vec::new();
        let mut add = |path: &Path, kind| paths.push((resolve(path), kind));
        for (path, origin) in &policy.block {
            add(path, Kind::Policy(origin.to_string()));
        }
        BROAD
            .split(' ')
            .for_each(|path| add(path.as_ref(), Kind::Broad));
        SYSTEM
            .split(' ')
            .for_each(|path| add(path.as_ref(), Kind::System));
        let runtime = PathBuf::from(format!("/run/user/{}", nix::unistd::geteuid()));
        path_var("XDG_RUNTIME_DIR")
            .iter()
            .chain([&runtime])
            .for_each(|dir| add(dir, Kind::Broad));
        // Orchestrators often move HOME, which must not open the real one.
        let real = account_home()
            .filter(|real| Some(real) != caller.home.as_ref())
            .and_then(|real| fs::existing(&real));
        let real = real.filter(|real| {
            real.path
                .metadata()
                .is_ok_and(|meta| meta.uid() == nix::unistd::geteuid().as_raw())
        });
        let homes: Vec<_> = caller
            .home
            .iter()
            .cloned()
            .chain(real.map(|real| real.path))
            .filter(|home| home.parent().is_some())
            .collect();
        for home in &homes {
            home.ancestors()
                .skip(1)
                .for_each(|dir| add(dir, Kind::Broad));
            CREDENTIALS
                .split(' ')
                .for_each(|name| add(&home.join(name), Kind::Credentials));
        }
        caller
            .config_dir()
            .iter()
            .chain(store.roots())
            .for_each(|dir| add(dir, Kind::Launcher));
        let resolve_all = |paths: &[PathBuf]| paths.iter().map(|path| resolve(path).path).collect();
        let roots = policy.ceiling.roots.as_deref().map(resolve_all);
        Self {
            paths,
            except: resolve_all(&policy.except),
            homes,
            roots,
            hosts: policy.ceiling.hosts.clone(),
        }
    }

    /// Why `layer` may not grant `access` to `found`, if it may not.
    pub fn objection(&self, found: &fs::Resolved, access: Access, layer: Layer) -> Option<String> {
        let path = &*found.path;
        let excepted = self.except.iter().any(|dir| within(path, dir));
        let trusted = matches!(layer, Layer::System | Layer::User);
        for (blocked, kind) in &self.paths {
            // Comparing inodes also catches a bind mount of a blocked directory.
            let is = path.as_os_str() == blocked.path.as_os_str()
                || (found.inode.is_some() && found.inode == blocked.inode);
            let beneath = is || within(path, &blocked.path);
            let holds = !beneath && within(&blocked.path, path);
            let exposes = is || (holds && blocked.inode.is_some());
            let objects = match (kind, access) {
                (Kind::Policy(_), Access::Write) => beneath || holds,
                // A grant from a policy is carved around the path instead.
                (Kind::Policy(_), _) => beneath || (holds && layer == Layer::Flag),
                (Kind::Broad, Access::Write) => is,
                (Kind::System, Access::Write) => {
                    is || (beneath && !excepted && !within(path, "/dev/shm".as_ref()))
                }
                (Kind::Credentials, Access::Write) => (beneath && !excepted) || holds,
                (Kind::Launcher, Access::Write) => beneath || holds,
                (Kind::Credentials | Kind::Launcher, Access::Read) => {
                    exposes && !trusted && !excepted
                }
                _ => false,
            };
            if objects {
                let relation = match (is, beneath) {
                    (true, _) => "it is".to_owned(),
                    (_, true) => format!("it lies in {},", show(&blocked.path)),
                    _ => format!("it contains {},", show(&blocked.path)),
                };
                return Some(format!("{relation} {}", kind.advice()));
            }
        }
        let holds_home = path == Path::new("/") || self.homes.iter().any(|home| within(home, path));
        if access == Access::Read && holds_home && !trusted {
            return Some(format!("it contains {}", Kind::Credentials.advice()));
        }
        None
    }

    /// Why the system ceiling does not let `path` be worked in, if it does not.
    pub fn outside_roots(&self, path: &Path, layer: Layer) -> Option<String> {
        let roots = self.roots.as_ref()?;
        // Agents' state: a dot-directory of the real home, wherever a variable might point.
        let is_state = |home: PathBuf| {
            let rest = fs::existing(&home).and_then(|home| path.strip_prefix(home.path).ok());
            rest.is_some_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."))
        };
        let allowed = layer == Layer::System
            || roots.iter().any(|root| within(path, root))
            || (layer == Layer::BuiltIn && account_home().is_some_and(is_state));
        let remedy = || match &roots[..] {
            [] => "it lists none, so ask its administrator".into(),
            _ => format!(
                "work under {}",
                roots.iter().map(show).collect::<Vec<_>>().join(", ")
            ),
        };
        (!allowed).then(|| {
            format!(
                "it is outside the system policy's workspace roots; {}",
                remedy()
            )
        })
    }

    /// Whether the system ceiling rules `host` out.
    pub fn outside_hosts(&self, host: &HostPattern) -> bool {
        self.hosts
            .as_ref()
            .is_some_and(|hosts| !host.is_among(hosts))
    }

    pub fn is_home(&self, path: &Path) -> bool {
        self.homes.iter().any(|home| home == path)
    }

    /// Whether `path` is itself blocked, or lies in a tree that a policy blocks.
    pub fn is_listed(&self, path: &Path) -> bool {
        let by_policy = |kind: &Kind| matches!(kind, Kind::Policy(_));
        self.paths.iter().any(|(blocked, kind)| {
            blocked.path == path || (by_policy(kind) && within(path, &blocked.path))
        })
    }

    /// Whether `path` is in a directory of credentials, or of the launcher's own files.
    pub fn is_credential(&self, path: &Path) -> bool {
        let secret = |kind: &Kind| matches!(kind, Kind::Credentials | Kind::Launcher);
        self.paths
            .iter()
            .any(|(blocked, kind)| secret(kind) && within(path, &blocked.path))
    }

    /// The paths beneath `dir` that a policy blocks.
    pub fn holes(&self, dir: &Path) -> Vec<PathBuf> {
        let by_policy = self
            .paths
            .iter()
            .filter(|(_, kind)| matches!(kind, Kind::Policy(_)));
        by_policy
            .map(|(hole, _)| &hole.path)
            .filter(|hole| within(hole, dir))
            .cloned()
            .collect()
    }
}

impl Kind {
    fn advice(&self) -> String {
        match self {
            Self::Broad => {
                "a blocked directory, too broad to grant; choose a project directory beneath it"
                    .into()
            }
            Self::System => {
                "a blocked system directory; use --read, or `except` a subtree in your user policy"
                    .into()
            }
            Self::Credentials => {
                "a blocked credential directory; --read one file or subdirectory instead".into()
            }
            Self::Launcher => {
                "a blocked directory of the launcher's own files; choose a narrower path".into()
            }
            Self::Policy(place) => format!("blocked by {place}; choose another path"),
        }
    }
}
