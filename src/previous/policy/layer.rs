//! Adding one file to a [`Policy`].

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::expand::{Failure, expand};
use super::file::nearest_policy;
use super::schema::{Ceiling, Document, Text};
use super::{File, IfMissing, Layer, Origin, Pattern, Place, Placement, Policy, Scope, Wish};
use crate::previous::caller::{account_home, var};
use crate::previous::error::{Context, Result};
use crate::previous::fs;
use crate::previous::grant::{Access, matching};
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::proxy::HostPattern;
use crate::previous::text::show;

const MAX_PATHS: usize = 10_000;

pub struct Layering<'a> {
    policy: &'a mut Policy,
    scope: &'a Scope<'a>,
    /// Inside a system file, or one that it includes. No user's file or flag may stand in for those.
    by_system: bool,
}

/// Reads the strings of one section of one file.
struct Reader<'a> {
    file: &'a File,
    scope: &'a Scope<'a>,
    optional: bool,
}

impl<'a> Layering<'a> {
    pub fn new(policy: &'a mut Policy, scope: &'a Scope) -> Self {
        Self {
            policy,
            scope,
            by_system: false,
        }
    }

    pub fn add_all<'f>(&mut self, files: impl IntoIterator<Item = &'f File>) -> Result<()> {
        files.into_iter().try_for_each(|file| self.add(file))
    }

    pub fn add(&mut self, file: &File) -> Result<()> {
        let source = file.source();
        // A project's file is held to its own rules even if `--policy` has named it too.
        if file.layer != Layer::Project && self.policy.sources.contains(&source) {
            return Ok(());
        }
        if count_paths(&file.document) > MAX_PATHS {
            return Err(file.fault(
                0..0,
                "it names more than 10,000 paths; grant their directories",
            ));
        }
        tracing::debug!("applying {source}");
        self.policy.sources.push(source);
        self.policy
            .files
            .extend(file.path.clone().filter(|_| file.layer != Layer::Project));
        let outside = self.by_system;
        self.by_system |= file.layer == Layer::System;
        self.section(file, &file.document)?;
        self.by_system = outside;
        Ok(())
    }

    fn section(&mut self, file: &File, section: &Document) -> Result<()> {
        let optional = section.files.optional || file.layer == Layer::BuiltIn;
        let reader = Reader {
            file,
            scope: self.scope,
            optional,
        };
        if !reader.applies(section)? {
            return Ok(());
        }
        for name in &section.include {
            let user_dir = self.scope.caller.config_dir().filter(|_| !self.by_system);
            let found = File::look_up(name.get_ref(), &["policies", "agents"], user_dir)?;
            let unknown = || {
                format!(
                    "no policy is called '{}'{}",
                    show(name.get_ref()),
                    nearest_policy(name.get_ref())
                )
            };
            self.add(&found.ok_or_else(|| file.fault(name.span(), unknown()))?)?;
        }
        // What the outer launch already granted and set up for this file is inherited from it.
        let outer = self.scope.caller.outer.as_ref();
        if !outer.is_some_and(|outer| outer.policies.contains(&file.source())) {
            self.grants(&reader, section)?;
        }
        self.limits(&reader, section)?;
        self.network(&reader, section)?;
        if let Some(ceiling) = &section.ceiling {
            self.ceiling(&reader, ceiling)?;
        }
        for (key, inner) in &section.workspace {
            let Some(path) = reader.path(key)? else {
                continue;
            };
            let dir = fs::existing(&path);
            self.policy.sections.push((path, reader.origin(key)));
            if dir.is_none() && key.get_ref().contains('*') {
                return Err(file.fault(
                    key.span(),
                    "this takes no pattern; a section applies beneath its directory too",
                ));
            }
            let holds = |dir: &fs::Resolved| {
                self.scope
                    .workspace
                    .is_some_and(|cwd| fs::within(cwd, &dir.path))
            };
            let Some(dir) = dir.filter(holds) else {
                continue;
            };
            if let Some(link) = dir
                .links
                .iter()
                .find(|link| self.scope.store.writers_of(link).next().is_some())
            {
                let cause = format!(
                    "a command could have planted the link {}; name its target",
                    show(link)
                );
                return Err(file.fault(key.span(), cause));
            }
            self.section(file, inner)?;
        }
        section
            .when
            .iter()
            .try_for_each(|inner| self.section(file, inner))
    }

    fn grants(&mut self, reader: &Reader, section: &Document) -> Result<()> {
        let (policy, files) = (&mut *self.policy, &section.files);
        let usual = if reader.optional {
            IfMissing::Skip
        } else {
            IfMissing::Refuse
        };
        // A built-in policy is of no use without its sockets.
        let socket = if files.optional {
            IfMissing::Skip
        } else {
            IfMissing::Refuse
        };
        for (texts, access, if_missing) in [
            (&files.read, Access::Read, usual),
            (&files.write, Access::Write, usual),
            (&files.create, Access::Write, IfMissing::Create),
            (&files.devices, Access::Device, usual),
            (&files.sockets, Access::Socket, socket),
        ] {
            let reader = Reader {
                optional: reader.optional && if_missing != IfMissing::Refuse,
                ..*reader
            };
            for text in texts {
                let wish = |path| Wish {
                    path,
                    access,
                    if_missing,
                    origin: reader.origin(text),
                };
                policy.wishes.extend(reader.path(text)?.map(wish));
            }
        }
        for text in &files.except {
            if !matches!(
                reader.file.layer,
                Layer::BuiltIn | Layer::System | Layer::User
            ) {
                let cause = "`except` is allowed only in the user's or the system's policy";
                return Err(reader.file.fault(text.span(), cause));
            }
            policy.except.extend(reader.path(text)?);
        }
        policy.reown.extend(reader.paths(&files.reown)?);
        for (file, text) in &files.seed {
            let Some(to) = reader.path(file)? else {
                continue;
            };
            let (path, origin) = (to.parent().unwrap_or(&to).to_owned(), reader.origin(file));
            policy.wishes.push(Wish {
                path,
                access: Access::Read,
                if_missing: IfMissing::Create,
                origin: origin.clone(),
            });
            policy.placements.push(Placement {
                from: to.clone(),
                to,
                how: Place::Seed(text.clone()),
                origin,
            });
        }
        for link in &section.link {
            policy.placements.extend(reader.placements(
                &link.from,
                &link.to,
                &link.entries,
                &Place::Link,
            )?);
        }
        for copy in &section.copy {
            let how = match (copy.scrub, copy.unset.clone()) {
                (false, unset) => Place::Copy { unset },
                (true, unset) if unset.is_empty() => Place::Scrub {
                    warning: copy.warning.clone(),
                },
                (true, _) => {
                    return Err(reader.file.fault(
                        copy.from.span(),
                        "a copy takes `scrub` or `unset`, not both",
                    ));
                }
            };
            policy.placements.extend(reader.placements(
                &copy.from,
                &copy.to,
                &copy.entries,
                &how,
            )?);
        }
        for (name, value) in &section.env.set {
            if name.get_ref().is_empty() || name.get_ref().contains(['=', '\0']) {
                return Err(reader
                    .file
                    .fault(name.span(), "this is not a variable's name"));
            }
            policy.env.set.extend(
                reader
                    .string(value)?
                    .map(|value| (name.get_ref().into(), value)),
            );
        }
        policy.warnings.extend(section.warning.clone());
        policy.logs.extend(
            reader
                .paths(&section.audit.log)?
                .into_iter()
                .map(|log| (log, reader.file.layer)),
        );
        Ok(())
    }

    fn limits(&mut self, reader: &Reader, section: &Document) -> Result<()> {
        let (policy, files) = (&mut *self.policy, &section.files);
        for (texts, list) in [
            (&files.protect, &mut policy.protect),
            (&files.hide, &mut policy.hide),
            (&files.unprotect, &mut policy.unprotect),
        ] {
            for text in texts {
                let base = reader.dir().map(Path::to_owned);
                let pattern = |pattern| Pattern {
                    pattern,
                    base,
                    origin: reader.origin(text),
                };
                list.extend(reader.pattern(text)?.map(pattern));
            }
        }
        for text in &files.block {
            policy
                .block
                .extend(reader.path(text)?.map(|path| (path, reader.origin(text))));
        }
        policy.read_only |= files.read_only;
        policy.repository |= files.repository;
        policy.env.drop.extend_from_slice(&section.env.drop);
        policy.env.pass.extend_from_slice(&section.env.pass);
        policy.env.scrub.extend_from_slice(&section.env.scrub);
        policy.env.allowlist |= section.env.allowlist;
        let wanted = &section.guarantees;
        // No flag waives what the system policy asks for.
        let all = Guarantee::DEFAULT
            .iter()
            .filter(|_| wanted.strict && self.by_system);
        let required = all
            .filter(|name| !wanted.without.contains(name))
            .chain(&wanted.require);
        policy
            .require
            .extend(required.map(|&name| (name, reader.file.source())));
        policy.without.extend(&wanted.without);
        policy.strict |= wanted.strict && !self.by_system;
        Ok(())
    }

    fn network(&mut self, reader: &Reader, section: &Document) -> Result<()> {
        let (network, wanted) = (&mut self.policy.network, &section.network);
        network.mode = network.mode.max(wanted.mode);
        network.hosts.extend(reader.hosts(&wanted.allow_hosts)?);
        network.private.extend(reader.hosts(&wanted.private_hosts)?);
        network
            .ports
            .extend(wanted.allow_ports.iter().map(|port| port.get()));
        let Some(agent) = &section.agent else {
            return Ok(());
        };
        for host in &agent.hosts {
            network
                .agent_hosts
                .push(host.parse().context(|| reader.file.source())?);
        }
        network.base_urls.extend_from_slice(&agent.base_url_env);
        for (path, keys) in &agent.base_url_files {
            let path = Reader {
                optional: true,
                ..*reader
            }
            .path(&Text::new(0..0, path.clone()))?;
            network
                .base_url_files
                .extend(path.map(|path| (path, keys.clone())));
        }
        Ok(())
    }

    fn ceiling(&mut self, reader: &Reader, ceiling: &Ceiling) -> Result<()> {
        let file = reader.file;
        if file.layer != Layer::System
            || !file
                .document
                .ceiling
                .as_ref()
                .is_some_and(|top| std::ptr::eq(top, ceiling))
        {
            let start = file.text.find("ceiling").unwrap_or(0);
            return Err(file.fault(
                start..start,
                "[ceiling] belongs at the top level of the system policy",
            ));
        }
        // The user chooses the variables, so a ceiling takes `~` from the user database.
        let path = |text: &Text| {
            let lookup = |name: &str| (name == "~").then(account_home)?.map(OsString::from);
            let cause = "a ceiling takes no variables, and `~` needs a passwd entry";
            let path =
                expand(text.get_ref(), &lookup).map_err(|_| file.fault(text.span(), cause))?;
            Ok(reader.dir().unwrap_or(Path::new("/")).join(path))
        };
        let policy = &mut *self.policy;
        if let Some(roots) = &ceiling.workspace_roots {
            policy.ceiling.roots = Some(roots.iter().map(path).collect::<Result<_>>()?);
        }
        for text in &ceiling.block {
            policy.block.push((path(text)?, reader.origin(text)));
        }
        policy
            .require
            .extend(ceiling.require.iter().map(|&name| (name, file.source())));
        if let Some(hosts) = &ceiling.allow_hosts {
            policy.ceiling.hosts = Some(reader.hosts(hosts)?);
            policy.require.push((Guarantee::Network, file.source()));
        }
        if let Some(log) = ceiling
            .audit_log
            .as_ref()
            .filter(|_| self.scope.caller.outer.is_none())
        {
            policy.logs.push((path(log)?, Layer::System));
        }
        Ok(())
    }
}

impl Reader<'_> {
    fn dir(&self) -> Option<&Path> {
        self.file.path.as_ref()?.parent()
    }

    fn origin(&self, text: &Text) -> Origin {
        let place = self
            .file
            .path
            .is_some()
            .then(|| self.file.place(text.span()));
        Origin {
            layer: self.file.layer,
            source: self.file.source(),
            place,
        }
    }

    fn applies(&self, section: &Document) -> Result<bool> {
        let reader = Reader {
            optional: true,
            ..*self
        };
        let present =
            |text: &Text| Result::<_>::Ok(reader.path(text)?.is_some_and(|path| path.exists()));
        let ask = |text: &Option<Text>| text.as_ref().map(present).transpose();
        let set = section
            .set
            .as_deref()
            .is_none_or(|name| var(name).is_some());
        Ok(set && ask(&section.exists)? != Some(false) && ask(&section.missing)? != Some(true))
    }

    /// `None` if the section is optional and a variable is unset.
    fn string(&self, text: &Text) -> Result<Option<OsString>> {
        // The command can write the project file, and a refusal would then show it a dropped secret.
        if self.file.layer == Layer::Project && text.get_ref().contains("${") {
            return Err(self.file.fault(
                text.span(),
                "a project file takes no variables; write the path out",
            ));
        }
        let lookup = |name: &str| match name {
            "~" => self.scope.caller.home.clone().map(OsString::from),
            "cache" | "state" | "login" => self
                .scope
                .store
                .private(name, &self.file.name)
                .map(OsString::from),
            _ => var(name),
        };
        match expand(text.get_ref(), &lookup) {
            Ok(value) if value.as_encoded_bytes().contains(&0) => {
                Err(self.file.fault(text.span(), "it holds a NUL"))
            }
            Ok(value) => Ok(Some(value)),
            Err(Failure::Unset(_)) if self.optional => Ok(None),
            Err(Failure::Unset(name)) => Err(self.file.fault(
                text.span(),
                format!(
                    "{} is not set; set it, or do without this policy",
                    show(name)
                ),
            )),
            Err(Failure::Unclosed) => Err(self
                .file
                .fault(text.span(), "`${` is not closed; `$${` is a literal one")),
        }
    }

    fn pattern(&self, text: &Text) -> Result<Option<PathBuf>> {
        if text.get_ref().trim().is_empty() {
            return Err(self
                .file
                .fault(text.span(), "the path is blank; name one, or leave it out"));
        }
        if text
            .get_ref()
            .strip_prefix('$')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()))
        {
            return Err(self.file.fault(
                text.span(),
                "a variable is written `${NAME}`; for a file so named, start with `./`",
            ));
        }
        Ok(self
            .string(text)?
            .filter(|path| !path.is_empty())
            .map(PathBuf::from))
    }

    /// Absolute. A built-in policy has no directory, so it skips a variable's relative value.
    fn path(&self, text: &Text) -> Result<Option<PathBuf>> {
        let path = self
            .pattern(text)?
            .map(|path| self.dir().unwrap_or(Path::new("")).join(path));
        Ok(path.filter(|path| path.is_absolute()))
    }

    fn paths<'t>(&self, texts: impl IntoIterator<Item = &'t Text>) -> Result<Vec<PathBuf>> {
        texts
            .into_iter()
            .filter_map(|text| self.path(text).transpose())
            .collect()
    }

    fn placements(
        &self,
        source: &Text,
        target: &Text,
        entries: &[Text],
        how: &Place,
    ) -> Result<Vec<Placement>> {
        let (Some(from), Some(to)) = (self.path(source)?, self.path(target)?) else {
            return Ok(Vec::new());
        };
        if !self.scope.store.is_private(&to) {
            return Err(self.file.fault(
                target.span(),
                "`to` must lie in ${cache}, ${state} or ${login}",
            ));
        }
        let place = |from, to| Placement {
            from,
            to,
            how: how.clone(),
            origin: self.origin(source),
        };
        if entries.is_empty() {
            return Ok(vec![place(from, to)]);
        }
        let mut names = BTreeSet::new();
        for entry in entries {
            let pattern = Path::new(entry.get_ref());
            if pattern.file_name().is_none()
                || pattern
                    .components()
                    .any(|part| !matches!(part, Component::Normal(_)))
            {
                return Err(self.file.fault(
                    entry.span(),
                    "an entry is a relative path, without `.` or `..`",
                ));
            }
            // A name that only `to` has may be a link whose original is gone.
            for dir in [&from, &to] {
                let found = matching(dir, pattern);
                names.extend(
                    found
                        .iter()
                        .filter_map(|path| path.strip_prefix(dir).ok().map(Path::to_owned)),
                );
            }
        }
        Ok(names
            .iter()
            .map(|name| place(from.join(name), to.join(name)))
            .collect())
    }

    fn hosts(&self, texts: &[Text]) -> Result<Vec<HostPattern>> {
        let parse = |text: &Text| {
            text.get_ref()
                .parse()
                .map_err(|cause| self.file.fault(text.span(), cause))
        };
        texts.iter().map(parse).collect()
    }
}

fn count_paths(section: &Document) -> usize {
    let f = &section.files;
    let lists = [
        &f.read, &f.write, &f.create, &f.sockets, &f.devices, &f.protect, &f.hide,
    ];
    let more = [&f.unprotect, &f.block, &f.except, &f.reown];
    let own: usize = lists.iter().chain(&more).map(|list| list.len()).sum();
    let inner: usize = section
        .workspace
        .values()
        .chain(&section.when)
        .map(count_paths)
        .sum();
    own + f.seed.len() + section.copy.len() + section.link.len() + inner
}
