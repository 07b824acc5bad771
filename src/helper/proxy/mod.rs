//! The proxy: the only way out of a launch that has an allowlist, and the only holder of the keys of
//! one that keeps credentials outside.
//!
//! It speaks CONNECT and plain HTTP, and gives each connection a thread. `server` accepts a
//! connection, and `connection` takes it through the steps: read the `request`, `authorize` it,
//! `dial` the server, and carry a `tunnel` or one `plain_http` exchange. It looks inside TLS only in
//! `intercept`, for the hosts that have a credential.

mod address;
mod authorize;
mod body;
mod capacity;
mod connection;
mod connector;
mod dial;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod head;
mod headers;
mod intercept;
mod launch;
mod plain_http;
mod query;
mod reading;
mod refusal;
mod relay;
mod request;
mod response;
mod saved_hosts;
mod server;
#[cfg(test)]
mod test_sockets;
mod tunnel;

pub use connector::Connector;
pub use dial::{Destination, ServerError, resolve};
pub use launch::{DecisionLog, Entrance, PendingProxy, resolver_paths, start};
pub use query::ask_for_saved_hosts;
