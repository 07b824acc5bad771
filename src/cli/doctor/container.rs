//! Recognising a container by the marks that its runtime leaves.

use std::path::Path;

use crate::base::text::show;
use crate::host::Environment;

/// The name of the runtime that contains this process, if one does.
pub fn detect(env: &Environment) -> Option<String> {
    if env.get("KUBERNETES_SERVICE_HOST").is_some() {
        return Some("kubernetes".to_owned());
    }
    if Path::new("/.dockerenv").exists() {
        return Some("docker".to_owned());
    }
    if Path::new("/run/.containerenv").exists() {
        return Some("podman".to_owned());
    }
    env.get("container").map(show)
}
