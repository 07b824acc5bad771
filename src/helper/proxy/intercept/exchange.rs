//! The requests of one connection, and their responses. Bodies pass piece by piece.

use std::cell::Cell;
use std::convert::Infallible;
use std::io;

use http_body_util::Either;
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, UPGRADE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::{self, OnUpgrade};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};

use super::checks::{self, Refusal};
use super::echo::{self, Body};
use super::keys::Used;
use super::{Interceptor, Target};
use crate::helper::proxy::connector::BUFFER_BYTES;
use crate::helper::proxy::dial::ServerError;
use crate::helper::proxy::head::MAX_HEADERS;

pub struct Exchange<'e> {
    interceptor: &'e Interceptor<'e>,
    target: Target<'e>,
    /// The connection to the server, between requests.
    server: Cell<Option<SendRequest<Incoming>>>,
    /// The client's and the server's end of a WebSocket, once the server has accepted one.
    upgrade: Cell<Option<(OnUpgrade, OnUpgrade)>>,
}

impl<'e> Exchange<'e> {
    pub fn new(interceptor: &'e Interceptor<'e>, target: Target<'e>) -> Self {
        Self {
            interceptor,
            target,
            server: Cell::new(None),
            upgrade: Cell::new(None),
        }
    }

    pub async fn serve(
        self,
        client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<()> {
        let answer = service_fn(|request| async {
            let response = self.pass_on(request).await;
            Ok::<_, Infallible>(response.unwrap_or_else(|refusal| reply_with(&refusal)))
        });
        // These limits are above the stated ones, so that `checks` can say what is wrong.
        let connection = http1::Builder::new()
            .max_buf_size(BUFFER_BYTES)
            .max_headers(2 * MAX_HEADERS)
            .preserve_header_case(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(client), answer);
        connection.with_upgrades().await.map_err(io::Error::other)?;

        if let Some((client, server)) = self.upgrade.take() {
            let mut client = TokioIo::new(client.await.map_err(io::Error::other)?);
            let mut server = TokioIo::new(server.await.map_err(io::Error::other)?);
            copy_bidirectional(&mut client, &mut server).await?;
        }
        Ok(())
    }

    async fn pass_on(&self, mut request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
        let clients_end = upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        checks::strip_for_server(&mut head.headers);
        let as_sent = head.clone();
        let used = self.interceptor.add_keys(&mut head, &self.target)?;

        let unreachable = |cause| Refusal::Unreachable {
            destination: self.target.destination.clone(),
            cause,
        };
        let has_body = !body.is_end_stream();
        let sent = self.send(Request::from_parts(head, body));
        let (mut response, server) = sent.await.map_err(unreachable)?;
        // A server that leaves a body unread takes it for the start of another request. The next
        // request, with its key, would be that one's body.
        self.server.set((!has_body).then_some(server));
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS if as_sent.headers.contains_key(UPGRADE) => {
                self.upgrade
                    .set(Some((clients_end, upgrade::on(&mut response))));
            }
            StatusCode::SWITCHING_PROTOCOLS => {
                return Err(unreachable(ServerError::NoValidResponse));
            }
            // The agent would try its own refresh, with a placeholder, and then ask for a new login.
            StatusCode::UNAUTHORIZED => {
                let renew = |used| self.interceptor.renew(used, &as_sent, &self.target);
                if used.iter().any(renew) {
                    return Err(Refusal::Refreshed);
                }
            }
            _ => {}
        }
        let keys = Vec::from_iter(used.iter().flat_map(Used::forms));
        echo::without(&keys, response).await.map_err(unreachable)
    }

    async fn send(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<(Response<Incoming>, SendRequest<Incoming>), ServerError> {
        // The server may have closed the connection since the last request.
        if let Some(mut server) = self.server.take()
            && server.ready().await.is_ok()
        {
            match server.try_send_request(request).await {
                Ok(response) => return Ok((response, server)),
                Err(mut error) => match error.take_message() {
                    Some(unsent) => request = unsent,
                    None => return Err(error.into_error().into()),
                },
            }
        }
        let Target {
            destination,
            site,
            addresses,
        } = &self.target;
        let connector = &self.interceptor.connector;
        let connecting = Box::pin(connector.connect(destination, site.is_plain, addresses));
        let mut server = connecting.await?;
        Ok((server.send_request(request).await?, server))
    }
}

fn reply_with(refusal: &Refusal) -> Response<Body> {
    let message = format!("inbounds: {refusal}").replace(char::is_control, " ") + "\n";
    let mut response = Response::new(Either::Right(message.into()));
    *response.status_mut() = refusal.status();
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    if matches!(refusal, Refusal::Refreshed) {
        headers.insert(RETRY_AFTER, HeaderValue::from(0));
    }
    response
}
