//! What one launch's bounds allow at a path that the broker has resolved.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::lookup::{FileId, Held};
use super::reach::Reach;
use crate::base::os_text::OsText;
use crate::base::paths::{upwards, within};
use crate::model::{Access, Bounds, Guarantee, Operation, Permissions, ProtectedPath};

pub struct CheckedBounds {
    guarantees: Vec<Guarantee>,
    /// The grants alone, without what is protected in them.
    grants: Permissions,
    protected: Vec<Spellings>,
    withheld: Vec<OsText>,
    free: Vec<FileId>,
    shared_cache: Option<OsText>,
    /// The sockets that are granted by name. Like Landlock, the broker goes by their inodes, which
    /// it keeps open so that no other file can get their numbers.
    named_sockets: Vec<(FileId, Held)>,
    /// `None` if the launch may connect to any socket.
    pub reach: Option<Reach>,
    pub shares_system_v: bool,
}

/// A protected path as it is written, and as a file system that ignores case would see it.
struct Spellings {
    exact: ProtectedPath,
    folded: ProtectedPath,
}

impl CheckedBounds {
    pub fn new(bounds: Bounds) -> nix::Result<Self> {
        let guards_sockets = bounds.guarantees.contains(&Guarantee::Sockets);
        let reach = guards_sockets.then(|| Reach::new(&bounds.grants));
        let mut grants = Permissions::none();
        let mut named_sockets = Vec::new();
        for granted in bounds.grants {
            match granted.access {
                Access::Socket => named_sockets.extend(Held::socket_at(&granted.path)),
                _ => grants.add(granted),
            }
        }
        let spellings = |exact: ProtectedPath| Spellings {
            folded: ProtectedPath {
                path: OsText::from(&fold(&exact.path)),
                ..exact.clone()
            },
            exact,
        };
        Ok(Self {
            guarantees: bounds.guarantees,
            grants,
            protected: bounds.protected.into_iter().map(spellings).collect(),
            withheld: bounds.withheld,
            free: Vec::from_iter(bounds.free.iter().filter_map(|dir| id_at(dir).ok()?)),
            shared_cache: bounds.shared_cache,
            named_sockets,
            reach: reach.transpose()?,
            shares_system_v: bounds.shares_system_v,
        })
    }

    pub fn holds(&self, guarantee: Guarantee) -> bool {
        self.guarantees.contains(&guarantee)
    }

    /// Whether Landlock refuses the command's own writes at `path`.
    pub fn withholds(&self, path: &Path) -> bool {
        self.withheld.iter().any(|dir| within(path, dir))
    }

    /// Whether the broker could do no write beneath `dir` that the command cannot do by itself.
    pub fn leaves_free(&self, dir: FileId) -> bool {
        self.withheld.is_empty() || self.free.contains(&dir)
    }

    /// Whether `path` lies in the cache that worktrees share.
    pub fn shares(&self, path: &Path) -> bool {
        let cache = self.shared_cache.as_ref();
        cache.is_some_and(|cache| within(path, cache))
    }

    pub fn grants_writing(&self, path: &Path) -> bool {
        self.grants.allows(Operation::Write, path)
    }

    /// Whether the launch may connect to `socket`, whoever has made it.
    pub fn grants_connecting(&self, socket: &Held, id: FileId) -> bool {
        let is_named = self.named_sockets.iter().any(|(named, _)| *named == id);
        is_named || self.reach.as_ref().is_none_or(|reach| reach.covers(socket))
    }

    pub fn protects(&self, path: &Path) -> bool {
        if self.protected.is_empty() {
            return false;
        }
        let folded = fold(path);
        self.protected.iter().any(|each| {
            let is_alias = |matched| may_be_alias(path, matched, &each.exact);
            each.exact.covers(path) || each.folded.match_in(&folded).is_some_and(is_alias)
        })
    }

    /// Whether something is protected beneath `path`. Only an ordinary directory may be put there,
    /// and it cannot be moved, or the protected name would lead to another file.
    pub fn leads_to_protected(&self, path: &Path) -> bool {
        if self.protected.is_empty() {
            return false;
        }
        let path = fold(path);
        let mut protected = self.protected.iter().map(|each| &*each.folded.path);
        protected.any(|beneath| beneath != path && within(beneath, &path))
    }
}

/// The start of `path` is spelt nearly as `protected` is, and is `matched` when folded. It counts as
/// protected unless the files show that this file system tells the two apart.
fn may_be_alias(path: &Path, matched: &Path, protected: &ProtectedPath) -> bool {
    let extra_names = upwards(path).count() - upwards(matched).count();
    let Some(spelt) = upwards(path)
        .nth(extra_names)
        .filter(|_| !protected.pattern)
    else {
        return true;
    };
    match (id_at(spelt), id_at(&protected.path)) {
        (Ok(one), Ok(other)) => one == other,
        _ => true,
    }
}

/// `None` if nothing is there.
fn id_at(path: &Path) -> io::Result<Option<FileId>> {
    match path.symlink_metadata() {
        Ok(found) => Ok(Some((found.dev(), found.ino()))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// `path` without the differences that some file system ignores: case, characters that have no
/// width, and dots or spaces at the end of a name.
fn fold(path: &Path) -> PathBuf {
    let mut folded = Vec::new();
    for name in path
        .as_os_str()
        .as_bytes()
        .split(|&byte| byte == b'/')
        .skip(1)
    {
        folded.push(b'/');
        let start = folded.len();
        if name.is_ascii() {
            folded.extend(name.iter().map(u8::to_ascii_lowercase));
        } else {
            let text = String::from_utf8_lossy(name).replace(has_no_width, "");
            folded.extend(text.to_uppercase().to_lowercase().bytes());
        }
        while folded.len() > start + 1 && matches!(folded.last(), Some(b'.' | b' ')) {
            folded.pop();
        }
        // Every name stays a name, so that both spellings have the same depth.
        if folded.len() == start && !name.is_empty() {
            folded.push(b' ');
        }
    }
    OsStr::from_bytes(&folded).into()
}

fn has_no_width(character: char) -> bool {
    matches!(
        character,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
            | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
    )
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::Source;

    fn protecting(dir: &Path, names: &[&str]) -> CheckedBounds {
        let protected = names.iter().map(|name| ProtectedPath {
            private_view: None,
            path: OsText::from(&dir.join(name)),
            hidden: false,
            source: Source::Git,
            pattern: name.contains('*'),
        });
        CheckedBounds::new(Bounds {
            protected: protected.collect(),
            ..Bounds::default()
        })
        .unwrap()
    }

    #[test]
    fn a_name_that_does_not_exist_is_protected_in_every_spelling() {
        let dir = Path::new("/nowhere");
        let bounds = protecting(dir, &[".vscode/tasks.json", "*.pem"]);
        for name in [
            ".vscode/tasks.json",
            ".VSCode/Tasks.JSON",
            ".vscode./tasks.json. ",
            ".vs\u{200c}code/ta\u{17f}\u{212a}s.json/beneath",
            "key.pem",
            "key.PEM/beneath",
        ] {
            assert!(bounds.protects(&dir.join(name)), "{name}");
        }
        for name in [".vscode", ".vscode/tasks.jsonc", "sub/key.pem", "\u{200c}"] {
            assert!(!bounds.protects(&dir.join(name)), "{name}");
        }
        assert!(bounds.leads_to_protected(&dir.join(".VSCODE")));
        assert!(!bounds.leads_to_protected(&dir.join("src")));
    }

    #[test]
    fn another_spelling_is_free_where_the_file_system_tells_it_apart() {
        let dir = tempfile::tempdir().unwrap();
        let bounds = protecting(dir.path(), &["Makefile"]);
        fs::write(dir.path().join("Makefile"), "").unwrap();
        assert!(!bounds.protects(&dir.path().join("makefile")));

        // A second name for the same file is what such a file system would show.
        fs::hard_link(dir.path().join("Makefile"), dir.path().join("MAKEFILE")).unwrap();
        assert!(bounds.protects(&dir.path().join("MAKEFILE")));
    }
}
