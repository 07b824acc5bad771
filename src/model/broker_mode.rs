//! When a launch has a broker.
//!
//! `build.rs` includes this file, so it may import nothing from the crate.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BrokerMode {
    /// Only if the kernel lacks a mechanism that the launch needs.
    #[default]
    Auto,
    Always,
    Never,
}
