//! What others are told about a credential that is kept outside. None of it is the value.

use serde::{Deserialize, Serialize};

use super::Source;

/// One credential of a plan. Its JSON is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CredentialReport {
    /// The variable that holds it, or its file.
    pub name: String,
    pub hosts: Vec<String>,
    pub header: String,
    /// The only calls that it may be used for. If there are none, it has no such limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    /// The calls that are allowed although they cannot be limited to one repository.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscoped: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    pub source: Source,
}

/// The proxy's answer to one request that has a placeholder. Its JSON is a stored format.
///
/// It holds no path, query or header, because those may carry secrets.
#[derive(Serialize)]
pub struct CredentialUse<'a> {
    pub credential: &'a str,
    pub host: String,
    pub port: u16,
    pub method: &'a str,
    pub allowed: bool,
    /// The message that refused the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The login was refreshed for this request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub refreshed: bool,
}
