//! Checks every wished-for path, and is the only maker of a [`Grant`].

#![forbid(unsafe_code)]

mod blocked;
mod builder;
mod carve;
mod git;
pub mod git_files;
mod place;
pub mod program;
pub mod protect;
mod rules;
mod standing;

use std::path::{Path, PathBuf};

use crate::previous::agent::Invocation;
use crate::previous::caller::Caller;
use crate::previous::cli::Options;
use crate::previous::error::Result;
use crate::previous::fs::{self, Resolved};
use crate::previous::policy::{IfMissing, Layer, Origin, Policy, Source, Wish};
use crate::previous::review::Record;
use crate::previous::store::{Setup, Store};
use crate::previous::text::show;
pub use blocked::Blocked;
use builder::Builder;
pub use builder::directory;
pub use rules::{Access, Rule, Rules};

/// Everything the command may touch. Both the kernel's rules and the agent's flags come from it.
#[non_exhaustive]
pub struct Grant {
    /// `None` for a version or login probe.
    pub workspace: Option<Resolved>,
    pub settings_dir: Option<PathBuf>,
    /// From `--add-dir`. These and the settings directory are all that the agent is told.
    pub added: Vec<PathBuf>,
    pub rules: Rules,
    pub protection: protect::Protection,
    /// The command's file, or why it cannot be run.
    pub program: Result<PathBuf>,
    pub placements: Vec<(PathBuf, Setup)>,
    pub read_only: bool,
    /// What earlier launches in this workspace recorded.
    pub history: Record,
    pub blocked: Blocked,
    pub notices: Vec<String>,
}

impl Grant {
    pub fn new(
        options: &Options,
        workspace: Option<Resolved>,
        invocation: &mut Invocation,
        policy: &Policy,
        caller: &Caller,
        store: &Store,
        history: Record,
    ) -> Result<Self> {
        let mut grant = Builder::new(policy, caller, store, history);

        // What this command line asks for.
        if let Some(workspace) = &workspace {
            grant.work_in(
                workspace,
                &Origin {
                    layer: Layer::Flag,
                    source: Source::Cwd,
                    place: Some(invocation.chosen_by.clone()),
                },
            )?;
            grant
                .notices
                .extend(unreliable_file_system(&workspace.path));
        }
        let mut added = Vec::new();
        for dir in &options.add_dir {
            let origin = Origin::given("--add-dir", dir);
            let dir = directory(&origin, &caller.absolute("--add-dir", dir)?)?;
            grant.work_in(&dir, &origin)?;
            added.push(dir.path);
        }
        let settings_dir = options
            .settings_dir
            .as_ref()
            .map(|dir| grant.settings(dir))
            .transpose()?;
        for mention in &mut invocation.mentions {
            grant.mention(mention, workspace.as_ref())?;
        }

        // Standing wishes. Writable ones go first, because a link in one of them is not trusted.
        let (writes, others): (Vec<_>, Vec<_>) = policy
            .wishes
            .iter()
            .partition(|wish| wish.access == Access::Write);
        grant.wishes(&writes)?;
        let git = git::grant(&mut grant, workspace.as_ref())?;
        grant.wishes(&others)?;
        grant.inherit();

        // What the command needs in order to run at all.
        program::grant_path(&mut grant);
        let program = program::grant(&mut grant, invocation, workspace.as_ref());
        for dir in store.private_dirs(policy) {
            grant.rules.add(Rule::private(dir, Access::Write));
        }
        let own = ["agents", "policies"].map(|group| Some(caller.config_dir()?.join(group)));
        for path in own
            .into_iter()
            .chain([std::env::current_exe().ok()])
            .flatten()
        {
            let origin = Origin::new(Layer::User, Source::Launcher);
            grant.wishes(&[&Wish {
                path,
                access: Access::Read,
                if_missing: IfMissing::Skip,
                origin,
            }])?;
        }
        grant.keep_resolver_readable();
        let placements = place::placements(&mut grant)?;
        grant.point_out_links();

        let protection = protect::Protection::new(&grant, git)?;
        let Builder {
            rules,
            history,
            blocked,
            notices,
            read_only,
            ..
        } = grant;
        Ok(Self {
            workspace,
            settings_dir,
            added,
            rules,
            protection,
            program,
            placements,
            read_only,
            history,
            blocked,
            notices,
        })
    }

    /// Whether `dir` is home, granted as writable entry by entry.
    pub fn is_home(&self, dir: &Path) -> bool {
        !self.read_only && self.rules.at(dir).any(|rule| rule.access == Access::List)
    }
}

/// Landlock ties a rule to an inode, and 9p makes a new one each time it forgets the old.
fn unreliable_file_system(dir: &Path) -> Option<String> {
    const V9FS_MAGIC: i64 = 0x0102_1997;
    let kind = nix::sys::statfs::statfs(dir).ok()?.filesystem_type().0;
    let advice =
        "where Landlock rules stop matching and access may be refused; use a Linux file system";
    (i128::from(kind) == V9FS_MAGIC.into()).then(|| format!("{} is on 9p, {advice}", show(dir)))
}

/// The paths, from `dir`, that fit a pattern with `*` or `?` in any part. A plain path is itself.
pub fn matching(dir: &Path, pattern: &Path) -> Vec<PathBuf> {
    if !is_pattern(pattern) {
        return vec![dir.join(pattern)];
    }
    let mut found = vec![dir.to_owned()];
    for part in pattern {
        if is_pattern(part.as_ref()) {
            let fits = |path: &PathBuf| {
                let name = path.file_name().unwrap_or_default();
                crate::previous::text::glob(part.as_encoded_bytes(), name.as_encoded_bytes())
            };
            found = found
                .iter()
                .flat_map(|dir| fs::children(dir))
                .filter(fits)
                .collect();
        } else {
            found.iter_mut().for_each(|path| path.push(part));
        }
    }
    found
}

fn is_pattern(path: &Path) -> bool {
    path.as_os_str()
        .as_encoded_bytes()
        .iter()
        .any(|byte| b"*?".contains(byte))
}
