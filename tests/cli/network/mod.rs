//! The `network` guarantee. Each test reruns itself in a network namespace of its own, where it
//! starts every server that it talks to, the name server included.

mod allowlist;
mod base_urls;
mod benchmark;
mod brokered;
mod headers;
pub mod lab;
mod limits;
mod none;
mod policy;
mod process;
mod saved;
mod upstream;
mod vsock;
