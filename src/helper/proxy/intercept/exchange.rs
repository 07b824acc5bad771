//! The requests of one connection, and their responses. Bodies pass piece by piece.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};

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
use super::errands::Errands;
use super::keys::Used;
use super::{Interceptor, Target};
use crate::helper::lock;
use crate::helper::proxy::connector::BUFFER_BYTES;
use crate::helper::proxy::dial::ServerError;
use crate::helper::proxy::head::MAX_HEADERS;

pub struct Exchange {
    errands: Errands,
    target: Arc<Target>,
    /// The connection to the server, between requests.
    server: Mutex<Option<SendRequest<Incoming>>>,
    /// The client's and the server's end of a WebSocket, once the server has accepted one.
    upgrade: Mutex<Option<(OnUpgrade, OnUpgrade)>>,
}

impl Exchange {
    pub fn new(errands: Errands, target: Target) -> Self {
        Self {
            errands,
            target: Arc::new(target),
            server: Mutex::new(None),
            upgrade: Mutex::new(None),
        }
    }

    pub async fn serve(
        self,
        client: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<()> {
        let answer = service_fn(|request| {
            Box::pin(async {
                let response = self.pass_on(request).await;
                Ok::<_, Infallible>(response.unwrap_or_else(|refusal| reply_with(&refusal)))
            })
        });
        // These limits are above the stated ones, so that `checks` can say what is wrong.
        let connection = http1::Builder::new()
            .max_buf_size(BUFFER_BYTES)
            .max_headers(2 * MAX_HEADERS)
            .preserve_header_case(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(client), answer);
        connection.with_upgrades().await.map_err(io::Error::other)?;

        let upgrade = lock(&self.upgrade).take();
        if let Some((client, server)) = upgrade {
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
        let method = head.method.clone();
        let asks_for_upgrade = head.headers.contains_key(UPGRADE);
        let with_keys = self.errand(|interceptor, target| {
            interceptor
                .add_keys(&mut head, target)
                .map(|used| (head, used))
        });
        let (head, used) = with_keys.await.map_err(|cause| self.unreachable(cause))??;

        let has_body = !body.is_end_stream();
        let sent = self.send(Request::from_parts(head, body));
        let (mut response, server) = sent.await.map_err(|cause| self.unreachable(cause))?;
        // A server that leaves a body unread takes it for the start of another request. The next
        // request, with its key, would be that one's body.
        *lock(&self.server) = (!has_body).then_some(server);
        match response.status() {
            StatusCode::SWITCHING_PROTOCOLS if asks_for_upgrade => {
                *lock(&self.upgrade) = Some((clients_end, upgrade::on(&mut response)));
            }
            StatusCode::SWITCHING_PROTOCOLS => {
                return Err(self.unreachable(ServerError::NoValidResponse));
            }
            // The agent would try its own refresh, with a placeholder, and then ask for a new login.
            StatusCode::UNAUTHORIZED => {
                let used = used.clone();
                let renewed = self.errand(move |interceptor, target| {
                    used.iter()
                        .any(|each| interceptor.renew(each, &method, target))
                });
                if renewed.await.unwrap_or(false) {
                    return Err(Refusal::Refreshed);
                }
            }
            _ => {}
        }
        let keys = Vec::from_iter(used.iter().flat_map(Used::forms));
        let masked = echo::without(&keys, response).await;
        masked.map_err(|cause| self.unreachable(cause))
    }

    async fn send(
        &self,
        mut request: Request<Incoming>,
    ) -> Result<(Response<Incoming>, SendRequest<Incoming>), ServerError> {
        // The server may have closed the connection since the last request.
        let last = lock(&self.server).take();
        if let Some(mut server) = last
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
        let dialled = self.errand(|interceptor, target| {
            let Target {
                destination,
                is_plain,
                addresses,
            } = target;
            interceptor
                .connector
                .dial(destination, *is_plain, addresses)
        });
        let mut server = Box::pin(dialled.await??.open()).await?;
        Ok((server.send_request(request).await?, server))
    }

    async fn errand<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Interceptor, &Target) -> T + Send + 'static,
    ) -> Result<T, ServerError> {
        let target = self.target.clone();
        Ok(self
            .errands
            .run(move |interceptor| work(interceptor, &target))
            .await?)
    }

    fn unreachable(&self, cause: ServerError) -> Refusal {
        let destination = self.target.destination.clone();
        Refusal::Unreachable { destination, cause }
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
