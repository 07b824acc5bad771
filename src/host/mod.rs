//! The world that a launch starts in: its caller and the kernel.
//!
//! Later stages ask a [`Caller`] and a [`Kernel`], and do not look at variables or the process
//! again.

pub mod broker;
mod caller;
pub mod descriptors;
pub mod directory;
mod environment;
pub mod git;
pub mod kernel;
pub mod search_path;
pub mod sockets;
pub mod user;

pub use caller::{Caller, CallerError, PathError};
pub use environment::{Environment, OptionVariableError};
pub use kernel::{Kernel, KernelCheck, KernelError, Namespaces};
