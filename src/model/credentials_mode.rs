//! Whether the command holds real keys or placeholders.
//!
//! `build.rs` includes this file, so it may import nothing from the crate.

use serde::{Deserialize, Serialize};

/// The modes are ordered from the most open to the strictest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CredentialsMode {
    #[default]
    Inside,
    Outside,
}
