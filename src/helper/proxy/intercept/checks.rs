//! Why a request to a host that has a credential is turned down.

use std::io;

use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderName, UPGRADE};
use hyper::http::request::Parts;
use hyper::{StatusCode, Uri};

use super::Target;
use crate::helper::proxy::dial::{Destination, ServerError};
use crate::helper::proxy::head::{HeadError, MAX_BYTES, MAX_HEADERS};
use crate::model::{CallRefusal, HTTP_PORT, HTTPS_PORT, HostAndPort};

/// The first two are answered with the request's own headers.
const REFUSED_METHODS: [&str; 3] = ["TRACE", "TRACK", "CONNECT"];
/// Some servers let these replace the method, host or path that has been checked.
const OVERRIDING_HEADERS: [&str; 8] = [
    "forwarded",
    "x-forwarded-host",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{}", HeadError::TooLarge)]
    TooLarge,
    #[error("this connection leads to {0}, and its requests must name that host")]
    OtherHost(Destination),
    #[error("{0} is not passed on to a host that has a credential")]
    Method(&'static str),
    #[error("no key is added to a request that has the header {0}")]
    Overriding(&'static str),
    #[error("no key is added to a request that has the header {0} twice")]
    Repeated(String),
    #[error("{name} is not used for this request: {cause}")]
    Call { name: String, cause: CallRefusal },
    #[error("cannot use {name}: {cause}")]
    Login { name: String, cause: io::Error },
    #[error("the login has just been refreshed; send the request again")]
    Refreshed,
    #[error("cannot write the audit log: {0}")]
    NotRecorded(io::Error),
    #[error("cannot reach {destination}: {cause}")]
    Unreachable {
        destination: Destination,
        cause: ServerError,
    },
}

impl Refusal {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::TooLarge => StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
            Self::OtherHost(_) => StatusCode::MISDIRECTED_REQUEST,
            Self::Method(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::Overriding(_) | Self::Repeated(_) | Self::Call { .. } => StatusCode::FORBIDDEN,
            Self::Login { .. } | Self::Unreachable { .. } => StatusCode::BAD_GATEWAY,
            Self::Refreshed | Self::NotRecorded(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

/// What holds whether or not the request has a placeholder.
pub fn check_any(request: &Parts, target: &Target) -> Result<(), Refusal> {
    let headers = request.headers.iter();
    let bytes: usize = headers
        .map(|(name, value)| name.as_str().len() + value.len())
        .sum();
    let url_bytes = request.uri.path().len() + request.uri.query().map_or(0, str::len);
    if bytes + url_bytes > MAX_BYTES || request.headers.len() > MAX_HEADERS {
        return Err(Refusal::TooLarge);
    }
    let method = request.method.as_str();
    if let Some(refused) = REFUSED_METHODS
        .iter()
        .find(|each| each.eq_ignore_ascii_case(method))
    {
        return Err(Refusal::Method(refused));
    }
    if !names_only(target, &request.headers, &request.uri) {
        return Err(Refusal::OtherHost(target.destination.clone()));
    }
    Ok(())
}

/// What holds for a request that is to get a key in `header`.
pub fn check_for_key(headers: &HeaderMap, header: &str) -> Result<(), Refusal> {
    if let Some(name) = OVERRIDING_HEADERS
        .iter()
        .find(|&&name| headers.contains_key(name))
    {
        return Err(Refusal::Overriding(name));
    }
    // A server may join the two values, and quote the result in its error.
    if headers.get_all(header).iter().count() > 1 {
        return Err(Refusal::Repeated(header.to_owned()));
    }
    Ok(())
}

/// One address may serve many sites, and `Host` chooses among them. So does a whole URL.
fn names_only(target: &Target, headers: &HeaderMap, uri: &Uri) -> bool {
    let Destination { host, port } = &target.destination;
    let usual_port = if target.is_plain {
        HTTP_PORT
    } else {
        HTTPS_PORT
    };
    let is_target = |text: &str| {
        HostAndPort::parse(text).is_ok_and(|named| {
            let is_same = named.host == *host || (named.host.is_localhost() && host.is_localhost());
            is_same && named.port.unwrap_or(usual_port) == *port
        })
    };
    match Vec::from_iter(headers.get_all(HOST))[..] {
        [only] => {
            only.to_str().is_ok_and(is_target)
                && uri
                    .authority()
                    .is_none_or(|named| is_target(named.as_str()))
        }
        _ => false,
    }
}

/// Removes what is meant for a proxy, and any offer to change to another protocol than WebSocket.
/// In HTTP/2, no later request could be checked.
pub fn strip_for_server(headers: &mut HeaderMap) {
    for name in ["proxy-authorization", "proxy-connection"] {
        headers.remove(HeaderName::from_static(name));
    }
    let is_other = |protocol: &hyper::header::HeaderValue| {
        !protocol.as_bytes().eq_ignore_ascii_case(b"websocket")
    };
    if headers.get_all(UPGRADE).iter().any(is_other) {
        headers.remove(UPGRADE);
        headers.remove(CONNECTION);
    }
}
