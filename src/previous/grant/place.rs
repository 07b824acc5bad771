//! The links and copies that give a private directory the user's own settings.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::Access;
use super::builder::Builder;
use crate::previous::error::{Context, Result};
use crate::previous::policy::{IfMissing, Place};
use crate::previous::store::{Setup, scrub::scrub};
use crate::previous::text::show;

pub fn placements(grant: &mut Builder) -> Result<Vec<(PathBuf, Setup)>> {
    let policy = grant.policy;
    let created = policy
        .wishes
        .iter()
        .filter(|wish| wish.if_missing == IfMissing::Create && grant.store.is_private(&wish.path));
    // By path, so that the last word on each is the only one.
    let mut steps: BTreeMap<_, _> = created
        .map(|wish| (wish.path.clone(), Setup::Dir))
        .collect();
    let mut hidden = Vec::new();
    for pattern in &policy.hide {
        hidden.extend(
            super::protect::places(grant, pattern)?
                .iter()
                .filter_map(|path| crate::previous::fs::existing(path)),
        );
    }
    for placement in &policy.placements {
        let Ok(mut from) = grant.finder.resolve(&placement.from) else {
            continue;
        };
        // An unconfined agent may save its settings anew at any moment, so they are opened before they are checked.
        let is_copy = matches!(placement.how, Place::Copy { .. } | Place::Scrub { .. });
        let held = if is_copy && from.is_file() {
            from.hold()
        } else {
            Err(ErrorKind::NotFound.into())
        };
        let unreadable = || format!("cannot read {}", show(&from.path));
        // The launcher reads with the user's rights, so it must not be led to another file.
        let copyable = from.is_file()
            && grant.planted_for(Access::Read, &from).is_none()
            && grant
                .blocked
                .objection(&from, Access::Read, placement.origin.layer)
                .is_none()
            && grant
                .caller
                .outer
                .as_ref()
                .is_none_or(|outer| outer.gives(Access::Read, &from.path));
        let step = match &placement.how {
            Place::Copy { .. } | Place::Scrub { .. }
                if hidden
                    .iter()
                    .any(|dir| crate::previous::fs::within(&from.path, &dir.path)) =>
            {
                Setup::Absent
            }
            Place::Seed(text) => {
                let wanted = from.inode.is_none() && grant.rules.can_read(&from.path);
                if wanted && grant.planted(&from).is_none() && grant.caller.outer.is_none() {
                    steps.insert(from.path, Setup::File(text.clone().into_bytes()));
                }
                continue;
            }
            Place::Link if from.inode.is_some() || grant.rules.can_write(&from.path) => {
                Setup::Link(from.path)
            }
            Place::Link if placement.to.is_symlink() => Setup::Absent,
            Place::Copy { unset } if copyable => {
                Setup::Copy(held.context(unreadable)?, unset.clone())
            }
            Place::Scrub { warning } if copyable && grant.planted(&from).is_none() => {
                let original = held
                    .and_then(|file| crate::previous::fs::read_open(file, 1 << 20))
                    .context(unreadable)?;
                let kept = scrub(&String::from_utf8_lossy(&original)).into_bytes();
                if kept == original {
                    grant.derive(&from, placement.origin.source.clone());
                } else {
                    grant.notices.extend(warning.clone());
                }
                Setup::File(kept)
            }
            Place::Scrub { .. } => Setup::Absent,
            Place::Link | Place::Copy { .. } => continue,
        };
        steps.insert(placement.to.clone(), step);
    }
    Ok(steps.into_iter().collect())
}
