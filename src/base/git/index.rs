//! The paths in git's index.
//!
//! Git checks a path when it adds it, but not when it reads the index. So `git restore .` writes
//! whatever path a command has put there, even one in `.git` or outside the work tree.

/// The lengths of an object's name, in the two formats that a repository can have.
pub const SHA1_BYTES: usize = 20;
pub const SHA256_BYTES: usize = 32;

/// An entry starts with this many numbers about its file.
const STAT_NUMBERS: usize = 10;
const SUBMODULE_MODE: u32 = 0o160000;
const HAS_MORE_FLAGS: u16 = 0x4000;
/// These bits of the flags hold the length of the path. No longer path could be opened.
const LENGTH_BITS: usize = 0xfff;
/// The extension that says where the entries end has this many bytes besides an object's name.
const END_MARK_BYTES: usize = 12;

/// Whether `index` can be shown to name only paths that git itself would have added.
pub fn has_only_ordinary_paths(index: &[u8], hash_bytes: usize) -> bool {
    // With that extension, another one can make git read entries from anywhere in the file.
    let end_mark = index.len().checked_sub(END_MARK_BYTES + 2 * hash_bytes);
    if end_mark.is_some_and(|start| index[start..].starts_with(b"EOIE")) {
        return false;
    }
    visit_entries(index, hash_bytes, |_| {}).is_some()
}

/// What the index remembers of a tracked file.
pub struct Entry<'e> {
    pub path: &'e [u8],
    /// In seconds.
    pub modified: u32,
    pub size: u32,
    pub is_submodule: bool,
}

/// Calls `visit` for each entry. It stops, and returns `None`, at one that git would not have added.
pub fn visit_entries(index: &[u8], hash_bytes: usize, mut visit: impl FnMut(Entry)) -> Option<()> {
    let mut reader = Reader(index);
    let signature = reader.array()?;
    let version = u32::from_be_bytes(reader.array()?);
    let count = u32::from_be_bytes(reader.array()?);
    if signature != *b"DIRC" || !(2..=4).contains(&version) {
        return None;
    }

    let mut path = Vec::new();
    for _ in 0..count {
        let left_before = reader.0.len();
        let mut numbers = [0; STAT_NUMBERS];
        for number in &mut numbers {
            *number = u32::from_be_bytes(reader.array()?);
        }
        reader.take(hash_bytes)?;
        let flags = u16::from_be_bytes(reader.array()?);
        if flags & HAS_MORE_FLAGS != 0 {
            reader.take(2)?;
        }
        if version == 4 {
            // A path is stored as a change to the end of the one before it.
            path.truncate(path.len().checked_sub(reader.varying_number()?)?);
            path.extend(reader.text()?);
        } else {
            path.clear();
            path.extend(reader.text()?);
            let used = left_before - reader.0.len();
            reader.take(used.next_multiple_of(8) - used)?;
        }
        // Git goes by the length, so it would read another path if the two disagreed.
        let has_stated_length = usize::from(flags) & LENGTH_BITS == path.len();
        if !has_stated_length || !is_ordinary(&path) {
            return None;
        }
        let [_, _, modified, _, _, _, mode, _, _, size] = numbers;
        visit(Entry {
            path: &path,
            modified,
            size,
            is_submodule: mode == SUBMODULE_MODE,
        });
    }
    Some(())
}

fn is_ordinary(path: &[u8]) -> bool {
    let mut names = path.split(|&byte| byte == b'/');
    !path.starts_with(b"/")
        && !names.any(|name| name == b".." || name.eq_ignore_ascii_case(b".git"))
}

/// What is still to be read.
struct Reader<'i>(&'i [u8]);

impl<'i> Reader<'i> {
    fn take(&mut self, length: usize) -> Option<&'i [u8]> {
        self.0.split_off(..length)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    /// The bytes up to a NUL, which is read too.
    fn text(&mut self) -> Option<&'i [u8]> {
        let text = self.take(self.0.iter().position(|&byte| byte == 0)?)?;
        self.take(1)?;
        Some(text)
    }

    /// A number in seven bits for each byte, whose eighth bit says that another follows.
    fn varying_number(&mut self) -> Option<usize> {
        let mut number = 0_usize;
        loop {
            let [byte] = self.array()?;
            number += usize::from(byte & 0x7f);
            if byte & 0x80 == 0 {
                return Some(number);
            }
            number = number.checked_add(1)?.checked_mul(0x80)?;
        }
    }
}
