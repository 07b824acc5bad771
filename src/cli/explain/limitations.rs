//! What fails in a launch whatever is granted, in the words of `doctor`, `trace` and `why`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::base::paths::within;
use crate::base::pattern;

/// The first Landlock ABI that can allow a rename or a link from one directory to another.
pub const ABI_REPARENTING: u32 = 2;

pub const PROGRAMS_OF_32_BITS: &str =
    "the sandbox kills a 32-bit program (SIGSYS); use a 64-bit build, or run it outside";
pub const REPARENTING: &str = "Landlock ABI 1 refuses a rename or link across directories (EXDEV); \
                               copy the file, or use Linux 5.19 or later";
pub const THREAD_NAMES: &str = "/proc/self/task/N/comm cannot be made writable, and CUDA may need \
                                it (error 304); run such a program outside";
pub const OWNERS: &str = "root has no capabilities inside, so chown fails; leave owners as they \
                          are (tar --no-same-owner, cp --no-preserve=ownership), or use --user";
pub const OTHERS_FILES: &str =
    "root has no capabilities inside, so another user's file modes bind it; use --user";
pub const FAKEOWNER: &str = "Landlock's grants do not work on Docker Desktop's shared folders \
                             (fakeowner); keep the files in a named volume";

pub const TMP: &str = "/tmp";
pub const CLOSED_TMP: &str =
    "/tmp is closed on a host without namespaces; use $TMPDIR, or see the policy `shared-tmp`";

/// Writing this file is how one thread names another.
pub fn is_thread_name(path: &Path) -> bool {
    pattern::fits("/proc/*/comm", path)
}

/// The mounts that this process sees, in the order in which they were made.
pub struct MountTable(Vec<Mount>);

struct Mount {
    point: PathBuf,
    is_fakeowner: bool,
}

impl MountTable {
    /// It is empty without /proc, which costs only an explanation.
    pub fn read() -> Self {
        Self::parse(&std::fs::read("/proc/self/mounts").unwrap_or_default())
    }

    fn parse(table: &[u8]) -> Self {
        let mut mounts = Vec::new();
        for line in table.split(|&byte| byte == b'\n') {
            let fields: Vec<_> = line.split(|&byte| byte == b' ').collect();
            if let [_source, point, kind, ..] = fields[..] {
                mounts.push(Mount {
                    point: unescape(point),
                    is_fakeowner: kind == b"fakeowner",
                });
            }
        }
        Self(mounts)
    }

    pub fn fakeowner_points(&self) -> impl Iterator<Item = &Path> {
        let mounts = self.0.iter().filter(|mount| mount.is_fakeowner);
        mounts.map(|mount| mount.point.as_path())
    }

    pub fn is_on_fakeowner(&self, path: &Path) -> bool {
        let above = self.0.iter().filter(|mount| within(path, &mount.point));
        let nearest = above.max_by_key(|mount| mount.point.as_os_str().len());
        nearest.is_some_and(|mount| mount.is_fakeowner)
    }
}

/// The kernel writes white space and backslashes as a backslash and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut bytes = parts.next().unwrap_or_default().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at(part.len().min(3));
        bytes.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_inside_a_shared_folder_is_not_on_fakeowner() {
        let table = MountTable::parse(
            b"overlay / overlay rw 0 0\n\
              /run/host_mark/Users /my\\040work fakeowner rw,fakeowner 0 0\n\
              /dev/vda1 /my\\040work/target ext4 rw 0 0\n",
        );
        assert!(table.is_on_fakeowner(Path::new("/my work/src")));
        assert!(!table.is_on_fakeowner(Path::new("/my work/target/a")));
        assert!(!table.is_on_fakeowner(Path::new("/my workshop")));
    }
}
