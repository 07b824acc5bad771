//! Putting the real keys into a request, and recording each use.

use std::io;

use hyper::Method;
use hyper::header::{ACCEPT_ENCODING, HeaderName, HeaderValue};
use hyper::http::request::Parts;

use super::checks::{self, Refusal};
use super::swap::Slot;
use super::{Interceptor, Target};
use crate::helper::keeper::Token;
use crate::helper::lock;
use crate::helper::proxy::dial::Destination;
use crate::model::{Calls, CredentialUse, Site};
use crate::plan::credentials::{Credential, PLACEHOLDER_MARK, Secret};

/// A key that a request has been given.
#[derive(Clone)]
pub struct Used {
    name: String,
    secret: Secret,
    key: String,
    header_value: String,
}

impl Used {
    /// The key itself, and what its header's scheme has made of it.
    pub fn forms(&self) -> [&str; 2] {
        let token = self.header_value.rsplit(' ').next();
        [&self.key, token.unwrap_or_default()]
    }
}

impl<'a> Interceptor<'a> {
    /// Checks `request`, and swaps each placeholder in it that is for `target`.
    pub(super) fn add_keys(
        &self,
        request: &mut Parts,
        target: &Target,
    ) -> Result<Vec<Used>, Refusal> {
        let claims = self.claims_in(request, target);
        if let Err(refusal) = checks::check_any(request, target) {
            let first = claims.first().map(|claim| claim.0);
            return Err(self.refuse(first, request, target, refusal));
        }
        let mut used = Vec::new();
        for (credential, slot) in claims {
            match self.add_key(credential, &slot, request, target) {
                Ok(key) => used.push(key),
                Err(refusal) => {
                    return Err(self.refuse(Some(credential), request, target, refusal));
                }
            }
        }
        Ok(used)
    }

    fn credentials_for(&self, target: &Target) -> impl Iterator<Item = &'a Credential> {
        let Destination { host, port } = &target.destination;
        let is_target = |site: &Site| site.is_plain == target.is_plain && site.is_at(host, *port);
        let all = self.plan.credentials.iter();
        all.filter(move |each| each.sites.iter().any(is_target))
    }

    /// The credentials of `target` whose placeholder stands in their own header, one for each header.
    fn claims_in(&self, request: &Parts, target: &Target) -> Vec<(&'a Credential, Slot)> {
        let mut claims: Vec<(&Credential, Slot)> = Vec::new();
        for credential in self.credentials_for(target) {
            let is_placeholder = |token: &str| self.is_placeholder_of(credential, token);
            if !claims
                .iter()
                .any(|claim| claim.0.header == credential.header)
                && let Some(value) = request.headers.get(&credential.header)
                && let Ok(value) = value.to_str()
                && let Some(slot) = Slot::find(value, &credential.schemes, is_placeholder)
            {
                claims.push((credential, slot));
            }
        }
        claims
    }

    fn is_placeholder_of(&self, credential: &Credential, token: &str) -> bool {
        token == credential.placeholder
            || (credential.is_in_shared_file
                && token.ends_with(PLACEHOLDER_MARK)
                && self.plan.notes.know(&credential.name, token))
    }

    fn add_key(
        &self,
        credential: &'a Credential,
        slot: &Slot,
        request: &mut Parts,
        target: &Target,
    ) -> Result<Used, Refusal> {
        let name = || credential.name.clone();
        // Several sections may describe one key, perhaps for different headers.
        let sections = self
            .credentials_for(target)
            .filter(|each| each.name == credential.name);
        let limits = sections.map(|each| &each.calls);
        let call = Calls::check_together(limits, request.method.as_str(), request.uri.path());
        call.map_err(|cause| Refusal::Call {
            name: name(),
            cause,
        })?;
        checks::check_for_key(&request.headers, &credential.header)?;

        let unusable = |cause| Refusal::Login {
            name: name(),
            cause,
        };
        let token = self.real_key(&credential.secret, None).map_err(unusable)?;
        let header = HeaderName::try_from(&credential.header).map_err(io::Error::other);
        let header_value = slot.filled_with(&token.value);
        let value = HeaderValue::try_from(&header_value).map_err(io::Error::other);
        let recorded = self.log.record_use(&CredentialUse {
            refreshed: token.was_refreshed,
            ..use_of(&credential.name, &request.method, target)
        });
        recorded.map_err(Refusal::NotRecorded)?;
        request
            .headers
            .insert(header.map_err(unusable)?, value.map_err(unusable)?);
        // A key that the server quotes could not be found in a compressed body.
        request
            .headers
            .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(Used {
            name: name(),
            secret: credential.secret.clone(),
            header_value,
            key: token.value,
        })
    }

    /// `rejected` is a token that the server has just turned down.
    fn real_key(&self, secret: &Secret, rejected: Option<&str>) -> io::Result<Token> {
        match (secret, &self.keeper) {
            (Secret::Login(login), Some(keeper)) => lock(keeper).ask(*login, rejected),
            (Secret::Login(_), None) => Err(io::ErrorKind::NotConnected.into()),
            (Secret::Fixed(key), _) => Ok(Token {
                value: key.clone(),
                was_refreshed: false,
            }),
        }
    }

    /// Whether there is a newer key than the one that a server has rejected.
    pub(super) fn renew(&self, used: &Used, method: &Method, target: &Target) -> bool {
        let Ok(token) = self.real_key(&used.secret, Some(&used.key)) else {
            return false;
        };
        if token.was_refreshed {
            // The refresh has happened, whether or not it can be recorded.
            let _ = self.log.record_use(&CredentialUse {
                refreshed: true,
                ..use_of(&used.name, method, target)
            });
        }
        token.value != used.key
    }

    fn refuse(
        &self,
        credential: Option<&Credential>,
        request: &Parts,
        target: &Target,
        refusal: Refusal,
    ) -> Refusal {
        if let Some(credential) = credential {
            // The request is refused either way.
            let _ = self.log.record_use(&CredentialUse {
                allowed: false,
                reason: Some(refusal.to_string()),
                ..use_of(&credential.name, &request.method, target)
            });
        }
        refusal
    }
}

fn use_of<'u>(credential: &'u str, method: &'u Method, target: &Target) -> CredentialUse<'u> {
    /// A client chooses the method, and no real one is longer.
    const MAX_METHOD_BYTES: usize = 16;
    CredentialUse {
        credential,
        host: target.destination.host.to_string(),
        port: target.destination.port,
        method: crate::base::text::prefix(method.as_str(), MAX_METHOD_BYTES),
        allowed: true,
        reason: None,
        refreshed: false,
    }
}
