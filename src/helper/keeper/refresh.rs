//! Asking a server for new tokens (RFC 6749, 6).

use std::io;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::header::{ACCEPT, CONTENT_TYPE, HOST, USER_AGENT};
use hyper::{Request, StatusCode};
use tokio::runtime::{self, Runtime};

use crate::helper::proxy::{Connector, Destination, ServerError, resolve};
use crate::model::Upstream;
use crate::plan::credentials::{Interception, Login, Tokens};

/// A server that has been sent the refresh token may have spent it, so its reply is worth a long wait.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 1 << 20;

/// No message quotes the server, which could repeat a token.
#[derive(Debug, thiserror::Error)]
pub enum RefreshError {
    #[error("cannot reach the server that refreshes it: {0}")]
    Unreachable(#[from] ServerError),
    #[error("the server refused to refresh it ({0}); log in again, outside the sandbox")]
    Refused(StatusCode),
    #[error("the server that refreshes it gave no tokens")]
    NoTokens,
}

pub struct Refresher<'a> {
    connector: Connector<'a>,
    runtime: Runtime,
}

impl<'a> Refresher<'a> {
    /// This must be made before the keeper is confined.
    pub fn new(plan: &'a Interception, upstream: &'a Upstream) -> io::Result<Self> {
        Ok(Self {
            connector: Connector::new(plan, upstream)?,
            runtime: runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
        })
    }

    pub fn refresh(&self, login: &Login, refresh_token: &str) -> Result<Tokens, RefreshError> {
        self.runtime.block_on(async {
            let reply = tokio::time::timeout(PATIENCE, self.ask(login, refresh_token)).await;
            reply.map_err(|late| ServerError::Io(late.into()))?
        })
    }

    async fn ask(&self, login: &Login, refresh_token: &str) -> Result<Tokens, RefreshError> {
        let site = &login.site;
        let destination = Destination {
            host: site.hosts.host().clone(),
            port: site.port(),
        };
        let question = serde_json::json!({
            "grant_type": "refresh_token",
            "refresh_token": refresh_token,
            "client_id": login.refresh.client_id,
        });
        let request = Request::post(&login.path)
            .header(HOST, site.hosts.with_web_ports().to_string())
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json")
            .header(USER_AGENT, concat!("inbounds/", env!("CARGO_PKG_VERSION")))
            .body(Full::<Bytes>::from(question.to_string()))
            .map_err(|error| ServerError::Io(io::Error::other(error)))?;

        let addresses = resolve(&destination.host, destination.port);
        let dialled = self
            .connector
            .dial(&destination, site.is_plain, &addresses)?;
        let mut server = dialled.open().await?;
        let response = server
            .send_request(request)
            .await
            .map_err(ServerError::from)?;
        if !response.status().is_success() {
            return Err(RefreshError::Refused(response.status()));
        }
        let reply = Limited::new(response.into_body(), MAX_REPLY_BYTES)
            .collect()
            .await;
        let reply = reply.map_err(|_| RefreshError::NoTokens)?.to_bytes();
        Tokens::parse(&reply).ok_or(RefreshError::NoTokens)
    }
}
