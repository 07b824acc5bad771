//! Embeds every file under `policies/`, so that a new built-in policy needs no code.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=policies");
    let (mut rows, mut names) = (Vec::new(), HashSet::new());
    for group in ["", "agents", "hosts", "toolchains"] {
        let Ok(entries) = fs::read_dir(Path::new("policies").join(group)) else {
            continue;
        };
        for entry in entries {
            let path = entry?.path();
            if let Some(name) = path
                .file_name()
                .and_then(|n| n.to_str()?.strip_suffix(".toml"))
            {
                // A policy is applied once, by name, so a namesake would be skipped.
                assert!(
                    names.insert(name.to_owned()),
                    "two built-in policies are called {name}"
                );
                let file = format!("/{}", path.display());
                rows.push(format!(
                    "({group:?}, {name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {file:?}))),"
                ));
            }
        }
    }
    rows.sort();
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("policies.rs"), format!("&[{}]", rows.concat()))
}
