//! The package's own files, for tests that compare the manual with the code.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Source {
    /// The path from the top of the package.
    pub path: PathBuf,
    pub text: String,
}

/// Every file beneath a directory of the package.
pub fn beneath(dir: impl AsRef<Path>) -> Vec<Source> {
    let dir = dir.as_ref();
    let mut sources = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(dir)).unwrap() {
        let entry = entry.unwrap();
        let path = dir.join(entry.file_name());
        if entry.path().is_dir() {
            sources.extend(beneath(path));
        } else {
            let text = fs::read_to_string(entry.path()).unwrap();
            sources.push(Source { path, text });
        }
    }
    sources
}
