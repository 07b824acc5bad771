//! Finding and parsing one policy file.

use std::borrow::Cow;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::schema::Document;
use super::{Layer, Name, Source};
use crate::previous::caller::Caller;
use crate::previous::error::{Context, Error, Result, refuse};
use crate::previous::fs;
use crate::previous::text::show;

pub const SYSTEM_DIR: &str = "/etc/inbounds";
pub const PROJECT_FILE: &str = ".inbounds.toml";
pub const MAX_BYTES: u64 = 1 << 20;

/// Group (the directory under `policies/`), name and text.
pub const BUILT_IN: &[(&str, &str, &str)] = include!(concat!(env!("OUT_DIR"), "/policies.rs"));

pub struct File {
    pub layer: Layer,
    pub name: Name,
    /// `None` for a built-in policy.
    pub path: Option<PathBuf>,
    pub text: Cow<'static, str>,
    pub document: Document,
}

impl File {
    pub fn built_in(name: &'static str, text: &'static str) -> Result<Self> {
        Self::parse(Layer::BuiltIn, name.into(), None, text.into())
    }

    /// The policy called `name`: the user's, else the system's, else the built-in one.
    pub fn named(name: &str, groups: &[&str], caller: &Caller) -> Result<Option<Self>> {
        Self::look_up(name, groups, caller.config_dir())
    }

    pub fn look_up(name: &str, groups: &[&str], user_dir: Option<PathBuf>) -> Result<Option<Self>> {
        if name.contains('/') {
            return Ok(None);
        }
        let dirs = [
            (user_dir, Layer::User),
            (Some(SYSTEM_DIR.into()), Layer::System),
        ];
        for (dir, layer) in dirs
            .into_iter()
            .filter_map(|(dir, layer)| Some((dir?, layer)))
        {
            for group in groups {
                let path = dir.join(group).join(format!("{name}.toml"));
                if let Some(file) = Self::read_if_present(&path, layer)? {
                    return Ok(Some(file));
                }
            }
        }
        let fits =
            |group: &str| groups.contains(&if group == "agents" { group } else { "policies" });
        let found = BUILT_IN
            .iter()
            .find(|(group, own, _)| *own == name && fits(group));
        found
            .map(|(_, name, text)| Self::built_in(name, text))
            .transpose()
    }

    /// What `--policy` names: a file if it has a slash or ends in `.toml`.
    pub fn chosen(given: &Path, caller: &Caller) -> Result<Self> {
        match given.to_str() {
            Some(words)
                if words.contains(' ')
                    && !words.ends_with(".toml")
                    && !caller.expand(given)?.exists() =>
            {
                let advice = "-p is --policy here, and an agent's own options go after its name";
                Err(Error::Quoting(format!(
                    "no policy is called '{}'; {advice}",
                    show(words)
                )))
            }
            Some(name) if !name.contains('/') && !name.ends_with(".toml") => {
                match Self::named(name, &["policies", "agents"], caller)? {
                    Some(file) => Ok(file),
                    None => refuse!(
                        "no policy is called '{}'{}; see `inbounds policy list`, or write ./{0} for a file",
                        show(name),
                        nearest_policy(name),
                    ),
                }
            }
            _ => Self::read(&caller.absolute("--policy", given)?, Layer::Named),
        }
    }

    pub fn read_if_present(path: &Path, layer: Layer) -> Result<Option<Self>> {
        match path.symlink_metadata() {
            Ok(_) => Self::read(path, layer).map(Some),
            Err(error) if fs::is_missing(&error) || error.kind() == ErrorKind::InvalidFilename => {
                Ok(None)
            }
            // A home that belongs to someone else, as after `setpriv`, holds no policy of ours. A
            // directory of our own may have been closed by a command, to shed the policy in it.
            Err(_) if layer != Layer::System && !fs::is_shut(path) => Ok(None),
            Err(error) => refuse!("cannot read policy {}: {error}", show(path)),
        }
    }

    pub fn read(path: &Path, layer: Layer) -> Result<Self> {
        let describe = || format!("cannot use policy {}", show(path));
        if layer == Layer::System {
            only_root_can_write(path).context(describe)?;
        }
        let text = match String::from_utf8(fs::read_small(path, MAX_BYTES).context(describe)?) {
            Ok(text) => text,
            Err(error) => {
                let line = line_of(error.as_bytes(), error.utf8_error().valid_up_to());
                refuse!(
                    "{}:{line}: this is not UTF-8; save the file as UTF-8",
                    show(path)
                );
            }
        };
        let name = show(path.file_stem().unwrap_or_default());
        Self::parse(layer, name.into(), Some(path.to_owned()), text.into())
    }

    pub fn parse(
        layer: Layer,
        name: Name,
        path: Option<PathBuf>,
        text: Cow<'static, str>,
    ) -> Result<Self> {
        let mut file = Self {
            layer,
            name,
            path,
            text,
            document: Document::default(),
        };
        file.document = toml::from_str(&file.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let line = file
                .text
                .split('\n')
                .nth(line_of(file.text.as_bytes(), span.start) - 1)
                .unwrap_or_default();
            file.fault(span, explain(error.message()) + pasted(line))
        })?;
        match &file.document.version {
            Some(version) if *version.get_ref() == 1 => {}
            Some(other) => {
                return Err(file.fault(other.span(), "this release reads `version = 1` only"));
            }
            None => {
                return Err(file.fault(0..0, "`version = 1` is missing; put it on the first line"));
            }
        }
        if layer == Layer::Project {
            file.only_tightens()?;
        }
        Ok(file)
    }

    /// How plans and logs name this file as the source of a grant.
    pub fn source(&self) -> Source {
        match (&self.document.agent, &self.path) {
            (Some(_), _) => Source::Agent(self.name.clone()),
            (None, Some(path)) => Source::File(show(path).into()),
            (None, None) => Source::BuiltIn(self.name.clone()),
        }
    }

    /// `FILE:LINE`.
    pub fn place(&self, span: Range<usize>) -> String {
        let file = self
            .path
            .as_ref()
            .map_or_else(|| format!("built-in {}", self.name), show);
        format!("{file}:{}", line_of(self.text.as_bytes(), span.start))
    }

    pub fn fault(&self, span: Range<usize>, cause: impl std::fmt::Display) -> Error {
        Error::Refused(format!("{}: {cause}", self.place(span)))
    }

    /// The command can write the project file, so only keys known to tighten are allowed in it.
    fn only_tightens(&self) -> Result<()> {
        const TIGHTENING: &str = "version description files.protect files.hide files.block \
            files.read_only env.drop env.allowlist network.mode guarantees.require guarantees.strict";
        let root = toml::de::DeTable::parse(&self.text).context(|| self.place(0..0))?;
        for (section, value) in root.get_ref() {
            let keys = match value.get_ref().as_table() {
                Some(table) => table
                    .keys()
                    .map(|key| (format!("{section}.{key}"), key.span()))
                    .collect(),
                None => vec![(section.to_string(), section.span())],
            };
            if let Some((key, span)) = keys
                .into_iter()
                .find(|(key, _)| !TIGHTENING.split(' ').any(|k| k == key))
            {
                let cause = format!(
                    "`{key}` could widen the sandbox, and a project file may only tighten it"
                );
                return Err(self.fault(span, format!("{cause}; move it to your user policy")));
            }
        }
        Ok(())
    }
}

fn line_of(text: &[u8], offset: usize) -> usize {
    text.iter()
        .take(offset)
        .filter(|&&byte| byte == b'\n')
        .count()
        + 1
}

/// Puts the nearest known word into serde's "unknown field `x`, expected one of `a`, `b`".
fn explain(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(word) if message.starts_with("unknown field") => {
            let advice = home_of(word).map_or_else(
                || nearest(word, quoted),
                |place| format!(" here; it belongs {place}"),
            );
            format!("unknown key `{word}`{advice}")
        }
        _ => message
            .trim()
            .replace("expected i64", "expected a number")
            .replace("a sequence", "a list in [ ]"),
    }
}

/// Where a key would be known, if anywhere.
fn home_of(key: &str) -> Option<String> {
    let known = |prefix: &str| {
        let parsed = toml::from_str::<Document>(&format!("{prefix}{key:?} = 0"));
        parsed.is_ok() || parsed.is_err_and(|error| error.message().starts_with("invalid type"))
    };
    let table = ["files", "env", "network", "guarantees", "audit", "ceiling"]
        .into_iter()
        .find(|table| known(&format!("{table}.")));
    table
        .map(|table| format!("under [{table}]"))
        .or_else(|| known("").then(|| "above the first [table]".into()))
}

/// What copying from a web page or a chat may have left in a line, which is hard to see there.
fn pasted(line: &str) -> &'static str {
    if line.starts_with("```") {
        "; remove the Markdown fence"
    } else if line.contains(['“', '”', '‘', '’']) {
        "; replace the line's curly quotes with straight ones"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
        "; the line has a non-breaking or invisible space, so retype it"
    } else {
        ""
    }
}

pub fn nearest_policy(name: &str) -> String {
    nearest(name, BUILT_IN.iter().map(|policy| policy.1))
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let likeness = |other: &&str| (strsim::jaro_winkler(&word, other) * 1000.0) as u32;
    known
        .max_by_key(likeness)
        .map_or_else(String::new, |best| format!(" (the nearest is `{best}`)"))
}

/// A ceiling means nothing if the user can rewrite it, or swap a directory or link on its path.
fn only_root_can_write(path: &Path) -> std::io::Result<()> {
    // In a user namespace that does not map root, root's files show this owner.
    let root_unmapped = || {
        let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
        map.lines().next().is_some()
            && !map
                .lines()
                .any(|line| line.split_whitespace().nth(1) == Some("0"))
    };
    let found = fs::resolve(path)?;
    let holders = found.links.iter().flat_map(|link| link.ancestors().skip(1));
    for part in found.path.ancestors().chain(holders) {
        let meta = part.metadata()?;
        let by_root = meta.uid() == 0 || (meta.uid() == 65534 && root_unmapped());
        let sticky =
            meta.is_dir() && meta.mode() & libc::S_ISVTX != 0 && Some(part) != found.path.parent();
        if !by_root || (meta.mode() & 0o022 != 0 && !sticky) {
            let cause = format!("users other than root can write {}", show(part));
            return Err(std::io::Error::other(format!(
                "{cause}; chown it to root and chmod go-w"
            )));
        }
    }
    Ok(())
}

/// Group, name and (unless built in) file of every policy that has a name.
pub fn available(caller: &Caller) -> Vec<(String, String, Option<PathBuf>)> {
    let mut all: Vec<_> = BUILT_IN
        .iter()
        .map(|(group, name, _)| (group.to_string(), name.to_string(), None))
        .collect();
    for dir in [SYSTEM_DIR.into()].into_iter().chain(caller.config_dir()) {
        for (group, folder) in [("", "policies"), ("agents", "agents")] {
            let files = fs::children(&dir.join(folder))
                .into_iter()
                .filter(|path| path.extension().is_some_and(|ending| ending == "toml"));
            all.extend(files.map(|path| {
                (
                    group.to_owned(),
                    show(path.file_stem().unwrap_or_default()),
                    Some(path),
                )
            }));
        }
    }
    all
}
