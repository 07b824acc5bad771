//! The proxy: the only way out of a launch that has an allowlist.
//!
//! It speaks CONNECT and plain HTTP, never looks inside TLS, and gives each connection a thread.
//! `server` accepts a connection, and `connection` takes it through the steps: read the `request`,
//! `authorize` it, `dial` the server, and carry a `tunnel` or one `plain_http` exchange.

mod address;
mod authorize;
mod body;
mod capacity;
mod connection;
mod dial;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod head;
mod headers;
mod launch;
mod plain_http;
mod query;
mod refusal;
mod relay;
mod request;
mod response;
mod saved_hosts;
mod server;
#[cfg(test)]
mod test_sockets;
mod tunnel;

pub use launch::{DecisionLog, Entrance, PendingProxy, start};
pub use query::ask_for_saved_hosts;
