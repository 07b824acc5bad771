//! What the launcher keeps on disk between launches, and what that says about a path.

mod agent_homes;
mod caches;
pub mod checkpoints;
mod clear;
mod credentials;
mod drafts;
pub mod git_views;
pub mod journal;
mod kept_tmp;
mod modes;
pub mod refused_log;
pub mod review;
mod roots;
pub mod running;
mod servers;
mod setup;
mod store;
mod sweep;
mod times;
mod told;
mod tree;
mod trust;

pub use caches::SharedCache;
pub use clear::ClearError;
pub use credentials::PlaceholderNotes;
pub use roots::can_make;
pub use servers::Server;
pub use setup::{Content, CopyEdits, Original, SetupError, SetupStep};
pub use store::{GivenFiles, PrivateDir, Store};
pub use tree::Size;
#[cfg(test)]
pub use trust::Exposure;
pub use trust::{PlantedPath, Reliance, Trust};
