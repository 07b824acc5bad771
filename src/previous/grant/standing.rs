//! Grants that stand from one launch to the next: policies' wishes, and an outer launch's.

use std::collections::BTreeSet;

use super::builder::{Builder, refusal};
use super::{Access, Rule, matching};
use crate::previous::error::{Result, refuse};
use crate::previous::fs::{self, Kind, Resolved, within};
use crate::previous::policy::{IfMissing, Layer, Origin, Place, Source, Wish};
use crate::previous::store::can_make;
use crate::previous::text::show;

impl Builder<'_> {
    pub fn wishes(&mut self, wishes: &[&Wish]) -> Result<()> {
        // Directories first, so that a link inside one is judged knowing that it is writable.
        let mut found = Vec::new();
        for wish in wishes {
            let paths = if wish.access == Access::Device {
                matching("/".as_ref(), &wish.path)
            } else {
                vec![wish.path.clone()]
            };
            for path in paths {
                match self.finder.resolve(&path) {
                    Ok(target)
                        if target.inode.is_some() || wish.if_missing == IfMissing::Create =>
                    {
                        found.push((target, wish))
                    }
                    _ if wish.if_missing == IfMissing::Skip => {}
                    Ok(target) => {
                        return Err(refusal(
                            &wish.origin,
                            &target,
                            "it does not exist; check the spelling",
                        ));
                    }
                    Err(error) => refuse!("{}: cannot use {}: {error}", wish.origin, show(&path)),
                }
            }
        }
        found.sort_by_key(|(target, _)| target.links.len());
        found
            .into_iter()
            .try_for_each(|(target, wish)| self.wish(target, wish))
    }

    fn wish(&mut self, found: Resolved, wish: &Wish) -> Result<()> {
        let (origin, mut access) = (&wish.origin, wish.access);
        let built_in = origin.layer == Layer::BuiltIn;
        if self.store.is_private(&wish.path) {
            // Already writable, and full of whatever links the command left there.
            return Ok(());
        }
        if built_in
            && access == Access::Read
            && found
                .path
                .parent()
                .is_some_and(|dir| within(dir, "/etc".as_ref()))
        {
            // The public part is granted already, and a variable must not give root the rest.
            self.rules.links.extend(found.links);
            return Ok(());
        }
        if let Some(link) = self.planted_for(access, &found) {
            let (or_accept, link, path) =
                (self.rules.or_accept(link), show(link), show(&found.path));
            if origin.layer == Layer::Flag {
                self.notices.push(format!(
                    "{} follows {link}, a link that the command can change, to {path}",
                    origin
                ));
            } else {
                let flag = if access == Access::Write {
                    "--write"
                } else {
                    "--read"
                };
                self.notices.push(format!(
                    "{link} could have been planted, so its target is not granted; add {flag} {path} if it is yours{or_accept}"
                ));
                return Ok(());
            }
        }
        if let Some(outer) = &self.caller.outer {
            let needed = origin.is_agent() && access == Access::Write && found.inode.is_some();
            if wish.if_missing != IfMissing::Refuse && !needed && !outer.gives(access, &found.path)
            {
                return Ok(());
            }
        }
        if found.inode.is_none() && origin.is_default() && !can_make(&found.path, false) {
            // In a read-only home the agent makes do with its private directory, or says what it lacks.
            self.notices.push(format!(
                "{origin}: its usual state directory is not writable, so nothing is saved there"
            ));
            return Ok(());
        }
        if access == Access::Write && !origin.is_default() {
            if self.read_only && origin.layer != Layer::Flag {
                access = Access::Read;
            } else if self.blocked.is_home(&found.path) {
                return self.work_in(&found, origin);
            }
        }
        let checked =
            fits(&found, access, origin).and_then(|()| self.check(&found, access, origin));
        let outside = (access == Access::Write)
            .then(|| self.blocked.outside_roots(&found.path, origin.layer));
        match (checked, outside.flatten()) {
            (Err(why), _) if built_in && access == Access::Read => tracing::debug!("{why}"),
            (Err(why), _) => return Err(why),
            (Ok(()), Some(why)) => return Err(refusal(origin, &found, &why)),
            (Ok(()), None) => {
                self.refuse_new_link(&found, access, origin)?;
                self.add(found, access, origin)?;
            }
        }
        Ok(())
    }

    /// A nested launch keeps the outer one's standing grants, but none of its work directories.
    pub fn inherit(&mut self) {
        for grant in self.caller.outer.iter().flat_map(|outer| &outer.grants) {
            let standing = matches!(
                grant.source,
                Source::File(_) | Source::BuiltIn(_) | Source::Launcher
            );
            if standing || self.policy.sources.contains(&grant.source) {
                let narrowed = self.read_only
                    && grant.access == Access::Write
                    && matches!(grant.source, Source::File(_));
                let access = if narrowed { Access::Read } else { grant.access };
                let found = fs::existing(&grant.path).filter(|found| found.links.is_empty());
                self.rules.extend(found.map(|target| Rule {
                    target,
                    access,
                    source: grant.source.clone(),
                    chosen: false,
                }));
            }
        }
    }

    /// A rule on a file is lost when the file is replaced, as the resolver's is on every change of network.
    pub fn keep_resolver_readable(&mut self) {
        let Some(file) = fs::existing("/etc/resolv.conf".as_ref()) else {
            return;
        };
        let dir = file
            .path
            .parent()
            .filter(|dir| !self.blocked.is_listed(dir))
            .and_then(fs::existing);
        self.derive(dir.as_ref().unwrap_or(&file), Source::Launcher);
    }

    /// Names the links in an agent's state whose targets it will not be able to read.
    pub fn point_out_links(&mut self) {
        let of_agent =
            |rule: &&Rule| matches!(rule.source, Source::Agent(_)) && rule.access == Access::Write;
        let state = self
            .rules
            .iter()
            .filter(of_agent)
            .map(|rule| &rule.target.path);
        let placed = self
            .policy
            .placements
            .iter()
            .filter(|placement| matches!(placement.how, Place::Link | Place::Copy { .. }));
        let paths: BTreeSet<_> = state
            .chain(placed.map(|placement| &placement.from))
            .collect();
        let lines: BTreeSet<_> = paths
            .into_iter()
            .flat_map(|path| self.rules.dead_ends(path))
            .collect();
        self.notices.extend(lines);
    }
}

/// Sockets and devices are granted only as what they are, and only one at a time.
fn fits(found: &Resolved, access: Access, origin: &Origin) -> Result<()> {
    let Some(kind) = found.inode.map(|inode| inode.kind) else {
        return Ok(());
    };
    let is_device = [Kind::CHAR_DEVICE, Kind::BLOCK_DEVICE].contains(&kind);
    let why = match access {
        Access::Socket if kind != Kind::SOCKET => "it is not a Unix socket; name the socket itself",
        Access::Device if !matches!(origin.layer, Layer::BuiltIn | Layer::System | Layer::User) => {
            "only the user's or the system's policy may grant a device"
        }
        Access::Device if !is_device => "it is not a device; name each one",
        Access::Write if is_device => "it is a device; list it under `devices` in your user policy",
        Access::Write if kind == Kind::SOCKET => "it is a socket; use --socket",
        _ => return Ok(()),
    };
    Err(refusal(origin, found, why))
}
