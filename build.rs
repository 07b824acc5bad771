//! Parses every file under `policies/` and embeds the result. So a new built-in policy needs no
//! code, a mistake in one fails the build, and a launch spends no time on their TOML.

// The launcher uses all of the schema, and this script only reads and writes it.
#![allow(dead_code, unused_imports)]

#[path = "src/model"]
mod model {
    mod agent_dirs;
    mod broker_mode;
    mod credentials_mode;
    mod guarantee;
    mod network_mode;

    pub use agent_dirs::AgentDirs;
    pub use broker_mode::BrokerMode;
    pub use credentials_mode::CredentialsMode;
    pub use guarantee::Guarantee;
    pub use network_mode::NetworkMode;
}

#[path = "src/policy/schema/mod.rs"]
mod schema;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Each folder, and the `policy::catalog::Group` of the files in it. A launch applies the policies
/// that always apply in this order.
const FOLDERS: [(&str, &str); 5] = [
    ("policies", "Named"),
    ("policies/agents", "Agent"),
    ("policies/hosts", "Named"),
    ("policies/orchestrators", "Orchestrator"),
    ("policies/toolchains", "Always"),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=policies");
    let mut names = BTreeSet::new();
    let mut rows = String::new();
    for (folder, group) in FOLDERS {
        for (name, path) in policies_in(Path::new(folder))? {
            let group = if name == "base" { "Always" } else { group };
            rows += &row(group, &name, &path)?;
            // A policy is applied once, by name, so a namesake would be skipped.
            if !names.insert(name) {
                return Err(format!("{}: another policy has this name", path.display()).into());
            }
        }
    }
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out_dir.join("built_in.rs"), format!("&[{rows}]"))?;
    Ok(())
}

/// The name and path of each policy in `folder`, sorted by name.
fn policies_in(folder: &Path) -> Result<BTreeSet<(String, PathBuf)>, Box<dyn Error>> {
    let mut policies = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(".toml") {
            policies.insert((name.to_owned(), entry.path()));
        }
    }
    Ok(policies)
}

/// The Rust expression for one `policy::catalog::BuiltIn`.
fn row(group: &str, name: &str, path: &Path) -> Result<String, Box<dyn Error>> {
    let text = fs::read_to_string(path)?;
    let section: schema::Section = toml::from_str(&text)
        .map_err(|error| format!("{}: {}", path.display(), error.message()))?;
    if section.version.as_ref().map(|version| version.value) != Some(schema::VERSION) {
        return Err(format!("{}: it needs `version = 1`", path.display()).into());
    }
    let parsed = postcard::to_allocvec(&section).map_err(|error| error.to_string())?;
    Ok(format!(
        "BuiltIn {{ group: Group::{group}, name: {name:?}, text: {text:?}, parsed: &{parsed:?} }},"
    ))
}
