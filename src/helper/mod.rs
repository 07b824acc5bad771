//! Helpers: confined processes that serve a launch from outside its sandbox, and end with it.
//!
//! A helper implements [`Helper`]. [`start`] is the one way to start and confine one.

mod process;
pub mod proxy;

pub use process::{Confinement, Helper, HelperError, Starting, start};
