//! The directories that are never granted by accident.

use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::base::os_text::OsText;
use crate::base::paths::within;
use crate::base::resolve::{Resolved, Resolver, existing, follow_links};
use crate::host::Caller;
use crate::model::{Access, Layer};
use crate::policy::Policy;
use crate::state::Store;

const BROAD: [&str; 9] = [
    "/",
    "/usr",
    "/run",
    "/var",
    "/tmp",
    "/root",
    "/dev/shm",
    "/private/var",
    "/private/tmp",
];

const SYSTEM: [&str; 21] = [
    "/etc",
    "/private/etc",
    "/proc",
    "/sys",
    "/boot",
    "/dev",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/usr/bin",
    "/usr/sbin",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/bin",
    "/usr/local/sbin",
    "/usr/local/lib",
];

/// These are in the home directory.
const CREDENTIALS: [&str; 16] = [
    ".ssh",
    ".aws",
    ".gnupg",
    ".azure",
    ".kube",
    ".docker",
    ".password-store",
    ".pki",
    ".mozilla",
    ".config/gcloud",
    ".config/gh",
    ".config/op",
    ".config/sops",
    ".config/google-chrome",
    ".config/chromium",
    ".local/share/keyrings",
];

#[derive(Clone, Debug, PartialEq, Eq)]
enum Kind {
    /// It cannot be written as a whole. What lies beneath it can.
    Broad,
    /// Nothing in it can be written.
    System,
    /// Nothing in it can be written, and it cannot be read as a whole.
    Credentials,
    /// The launcher's own configuration or state. It is like credentials, but no `except` makes
    /// it writable.
    Launcher,
    /// Nothing in it can be granted. The text is the place in the policy that says so.
    ByPolicy(String),
}

/// How a path that is asked for lies to a blocked directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Relation {
    Is,
    LiesIn,
    Contains,
}

struct BlockedDir {
    found: Resolved,
    /// Something is there, or it cannot be told that nothing is.
    may_exist: bool,
    kind: Kind,
}

/// Why a path may not be granted.
#[derive(Debug, thiserror::Error)]
pub struct Objection {
    relation: Relation,
    /// The blocked directory, if the message names it.
    dir: Option<OsText>,
    kind: Kind,
}

pub struct Blocked {
    dirs: Vec<BlockedDir>,
    /// Subtrees of the default blocks that may be granted after all.
    except: Vec<PathBuf>,
    /// The launcher's own directories that a variable has moved, and what the ceiling blocks.
    moved_state: Vec<PathBuf>,
    by_ceiling: Vec<PathBuf>,
    homes: Vec<PathBuf>,
    for_root: bool,
}

impl Blocked {
    pub fn new(policy: &Policy, caller: &Caller, store: &Store, resolver: &Resolver) -> Self {
        let homes = homes_of(caller);
        let mut dirs = Vec::new();
        let mut block = |path: &Path, kind: Kind| dirs.push(BlockedDir::new(path, kind, resolver));

        for named in &policy.block {
            block(&named.path, Kind::ByPolicy(named.origin.to_string()));
        }
        for path in BROAD {
            block(Path::new(path), Kind::Broad);
        }
        for path in SYSTEM {
            block(Path::new(path), Kind::System);
        }
        if let Some(runtime_dir) = caller.env.path("XDG_RUNTIME_DIR") {
            block(runtime_dir, Kind::Broad);
        }
        block(Path::new(&format!("/run/user/{}", caller.uid)), Kind::Broad);
        for home in &homes {
            for above in home.ancestors().skip(1) {
                block(above, Kind::Broad);
            }
            for name in CREDENTIALS {
                block(&home.join(name), Kind::Credentials);
            }
        }
        for dir in caller.config_dir().iter().chain(store.roots()) {
            block(dir, Kind::Launcher);
        }
        if let Some(orchestrators) = caller.orchestrators_dirs() {
            block(&orchestrators.state, Kind::Launcher);
            block(&orchestrators.cache, Kind::Launcher);
        }

        let resolved = |path: &PathBuf| as_far_as_possible(path, resolver);
        let by_ceiling: Vec<_> = policy.ceiling.blocks.iter().map(resolved).collect();
        let mut moved_state = Vec::new();
        if !by_ceiling.is_empty() {
            moved_state = moved_state_roots(caller, store);
        }
        Self {
            dirs,
            except: policy.except.iter().map(resolved).collect(),
            moved_state,
            by_ceiling,
            homes,
            for_root: caller.uid.is_root(),
        }
    }

    /// Why `layer` may not grant `access` to `found`, if it may not.
    pub fn objection(&self, found: &Resolved, access: Access, layer: Layer) -> Option<Objection> {
        let path = &found.path;
        let is_excepted = self.except.iter().any(|dir| within(path, dir));
        for dir in &self.dirs {
            let Some(relation) = dir.relation_of(found) else {
                continue;
            };
            let objects = match access {
                Access::Write => dir.objects_to_writing(path, relation, is_excepted),
                _ => dir.objects_to_other(access, relation, layer, is_excepted),
            };
            if objects {
                return Some(Objection {
                    relation,
                    dir: (relation != Relation::Is).then(|| OsText::from(&dir.found.path)),
                    kind: dir.kind.clone(),
                });
            }
        }

        // A home may get a directory of credentials at any time.
        let holds_home = path == Path::new("/") || self.homes.iter().any(|home| within(home, path));
        if access == Access::Read && holds_home && !layer.is_configuration() {
            return Some(Objection {
                relation: Relation::Contains,
                dir: None,
                kind: Kind::Credentials,
            });
        }
        None
    }

    /// Why the broad directory `found` may not be written as a whole, even if a policy asks for that.
    pub fn objection_to_sharing(&self, found: &Resolved) -> Option<Objection> {
        let mut others = self.dirs.iter().filter(|dir| dir.kind != Kind::Broad);
        others.find_map(|dir| {
            Some(Objection {
                relation: dir.relation_of(found)?,
                dir: Some(OsText::from(&dir.found.path)),
                kind: dir.kind.clone(),
            })
        })
    }

    /// The directory that the ceiling blocks, if a variable has moved one of the launcher's own
    /// places into it or over it.
    pub(super) fn ceiling_over_state(&self, place: &Path) -> Option<&PathBuf> {
        if !self.moved_state.iter().any(|root| within(place, root)) {
            return None;
        }
        let mut blocked = self.by_ceiling.iter();
        blocked.find(|dir| within(place, dir) || within(dir, place))
    }

    pub fn is_home(&self, path: &Path) -> bool {
        self.homes.iter().any(|home| home == path)
    }

    /// Whether the caller is root, who can read root's files even without capabilities.
    pub(super) fn is_for_root(&self) -> bool {
        self.for_root
    }

    /// Whether `path` is itself blocked, or lies in a tree that a policy blocks.
    pub fn is_listed(&self, path: &Path) -> bool {
        self.dirs.iter().any(|dir| match dir.kind {
            Kind::ByPolicy(_) => within(path, &dir.found.path),
            _ => path.as_os_str() == dir.found.path.as_os_str(),
        })
    }

    /// Whether `path` lies in a directory of credentials, or of the launcher's own files.
    pub fn is_credential(&self, path: &Path) -> bool {
        self.dirs.iter().any(|dir| {
            matches!(dir.kind, Kind::Credentials | Kind::Launcher) && within(path, &dir.found.path)
        })
    }

    /// The paths beneath `top` that a policy blocks.
    pub(super) fn by_policy_beneath(&self, top: &Path) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for dir in &self.dirs {
            if matches!(dir.kind, Kind::ByPolicy(_)) && within(&dir.found.path, top) {
                paths.push(dir.found.path.clone());
            }
        }
        paths
    }
}

impl BlockedDir {
    fn new(path: &Path, kind: Kind, resolver: &Resolver) -> Self {
        let (found, may_exist) = match resolver.resolve(path) {
            Ok(found) => {
                let exists = found.exists();
                (found, exists)
            }
            Err(_) => (
                Resolved::unchecked(as_far_as_possible(path, resolver)),
                true,
            ),
        };
        Self {
            found,
            may_exist,
            kind,
        }
    }

    fn relation_of(&self, other: &Resolved) -> Option<Relation> {
        // Comparing inodes also catches a bind mount of the blocked directory.
        let is_same_inode = other.exists() && other.inode == self.found.inode;
        if is_same_inode || other.path.as_os_str() == self.found.path.as_os_str() {
            Some(Relation::Is)
        } else if within(&other.path, &self.found.path) {
            Some(Relation::LiesIn)
        } else if within(&self.found.path, &other.path) {
            Some(Relation::Contains)
        } else {
            None
        }
    }

    fn objects_to_writing(&self, path: &Path, relation: Relation, is_excepted: bool) -> bool {
        match (&self.kind, relation) {
            (Kind::ByPolicy(_) | Kind::Launcher, _) => true,
            (Kind::Broad | Kind::System, Relation::Is) => true,
            (Kind::Broad, _) | (Kind::System, Relation::Contains) => false,
            (Kind::System, Relation::LiesIn) => {
                !is_excepted && !within(path, Path::new("/dev/shm"))
            }
            (Kind::Credentials, Relation::Contains) => true,
            (Kind::Credentials, _) => !is_excepted,
        }
    }

    fn objects_to_other(
        &self,
        access: Access,
        relation: Relation,
        layer: Layer,
        is_excepted: bool,
    ) -> bool {
        match &self.kind {
            // A policy's grant is carved around the blocked path instead.
            Kind::ByPolicy(_) => relation != Relation::Contains || layer == Layer::Flag,
            Kind::Credentials | Kind::Launcher if access == Access::Read => {
                let exposes_all = match relation {
                    Relation::Is => true,
                    Relation::Contains => self.may_exist,
                    Relation::LiesIn => false,
                };
                exposes_all && !layer.is_configuration() && !is_excepted
            }
            _ => false,
        }
    }
}

/// Where `path` leads. If a directory on the way is closed, the links before it still count.
fn as_far_as_possible(path: &Path, resolver: &Resolver) -> PathBuf {
    let found = resolver.resolve(path).or_else(|_| follow_links(path));
    found.map_or_else(|_| path.to_owned(), |found| found.path)
}

/// The launcher's directories that are not where they would be without any variable.
fn moved_state_roots(caller: &Caller, store: &Store) -> Vec<PathBuf> {
    let mut usual = Vec::new();
    if let Some(home) = caller.account_home.as_ref().and_then(existing) {
        usual.push(home.path.join(".local/state/inbounds"));
    }
    for temp in ["/tmp", "/var/tmp"].into_iter().filter_map(existing) {
        usual.push(temp.path.join(format!("inbounds-{}", caller.uid)));
    }
    let moved = store.roots().filter(|root| !usual.contains(root));
    moved.cloned().collect()
}

/// The caller's home directory, and the account's if that is another. Orchestrators often move
/// HOME, which must not open the real one.
fn homes_of(caller: &Caller) -> Vec<PathBuf> {
    let mut homes = Vec::from_iter(caller.home.clone());
    if caller.account_home != caller.home
        && let Some(real) = caller.account_home.as_ref().and_then(existing)
        && real.path != Path::new("/")
        && real
            .path
            .metadata()
            .is_ok_and(|meta| meta.uid() == caller.uid.as_raw())
    {
        homes.push(real.path);
    }
    homes
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self.relation {
            Relation::Is => "it is ",
            Relation::LiesIn => "it lies in ",
            Relation::Contains => "it contains ",
        })?;
        if let Some(dir) = &self.dir {
            write!(f, "{dir}, ")?;
        }
        f.write_str(match &self.kind {
            Kind::Broad => {
                "a blocked directory, too broad to grant; choose a project directory beneath it"
            }
            Kind::System => {
                "a blocked system directory; use --read, or `except` a subtree in your user policy"
            }
            Kind::Credentials => {
                "a blocked credential directory; --read one file or subdirectory instead"
            }
            Kind::Launcher => {
                "a blocked directory of the launcher's own files; choose a narrower path"
            }
            Kind::ByPolicy(place) => return write!(f, "blocked by {place}; choose another path"),
        })
    }
}
