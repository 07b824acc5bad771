//! Keeping a server from handing a key back. Some quote it when they turn a request down.

use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::Response;
use hyper::body::{Bytes, Incoming};
use hyper::header::HeaderValue;
use memchr::memmem;

use crate::helper::proxy::dial::ServerError;
use crate::plan::credentials::MIN_SEARCHED_BYTES;

/// The body of an error is read whole, so it may be no larger than this.
const MAX_ERROR_BYTES: usize = 1 << 20;

/// A server's body as it arrives, or one that the proxy has whole.
pub type Body = Either<Incoming, Full<Bytes>>;

/// Overwrites each of `keys` in the headers, and in the body of an error. No length changes.
pub async fn without(
    keys: &[&str],
    response: Response<Incoming>,
) -> Result<Response<Body>, ServerError> {
    let (mut head, body) = response.into_parts();
    for value in head.headers.values_mut() {
        if let Some(masked) = masked(keys, value.as_bytes()) {
            *value = HeaderValue::from_bytes(&masked).map_err(|_| ServerError::NoValidResponse)?;
        }
    }
    let is_error = head.status.is_client_error() || head.status.is_server_error();
    if keys.is_empty() || !is_error {
        return Ok(Response::from_parts(head, Either::Left(body)));
    }
    let whole = Limited::new(body, MAX_ERROR_BYTES).collect().await;
    let whole = whole.map_err(|_| ServerError::NoValidResponse)?.to_bytes();
    let whole = masked(keys, &whole).map_or(whole, Bytes::from);
    Ok(Response::from_parts(head, Either::Right(whole.into())))
}

/// `None` if `bytes` has none of the keys.
fn masked(keys: &[&str], bytes: &[u8]) -> Option<Vec<u8>> {
    let mut masked = None;
    for key in keys.iter().filter(|key| key.len() >= MIN_SEARCHED_BYTES) {
        for start in memmem::find_iter(bytes, key) {
            masked.get_or_insert_with(|| bytes.to_vec())[start..start + key.len()].fill(b'*');
        }
    }
    masked
}
