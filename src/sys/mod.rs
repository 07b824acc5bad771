//! Every `unsafe` block of the program, each behind a safe function.
//!
//! The functions that fork or change the environment rely on the launcher having one thread, which
//! [`crate::run`] asks of its caller. Only the helpers and `verify` start threads, and they call
//! none of those functions afterwards.

#![allow(unsafe_code)]

pub mod attempts;
pub mod broker_rehearsal;
pub mod capabilities;
pub mod descriptors;
pub mod mount;
pub mod name_services;
pub mod namespaces;
pub mod notify;
pub mod numbers;
pub mod on_behalf;
pub mod process;
pub mod ptrace;
pub mod queries;
pub mod rehearsal;
pub mod signals;

/// The first argument of `ioprio_set`, when the second names one process or thread.
pub const IOPRIO_WHO_PROCESS: libc::c_int = 1;
