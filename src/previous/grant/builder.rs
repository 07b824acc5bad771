//! The checks that a path passes on its way into a grant.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::{Access, Blocked, Rule, Rules, carve};
use crate::previous::agent::{Mention, Role};
use crate::previous::caller::Caller;
use crate::previous::error::{Context, Error, Result};
use crate::previous::fs::{self, Resolved, within};
use crate::previous::policy::{Layer, Origin, Policy, Source};
use crate::previous::review::Record;
use crate::previous::store::Store;
use crate::previous::text::show;

pub struct Builder<'a> {
    pub policy: &'a Policy,
    pub caller: &'a Caller,
    pub store: &'a Store,
    pub finder: fs::Finder,
    pub history: Record,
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
pub fn directory(place: impl Display, path: &Path) -> Result<Resolved> {
    let found = fs::resolve(path).context(|| format!("{place}: cannot use {}", show(path)))?;
    match found.inode {
        Some(_) if found.is_dir() => Ok(found),
        Some(_) => Err(refusal(
            place,
            &found,
            "it is not a directory; name one, or use --read for a file",
        )),
        None => Err(refusal(
            place,
            &found,
            "it does not exist; check the spelling, or create it first",
        )),
    }
}

/// Says what was given, what it resolved to, and why that is refused.
pub fn refusal(place: impl Display, found: &Resolved, why: &str) -> Error {
    let (place, path) = (place.to_string(), show(&found.path));
    let place = place.strip_suffix(&format!(" {path}")).unwrap_or(&place);
    Error::Refused(match found.links.first() {
        Some(link) => format!(
            "{place}: refusing {path} (reached through the link {}): {why}",
            show(link)
        ),
        None => format!("{place}: refusing {path}: {why}"),
    })
}

impl<'a> Builder<'a> {
    pub fn new(policy: &'a Policy, caller: &'a Caller, store: &'a Store, history: Record) -> Self {
        let mut rules = Rules::default();
        rules.store = Some(store.clone());
        rules.links.clone_from(&caller.home_links);
        rules
            .once_writable
            .extend(history.once_writable().map(|path| path.0.clone()));
        let finder = fs::Finder::default();
        let blocked = Blocked::new(policy, caller, store, &finder);
        let read_only =
            policy.read_only || caller.outer.as_ref().is_some_and(|outer| outer.read_only);
        let (roots, read_roots, notices) = Default::default();
        Self {
            policy,
            caller,
            store,
            finder,
            history,
            blocked,
            rules,
            roots,
            read_roots,
            notices,
            read_only,
        }
    }

    /// A directory to work in: writable, unless the launch is read-only.
    pub fn work_in(&mut self, dir: &Resolved, origin: &Origin) -> Result<()> {
        let access = if self.read_only {
            Access::Read
        } else {
            Access::Write
        };
        if let Some(why) = self.blocked.outside_roots(&dir.path, origin.layer) {
            return Err(refusal(origin, dir, &why));
        }
        if access == Access::Write {
            self.notices.extend(owned_by_another(dir));
        } else {
            // What a reviewer reads is another command's work.
            self.rules.once_writable.insert(dir.path.clone().into());
        }
        self.project(dir, access, origin)
    }

    pub fn settings(&mut self, given: &Path) -> Result<PathBuf> {
        let origin = Origin::given("--settings-dir", given);
        let dir = directory(&origin, &self.caller.absolute("--settings-dir", given)?)?;
        self.project(&dir, Access::Read, &origin)?;
        Ok(dir.path)
    }

    /// A directory that is checked as if it were writable, whatever it gets.
    fn project(&mut self, dir: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        if self.blocked.is_home(&dir.path) {
            self.refuse_new_link(dir, access, origin)?;
            return self.home(dir, access, origin);
        }
        self.check(dir, Access::Write, origin)?;
        self.refuse_new_link(dir, access, origin)?;
        self.read_roots
            .extend((access == Access::Read).then(|| dir.path.clone()));
        self.add(dir.clone(), access, origin)
    }

    /// Home is granted as its visible entries, so that its dotfiles stay closed.
    fn home(&mut self, home: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        if self.blocked.is_listed(&home.path) {
            self.check(home, Access::Write, origin)?;
        }
        let visible = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
        };
        for entry in fs::children(&home.path)
            .into_iter()
            .filter(visible)
            .filter_map(carve::plain)
        {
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
        let origin = &mention.origin;
        let base = workspace.map_or(Path::new("/"), |dir| &dir.path);
        let path = self
            .caller
            .expand(&mention.path)
            .map(|path| base.join(path));
        let found = if mention.role == Role::File {
            // Such options also take inline JSON, and names of things that are not files.
            let Some(found) = path.ok().and_then(|path| fs::existing(&path)) else {
                return Ok(());
            };
            // `/dev/stdin` and the like are the caller's descriptors, which have rules of their own.
            if !(found.is_file() || found.is_dir())
                || found.links.iter().any(|link| link.starts_with("/proc"))
            {
                return Ok(());
            }
            if let Some(link) = self.planted_for(Access::Read, &found) {
                let why = format!(
                    "the command could have planted {}; name the file itself",
                    show(link)
                );
                return Err(refusal(origin, &found, &why));
            }
            self.check(&found, Access::Read, origin)?;
            self.add(found.clone(), Access::Read, origin)?;
            found
        } else {
            let dir =
                directory(origin, &path.context(|| &origin.source)?).map_err(Error::quoting)?;
            self.work_in(&dir, origin)?;
            dir
        };
        mention.resolved = Some(found.path);
        Ok(())
    }

    /// The symlink on the way to `found` that this launch's command, or an earlier one, could have
    /// made. An agent's state counts even when it is only readable this time.
    pub fn planted<'f>(&self, found: &'f Resolved) -> Option<&'f PathBuf> {
        let state = || {
            self.policy
                .wishes
                .iter()
                .filter(|wish| wish.origin.is_agent())
        };
        let in_state = |link: &&PathBuf| {
            state()
                .filter_map(|wish| fs::existing(&wish.path))
                .any(|dir| within(link, &dir.path))
        };
        self.rules
            .planted(found)
            .or_else(|| found.links.iter().find(in_state))
    }

    /// The same, unless `found` has `access` already and the link gains nothing.
    pub fn planted_for<'f>(&self, access: Access, found: &'f Resolved) -> Option<&'f PathBuf> {
        let new = !found.links.is_empty() && self.rules.giving(access, &found.path).is_none();
        new.then(|| self.planted(found)).flatten()
    }

    /// A path that the user names may pass through their own links, but not through one that has
    /// appeared where a command could write, unless it leads to nothing new.
    pub fn refuse_new_link(&self, found: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        let mut links = found
            .links
            .iter()
            .filter(|_| self.rules.giving(access, &found.path).is_none());
        if let Some(workspace) = links.find_map(|link| self.rules.planter(link)) {
            let accept = format!("`inbounds review --accept` in {}", show(workspace));
            let why =
                format!("a command could have planted that link; name its target, or run {accept}");
            return Err(refusal(origin, found, &why));
        }
        Ok(())
    }

    /// Something readable that the launcher worked out by itself. It is left out if it is in doubt.
    pub fn derive(&mut self, found: &Resolved, source: Source) {
        let public = found.path.extension().is_some_and(|ending| ending == "pub");
        let doubtful = || {
            self.planted(found).is_some() || (self.blocked.is_credential(&found.path) && !public)
        };
        if self.rules.can_read(&found.path) {
            self.rules.links.extend_from_slice(&found.links);
        } else if !doubtful()
            && (found.is_dir() || found.is_file())
            && !within(&found.path, "/etc".as_ref())
        {
            let origin = Origin::new(Layer::BuiltIn, source);
            let added = self
                .check(found, Access::Read, &origin)
                .and_then(|()| self.add(found.clone(), Access::Read, &origin));
            added.unwrap_or_else(|why| tracing::debug!("{why}"));
        }
    }

    pub fn check(&self, found: &Resolved, access: Access, origin: &Origin) -> Result<()> {
        match self.blocked.objection(found, access, origin.layer) {
            Some(why) => Err(refusal(origin, found, &why)),
            None => Ok(()),
        }
    }

    pub fn add(&mut self, target: Resolved, access: Access, origin: &Origin) -> Result<()> {
        if self
            .caller
            .outer
            .as_ref()
            .is_some_and(|outer| !outer.gives(access, &target.path))
        {
            let remedy = match &origin.source {
                Source::Agent(agent) => format!("start the outer launch with --policy {agent}"),
                _ => "a nested launch can only narrow, so grant it there first".to_owned(),
            };
            return Err(refusal(
                origin,
                &target,
                &format!("it is more than the outer launch has; {remedy}"),
            ));
        }
        let source = origin.source.clone();
        let chosen = access == Access::Write && !origin.is_default();
        if chosen && target.is_dir() {
            self.roots.push(target.path.clone());
        }
        let mut holes = self.blocked.holes(&target.path);
        let etc = Path::new("/etc");
        let in_etc = if within(etc, &target.path) {
            etc
        } else {
            &target.path
        };
        if access == Access::Read && within(in_etc, etc) && nix::unistd::geteuid().is_root() {
            carve::private_in(in_etc, &mut holes);
        }
        if holes.is_empty() || access == Access::List {
            self.rules.add(Rule {
                target,
                access,
                source,
                chosen,
            });
        } else {
            for target in carve::around(&target.path, &holes) {
                self.rules.add(Rule {
                    target,
                    access,
                    source: source.clone(),
                    chosen,
                });
            }
            self.rules.add(Rule {
                target,
                access: Access::List,
                source,
                chosen: false,
            });
        }
        Ok(())
    }
}

/// Root loses its capabilities, and with them the right to write other users' files.
fn owned_by_another(dir: &Resolved) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let meta = nix::unistd::geteuid()
        .is_root()
        .then(|| dir.path.metadata().ok())??;
    let writable = meta.uid() == 0
        || meta.mode() & 0o002 != 0
        || (meta.gid() == 0 && meta.mode() & 0o020 != 0);
    let advice = "which root cannot write without capabilities; add --user workspace";
    (!writable).then(|| {
        format!(
            "{} belongs to uid {}, {advice}",
            show(&dir.path),
            meta.uid()
        )
    })
}
