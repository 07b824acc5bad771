//! The limits on what a checkpoint holds, and finding out quickly that something is past them.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use super::CheckpointError;
use super::earlier::Earlier;
use super::entry::Entry;
use super::listing::{Header, Occasion};
use super::scan::{self, Found};
use crate::base::os_text::OsText;
use crate::base::paths::upwards;

const MAX_ENTRIES: u64 = 2_000_000;
/// How many of the largest paths a refusal names.
const MAX_NAMED: usize = 3;
/// A refusal looks for the largest paths this far beneath a checkpoint's directories.
const NAMED_DEPTH: usize = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub bytes: u64,
    entries: u64,
}

impl Total {
    /// Before an undo, only what goes beyond the checkpoint that is `restored` counts.
    pub fn add(&mut self, found: &Found, restored: Option<&Entry>) {
        let size = found.stamp().map_or(0, |stamp| stamp.size);
        let size_before = restored.and_then(Entry::contents).map_or(0, |it| it.size);
        self.bytes = self.bytes.saturating_add(size.saturating_sub(size_before));
        self.entries += u64::from(restored.is_none());
    }

    pub fn exceeds(self, header: &Header) -> Option<Limit> {
        let limit_mib = header.coverage.limit_mib;
        if self.bytes > limit_mib.saturating_mul(1 << 20) {
            return Some(Limit::Mib(limit_mib));
        }
        (self.entries > MAX_ENTRIES).then_some(Limit::Entries)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Mib(u64),
    Entries,
}

impl Limit {
    fn share_of(self, total: Total) -> u64 {
        match self {
            Self::Mib(_) => total.bytes,
            Self::Entries => total.entries,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub struct TooLarge {
    limit: Limit,
    /// The largest of what was seen before the limit was passed.
    largest: Vec<(OsText, Total)>,
    is_for_undo: bool,
}

/// Walks without reading any file, and stops as soon as a limit is passed.
pub fn check(header: &Header, earlier: Earlier) -> Result<(), CheckpointError> {
    let mut total = Total::default();
    let mut parts: HashMap<_, Total> = HashMap::new();
    scan::scan(header, earlier, |before, found| {
        let Some(found) = found else {
            return Ok(());
        };
        total.add(&found, before.as_ref());
        let part = part_that_holds(&found.path, header).as_os_str();
        parts
            .entry(part.to_owned())
            .or_default()
            .add(&found, before.as_ref());
        let Some(limit) = total.exceeds(header) else {
            return Ok(());
        };
        let parts = parts.drain().map(|(path, total)| (OsText(path), total));
        Err(TooLarge::new(limit, parts.collect(), header).into())
    })?;
    Ok(())
}

fn part_that_holds<'p>(path: &'p Path, header: &Header) -> &'p Path {
    let is_in_top = |dir: &&Path| header.includes(dir);
    let depth = upwards(path).take_while(is_in_top).count() - 1;
    let part = upwards(path).nth(depth.saturating_sub(NAMED_DEPTH));
    part.unwrap_or(path)
}

impl TooLarge {
    fn new(limit: Limit, parts: Vec<(OsText, Total)>, header: &Header) -> Self {
        let mut largest = with_small_parts_merged(parts, limit, header);
        largest.sort_by_key(|(_, total)| std::cmp::Reverse(limit.share_of(*total)));
        let most = largest.first().map_or(0, |(_, most)| limit.share_of(*most));
        largest.retain(|(_, total)| limit.share_of(*total) >= most / 10);
        largest.truncate(MAX_NAMED);
        Self {
            limit,
            largest,
            is_for_undo: header.occasion == Occasion::Undo,
        }
    }
}

/// A part that has less than a tenth of the whole is counted for the directory that it lies in.
fn with_small_parts_merged(
    parts: Vec<(OsText, Total)>,
    limit: Limit,
    header: &Header,
) -> Vec<(OsText, Total)> {
    let shares = parts.iter().map(|(_, total)| limit.share_of(*total));
    let whole = shares.fold(0, u64::saturating_add);
    let is_beneath_top = |dir: &&Path| dir.parent().is_some_and(|above| header.includes(above));

    let mut merged: HashMap<_, Total> = HashMap::new();
    for (path, total) in &parts {
        let is_small = limit.share_of(*total) < whole / 10;
        let dir = path.parent().filter(is_beneath_top).filter(|_| is_small);
        let sum = merged.entry(dir.unwrap_or(path)).or_default();
        sum.bytes = sum.bytes.saturating_add(total.bytes);
        sum.entries += total.entries;
    }
    Vec::from_iter(merged.into_iter().map(|(path, sum)| (path.into(), sum)))
}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.limit {
            Limit::Mib(limit) => write!(f, "the files hold more than {limit} MiB")?,
            Limit::Entries => write!(f, "there are more than {MAX_ENTRIES} entries")?,
        }
        let mut named = Vec::new();
        for (path, total) in &self.largest {
            named.push(match self.limit {
                Limit::Mib(_) => format!("{path} ({} MiB or more)", total.bytes >> 20),
                Limit::Entries => format!("{path} ({} or more)", total.entries),
            });
        }
        write!(f, ", most of all {}; ", named.join(", "))?;
        f.write_str(match self.limit {
            _ if self.is_for_undo => "remove some of that, or name the paths to restore",
            Limit::Mib(_) => {
                "leave some out with --checkpoint-skip PATH or checkpoint.skip, or raise \
                 checkpoint.limit_mib"
            }
            Limit::Entries => "leave some out with --checkpoint-skip PATH or checkpoint.skip",
        })
    }
}
