//! The system's `[ceiling]`: reading it, and refusing the settings that would lift it.
//!
//! The paths and hosts that a launch asks for are checked against it later, by `limits.rs`.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::PolicyError;
use super::layering::Layering;
use super::reader::Reader;
use super::schema::{self, Text};
use crate::base::paths::within;
use crate::base::pattern::fits_any_in_either_case;
use crate::base::resolve::resolve;
use crate::model::{Guarantee, HostPattern, Layer};

/// The part of the ceiling that bounds what other layers may add. Its other keys only tighten, so
/// they join the policy's own lists, from which no layer can remove anything.
#[derive(Default)]
pub struct Ceiling {
    /// These are resolved.
    pub roots: Option<Vec<PathBuf>>,
    /// What the system's and the built-in policies make writable when no variable moves it. These
    /// are resolved, and are looked for only if there are roots.
    pub usual_places: Vec<PathBuf>,
    /// The ceiling's own part of the policy's blocked paths.
    pub blocks: Vec<PathBuf>,
    pub hosts: Option<Vec<HostPattern>>,
    pub requires_protect: bool,
    pub requires_checkpoint: bool,
    /// Patterns of the names of variables.
    pub drop_env: Vec<String>,
}

impl Ceiling {
    pub fn forbids_variable(&self, name: &OsStr) -> bool {
        fits_any_in_either_case(&self.drop_env, name)
    }
}

impl Layering<'_> {
    pub fn add_ceiling(
        &mut self,
        reader: Reader,
        ceiling: &schema::Ceiling,
    ) -> Result<(), PolicyError> {
        if let Some(texts) = &ceiling.workspace_roots {
            self.limit_roots(reader, texts)?;
        }
        for text in &ceiling.block {
            let path = reader.ceiling_path(text)?;
            self.policy.ceiling.blocks.push(path.clone());
            self.block(path, reader.origin(text))?;
        }
        for &guarantee in &ceiling.require {
            self.require(guarantee, reader.file);
            self.policy.ceiling.requires_protect |= guarantee == Guarantee::Protect;
        }
        if let Some(texts) = &ceiling.allow_hosts {
            self.limit_hosts(reader.hosts(texts)?);
            self.require(Guarantee::Network, reader.file);
        }
        let drop_env = &mut self.policy.ceiling.drop_env;
        drop_env.extend_from_slice(&ceiling.drop_env);
        // The outer launch has met the rest, and its logs are out of a nested launch's reach.
        if self.scope.caller.is_nested() {
            return Ok(());
        }
        if ceiling.checkpoint {
            self.policy.checkpoint.asked_by = Some(reader.file.source());
            self.policy.ceiling.requires_checkpoint = true;
        }
        self.add_supervision(reader, ceiling.supervise, ceiling.timeout.as_ref())?;
        self.add_logs_of_ceiling(reader, ceiling)
    }

    fn limit_roots(&mut self, reader: Reader, texts: &[Text]) -> Result<(), PolicyError> {
        let mut roots = Vec::new();
        for text in texts {
            // A root that cannot be resolved holds no resolved path, so it allows nothing.
            let path = reader.ceiling_path(text)?;
            roots.push(resolve(&path).map_or(path, |found| found.path));
        }
        if self.is_ceiling_final
            && let Some(earlier) = &self.policy.ceiling.roots
        {
            roots = common(earlier, &roots, |inner, outer| within(inner, outer));
        }
        self.policy.ceiling.roots = Some(roots);
        Ok(())
    }

    fn limit_hosts(&mut self, mut hosts: Vec<HostPattern>) {
        if self.is_ceiling_final
            && let Some(earlier) = &self.policy.ceiling.hosts
        {
            hosts = common(earlier, &hosts, |inner, outer| outer.covers(inner));
        }
        self.policy.ceiling.hosts = Some(hosts);
    }

    /// Notes where the writable `text` of a system or built-in policy usually leads.
    pub fn note_usual_place(&mut self, reader: Reader, text: &Text) {
        if self.known_ceiling.is_none_or(|known| known.roots.is_none())
            || !matches!(reader.file.layer, Layer::System | Layer::BuiltIn)
        {
            return;
        }
        if let Some(path) = reader.usual_path(text)
            && let Ok(found) = resolve(&path)
            && found.links.iter().all(|link| is_roots(link))
        {
            self.policy.ceiling.usual_places.push(found.path);
        }
    }

    /// Whether the ceiling forbids `layer` to set the variable called `name`.
    pub fn may_not_set(&self, layer: Layer, name: &OsStr) -> bool {
        !matches!(layer, Layer::System | Layer::BuiltIn)
            && self
                .known_ceiling
                .is_some_and(|known| known.forbids_variable(name))
    }

    /// Unprotecting a path waives `protect` for that path, which only the system itself may do.
    pub fn check_nothing_is_unprotected(&self) -> Result<(), PolicyError> {
        if !self.policy.ceiling.requires_protect {
            return Ok(());
        }
        for pattern in &self.policy.unprotect {
            if pattern.origin.layer != Layer::System {
                return Err(PolicyError::UnprotectUnderCeiling(pattern.origin.clone()));
            }
        }
        Ok(())
    }
}

/// What both lists allow: each item of one that lies in an item of the other.
fn common<T: Clone + PartialEq>(a: &[T], b: &[T], lies_in: fn(&T, &T) -> bool) -> Vec<T> {
    let mut both = Vec::new();
    for (items, bounds) in [(a, b), (b, a)] {
        for item in items {
            if bounds.iter().any(|bound| lies_in(item, bound)) && !both.contains(item) {
                both.push(item.clone());
            }
        }
    }
    both
}

/// The user could point a link of their own anywhere.
fn is_roots(link: &Path) -> bool {
    link.symlink_metadata().is_ok_and(|meta| meta.uid() == 0)
}
