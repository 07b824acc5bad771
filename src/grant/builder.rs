//! The checks that a path passes on its way into a grant.

use std::path::{Path, PathBuf};

use super::{Access, Blocked, LAUNCHER, Rule, Rules, carve, matching};
use crate::agent::{Mention, Role};
use crate::caller::Caller;
use crate::error::{Context, Error, Result, refuse};
use crate::fs::{self, Kind, Resolved, within};
use crate::policy::{IfMissing, Layer, Origin, Place, Policy, Wish};
use crate::store::Store;
use crate::text::show;

pub struct Builder<'a> {
    pub policy: &'a Policy,
    pub caller: &'a Caller,
    pub store: &'a Store,
    pub blocked: Blocked,
    pub rules: Rules,
    /// The writable directories that the user chose.
    pub roots: Vec<PathBuf>,
    /// The project directories that are only readable.
    pub read_roots: Vec<PathBuf>,
    pub notices: Vec<String>,
    pub read_only: bool,
}

/// Resolves a path that must be a directory.
pub fn directory(place: &str, path: &Path) -> Result<Resolved> {
    let found = fs::resolve(path).context(|| format!("{place}: cannot use {}", show(path)))?;
    match found.inode {
        Some(_) if found.is_dir() => Ok(found),
        Some(_) => Err(refusal(place, &found, "it is not a directory; name one, or use --read for a file")),
        None => Err(refusal(place, &found, "it does not exist; check the spelling, or create it first")),
    }
}

/// Says what was given, what it resolved to, and why that is refused.
fn refusal(place: &str, found: &Resolved, why: &str) -> Error {
    let path = show(&found.path);
    let place = place.strip_suffix(&format!(" {path}")).unwrap_or(place);
    Error::Refused(match found.links.first() {
        Some(link) => format!("{place}: refusing {path} (reached through the link {}): {why}", show(link)),
        None => format!("{place}: refusing {path}: {why}"),
    })
}

impl<'a> Builder<'a> {
    pub fn new(policy: &'a Policy, caller: &'a Caller, store: &'a Store) -> Self {
        let outer_read_only = caller.outer.as_ref().is_some_and(|outer| outer.read_only);
        let mut rules = Rules::default();
        rules.links.clone_from(&caller.home_links);
        let (blocked, read_only) = (Blocked::new(policy, caller, store), policy.read_only || outer_read_only);
        Self {
            policy,
            caller,
            store,
            blocked,
            rules,
            roots: Vec::new(),
            read_roots: Vec::new(),
            notices: Vec::new(),
            read_only,
        }
    }

    /// A directory to work in: writable, unless the launch is read-only.
    pub fn work_in(&mut self, dir: &Resolved, origin: &Origin) -> Result<()> {
        let access = if self.read_only { Access::Read } else { Access::Write };
        if let Some(why) = self.blocked.outside_roots(&dir.path, origin.layer) {
            return Err(refusal(&origin.place, dir, &why));
        }
        if access == Access::Write {
            self.notices.extend(owned_by_another(dir));
        }
        self.project(dir, access, origin)
    }

    pub fn settings(&mut self, given: &Path) -> Result<PathBuf> {
        let origin = Origin::given("--settings-dir", given);
        let dir = directory(&origin.place, &self.caller.absolute("--settings-dir", given)?)?;
        self.project(&dir, Access::Read, &origin)?;
        Ok(dir.path)
    }

    /// A directory that is checked as if it were writable, whatever it gets.
    fn project(&mut self, dir: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        if Some(&dir.path) == self.caller.home.as_ref() {
            return self.home(dir, access, origin);
        }
        self.check(dir, Access::Write, origin)?;
        self.read_roots.extend((access == Access::Read).then(|| dir.path.clone()));
        self.add(dir.clone(), access, origin)
    }

    /// Home is granted as its visible entries, so that its dotfiles stay closed.
    fn home(&mut self, home: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        if self.blocked.is_listed(&home.path) {
            self.check(home, Access::Write, origin)?;
        }
        let visible = |path: &PathBuf| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
        for entry in fs::children(&home.path).into_iter().filter(visible).filter_map(carve::plain) {
            match self.check(&entry, Access::Write, origin) {
                Ok(()) => self.add(entry, access, origin)?,
                Err(why) => self.notices.push(why.to_string()),
            }
        }
        if access == Access::Write {
            let line = "home is granted without its dotfiles, so new top-level entries cannot be made in it";
            self.notices.push(line.into());
        }
        self.add(home.clone(), Access::List, origin)
    }

    /// A path in the agent's own arguments.
    pub fn mention(&mut self, mention: &mut Mention, workspace: Option<&Resolved>) -> Result<()> {
        let origin = mention.origin.clone();
        let base = workspace.map_or(Path::new("/"), |dir| &dir.path);
        let path = self.caller.expand(&mention.path).map(|path| base.join(path));
        let found = if mention.role == Role::File {
            // Such options also take inline JSON, and names of things that are not files.
            let Some(found) = path.ok().and_then(|path| fs::existing(&path)) else { return Ok(()) };
            // `/dev/stdin` and the like are the caller's descriptors, which have rules of their own.
            if !(found.is_file() || found.is_dir()) || found.links.iter().any(|link| link.starts_with("/proc")) {
                return Ok(());
            }
            if let Some(link) = self.planted(&found).filter(|_| !self.rules.can_read(&found.path)) {
                let why = format!("the command could have planted {}; name the file itself", show(link));
                return Err(refusal(&origin.place, &found, &why));
            }
            self.check(&found, Access::Read, &origin)?;
            self.add(found.clone(), Access::Read, &origin)?;
            found
        } else {
            let dir = directory(&origin.place, &path.context(|| &origin.source)?).map_err(Error::quoting)?;
            self.work_in(&dir, &origin)?;
            dir
        };
        mention.resolved = Some(found.path);
        Ok(())
    }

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
                match self.caller.resolve(&path) {
                    Ok(target) if target.inode.is_some() || wish.if_missing == IfMissing::Create => {
                        found.push((target, wish))
                    }
                    _ if wish.if_missing == IfMissing::Skip => {}
                    Ok(target) => {
                        return Err(refusal(&wish.origin.place, &target, "it does not exist; check the spelling"));
                    }
                    Err(error) => refuse!("{}: cannot use {}: {error}", wish.origin.place, show(&path)),
                }
            }
        }
        found.sort_by_key(|(target, _)| target.links.len());
        found.into_iter().try_for_each(|(target, wish)| self.wish(target, wish))
    }

    fn wish(&mut self, found: Resolved, wish: &Wish) -> Result<()> {
        let (origin, mut access) = (&wish.origin, wish.access);
        let built_in = origin.layer == Layer::BuiltIn;
        let of_agent = origin.source.starts_with("agent ");
        if self.store.is_private(&wish.path) {
            // Already writable, and full of whatever links the command left there.
            return Ok(());
        }
        if built_in && access == Access::Read && found.path.parent().is_some_and(|dir| within(dir, "/etc".as_ref())) {
            // The public part is granted already, and a variable must not give root the rest.
            self.rules.links.extend(found.links);
            return Ok(());
        }
        if let Some(link) = self.planted(&found).filter(|_| self.rules.giving(access, &found.path).is_none()) {
            let (link, path) = (show(link), show(&found.path));
            if origin.layer == Layer::Flag {
                self.notices
                    .push(format!("{} follows {link}, a link that the command can change, to {path}", origin.place));
            } else {
                let flag = if access == Access::Write { "--write" } else { "--read" };
                self.notices.push(format!(
                    "{link} could have been planted, so its target is not granted; add {flag} {path} if it is yours"
                ));
                return Ok(());
            }
        }
        if let Some(outer) = &self.caller.outer {
            let needed = of_agent && access == Access::Write && found.inode.is_some();
            if wish.if_missing != IfMissing::Refuse && !needed && !outer.gives(access, &found.path) {
                return Ok(());
            }
        }
        if access == Access::Write && !built_in && !of_agent {
            if self.read_only && origin.layer != Layer::Flag {
                access = Access::Read;
            } else if Some(&found.path) == self.caller.home.as_ref() {
                return self.work_in(&found, &origin);
            }
        }
        let checked = fits(&found, access, &origin).and_then(|()| self.check(&found, access, &origin));
        let outside = (access == Access::Write).then(|| self.blocked.outside_roots(&found.path, origin.layer));
        match (checked, outside.flatten()) {
            (Err(why), _) if built_in && access == Access::Read => tracing::debug!("{why}"),
            (Err(why), _) => return Err(why),
            (Ok(()), Some(why)) => return Err(refusal(&origin.place, &found, &why)),
            (Ok(()), None) => self.add(found, access, &origin)?,
        }
        Ok(())
    }

    /// The symlink on the way to `found` that this launch's command, or an earlier one, could have
    /// made. An agent's state counts even when it is only readable this time.
    pub fn planted<'f>(&self, found: &'f Resolved) -> Option<&'f PathBuf> {
        let state = || self.policy.wishes.iter().filter(|wish| wish.origin.source.starts_with("agent "));
        let in_state =
            |link: &&PathBuf| state().filter_map(|wish| fs::existing(&wish.path)).any(|dir| within(link, &dir.path));
        self.rules.planted(found).or_else(|| found.links.iter().find(in_state))
    }

    /// Something readable that the launcher worked out by itself. It is left out if it is in doubt.
    pub fn derive(&mut self, found: &Resolved, source: &str) {
        let public = found.path.extension().is_some_and(|ending| ending == "pub");
        let doubtful = self.planted(found).is_some() || (self.blocked.is_credential(&found.path) && !public);
        if self.rules.can_read(&found.path) {
            self.rules.links.extend_from_slice(&found.links);
        } else if !doubtful && (found.is_dir() || found.is_file()) && !within(&found.path, "/etc".as_ref()) {
            let origin = Origin::new(Layer::BuiltIn, source);
            let added =
                self.check(found, Access::Read, &origin).and_then(|()| self.add(found.clone(), Access::Read, &origin));
            added.unwrap_or_else(|why| tracing::debug!("{why}"));
        }
    }

    fn check(&self, found: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        match self.blocked.objection(found, access, origin.layer) {
            Some(why) => Err(refusal(&origin.place, found, &why)),
            None => Ok(()),
        }
    }

    fn add(&mut self, target: Resolved, access: Access, origin: &Origin) -> Result<()> {
        if self.caller.outer.as_ref().is_some_and(|outer| !outer.gives(access, &target.path)) {
            let remedy = match origin.source.strip_prefix("agent ") {
                Some(agent) => format!("start the outer launch with --policy {agent}"),
                None => "a nested launch can only narrow, so grant it there first".to_owned(),
            };
            return Err(refusal(&origin.place, &target, &format!("it is more than the outer launch has; {remedy}")));
        }
        let source = origin.source.clone();
        let chosen = access == Access::Write && origin.layer != Layer::BuiltIn && !source.starts_with("agent ");
        if chosen && target.is_dir() {
            self.roots.push(target.path.clone());
        }
        let mut holes = self.blocked.holes(&target.path);
        let etc = Path::new("/etc");
        if access == Access::Read && within(etc, &target.path) && nix::unistd::geteuid().is_root() {
            carve::private_in(etc, &mut holes);
        }
        if holes.is_empty() || access == Access::List {
            self.rules.add(Rule { target, access, source, chosen });
        } else {
            for target in carve::around(&target.path, &holes) {
                self.rules.add(Rule { target, access, source: source.clone(), chosen });
            }
            self.rules.add(Rule { target, access: Access::List, source, chosen: false });
        }
        Ok(())
    }

    /// A nested launch keeps the outer one's standing grants, but none of its work directories.
    pub fn inherit(&mut self) {
        for grant in self.caller.outer.iter().flat_map(|outer| &outer.grants) {
            let standing = grant.source.starts_with("policy ") || grant.source == LAUNCHER;
            if standing || self.policy.sources.contains(&grant.source) {
                let narrowed = self.read_only && grant.access == Access::Write && grant.source.starts_with("policy /");
                let access = if narrowed { Access::Read } else { grant.access };
                let rule = |target| Rule { target, access, source: grant.source.clone(), chosen: false };
                fs::existing(&grant.path)
                    .filter(|found| found.links.is_empty())
                    .map(rule)
                    .into_iter()
                    .for_each(|rule| self.rules.add(rule));
            }
        }
    }

    /// A rule on a file is lost when the file is replaced, as the resolver's is on every change of network.
    pub fn keep_resolver_readable(&mut self) {
        let Some(file) = fs::existing("/etc/resolv.conf".as_ref()) else { return };
        let dir = file.path.parent().filter(|dir| !self.blocked.is_listed(dir)).and_then(fs::existing);
        self.derive(dir.as_ref().unwrap_or(&file), LAUNCHER);
    }

    /// Names the links in an agent's state whose targets it will not be able to read.
    pub fn point_out_links(&mut self) {
        let of_agent = |rule: &&Rule| rule.source.starts_with("agent ") && rule.access == Access::Write;
        let state = self.rules.iter().filter(of_agent).flat_map(|rule| std::fs::read_dir(&rule.target.path));
        let links = state.flatten().flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let linked = self.policy.placements.iter().filter(|placement| matches!(placement.how, Place::Link));
        for link in links.map(|entry| entry.path()).chain(linked.map(|placement| placement.from.clone())) {
            let closed = |found: &Resolved| !found.links.is_empty() && !self.rules.can_read(&found.path);
            if let Some(found) = fs::existing(&link).filter(closed).filter(|found| found.is_file() || found.is_dir()) {
                let target = show(&found.path);
                self.notices
                    .push(format!("{} links to {target}, which is not granted; add --read {target}", show(&link)));
            }
        }
    }
}

/// Sockets and devices are granted only as what they are, and only one at a time.
fn fits(found: &Resolved, access: Access, origin: &Origin) -> Result<()> {
    let Some(kind) = found.inode.map(|inode| inode.kind) else { return Ok(()) };
    let why = match access {
        Access::Socket if kind != Kind::SOCKET => "it is not a Unix socket; name the socket itself",
        Access::Device if !matches!(origin.layer, Layer::BuiltIn | Layer::System | Layer::User) => {
            "only the user's or the system's policy may grant a device"
        }
        Access::Device if ![Kind::CHAR_DEVICE, Kind::BLOCK_DEVICE].contains(&kind) => {
            "it is not a device; name each one"
        }
        Access::Write if kind == Kind::SOCKET => "it is a socket; use --socket",
        _ => return Ok(()),
    };
    Err(refusal(&origin.place, found, why))
}

/// Root loses its capabilities, and with them the right to write other users' files.
fn owned_by_another(dir: &Resolved) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let meta = nix::unistd::geteuid().is_root().then(|| dir.path.metadata().ok())??;
    let writable = meta.uid() == 0 || meta.mode() & 0o002 != 0 || (meta.gid() == 0 && meta.mode() & 0o020 != 0);
    let advice = "which root cannot write without capabilities; add --user workspace";
    (!writable).then(|| format!("{} belongs to uid {}, {advice}", show(&dir.path), meta.uid()))
}
