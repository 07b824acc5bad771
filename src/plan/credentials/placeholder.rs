//! What the command gets in place of a key.

use super::CredentialError;

/// Every placeholder ends in this. An agent may remember a key by an end of this length.
pub const MARK: &str = "inbounds_placeholder";
const RANDOM_BYTES: usize = 16;

/// A new placeholder, which starts with the first of `prefixes` that `real` starts with.
pub fn make(real: &str, prefixes: &[String]) -> Result<String, CredentialError> {
    let mut random = [0; RANDOM_BYTES];
    getrandom::getrandom(&mut random).map_err(CredentialError::Random)?;
    let prefix = prefixes.iter().find(|prefix| real.starts_with(*prefix));
    let prefix = prefix.map_or("", String::as_str);
    Ok(format!(
        "{prefix}{:032x}_{MARK}",
        u128::from_ne_bytes(random)
    ))
}

/// The end of `real` that stands where [`MARK`] does in its placeholder.
pub fn tail_of(real: &str) -> Option<&str> {
    real.get(real.len().checked_sub(MARK.len())?..)
}
