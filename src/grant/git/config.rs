//! Following git's configuration to the files that it names.

use std::path::{Path, PathBuf};

use super::Scan;
use crate::base::git_config::{self, Setting};
use crate::base::git_files;
use crate::base::paths::has_extension;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::model::Source;

/// Git's own limit on nested includes.
const MAX_INCLUDE_DEPTH: usize = 10;

/// Settings that name a file which git reads.
const NAMES_A_FILE: [&str; 7] = [
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "commit.template",
    "init.templatedir",
    "gpg.allowedsignersfile",
    "http.sslcainfo",
];

/// How a configuration file was reached.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The work tree, if this is a repository's configuration.
    tree: Option<&'a Path>,
    /// Only the user's own configuration, which no command can have written, makes files readable.
    may_grant: bool,
    /// How many includes lead here.
    depth: usize,
}

impl Scan<'_, '_> {
    /// Reads the system's and the user's configuration, and grants what git would read with it.
    pub(super) fn read_users_config(&mut self) {
        let caller = self.builder.caller;
        let xdg_dir = caller
            .xdg_base("XDG_CONFIG_HOME", ".config")
            .map(|dir| dir.join("git"));
        let system = caller
            .env
            .path("GIT_CONFIG_SYSTEM")
            .unwrap_or(Path::new("/etc/gitconfig"));

        let mut config_files = vec![system.to_owned()];
        config_files.extend(caller.home.as_ref().map(|home| home.join(".gitconfig")));
        config_files.extend(xdg_dir.as_ref().map(|dir| dir.join("config")));
        config_files.extend(caller.env.path("GIT_CONFIG_GLOBAL").map(Path::to_owned));
        let context = Context {
            tree: None,
            may_grant: true,
            depth: 0,
        };
        for file in config_files {
            self.read_config(&file, context);
        }

        if let Some(dir) = xdg_dir {
            self.grant_if_present(&dir.join("ignore"));
            self.grant_if_present(&dir.join("attributes"));
        }
    }

    pub(super) fn read_repository_config(&mut self, file: &Path, tree: Option<&Path>) {
        self.read_config(
            file,
            Context {
                tree,
                may_grant: false,
                depth: 0,
            },
        );
    }

    fn read_config(&mut self, file: &Path, mut context: Context) {
        let is_included = context.depth > 0;
        let is_repeated = is_included && self.found.run_later.iter().any(|seen| seen == file);
        if is_repeated || context.depth > MAX_INCLUDE_DEPTH {
            return;
        }
        self.found.run_later.push(file.to_owned());
        let Some(found) = self
            .builder
            .resolver
            .existing(file)
            .filter(Resolved::is_file)
        else {
            return;
        };
        let text = git_files::read(&found.path);
        let settings = git_config::parse(&text);

        // An include must not make some other kind of file readable, such as a key.
        let looks_like_config = !settings.is_empty() || text.trim_ascii().is_empty();
        if context.may_grant && (looks_like_config || !is_included) {
            self.builder.derive(&found, Source::Git);
        }
        if is_included
            && !self.builder.rules.can_read(&found.path)
            && !found.path.starts_with("/etc")
        {
            let path = show(&found.path);
            let notice = format!("git's configuration includes {path}; add --read {path}");
            self.builder.notices.push(notice);
        }

        context.may_grant = context.may_grant && self.builder.trust.believes(&found);
        for setting in &settings {
            self.follow_setting(setting, file, context);
        }
    }

    fn follow_setting(&mut self, setting: &Setting, file: &Path, context: Context) {
        let key = setting.key.as_str();
        let Ok(path) = self.builder.caller.expand(key, Path::new(&setting.value)) else {
            return;
        };
        if matches!(key, "include.path" | "includeif.path") {
            let included = file.parent().unwrap_or(file).join(&path);
            let depth = context.depth + 1;
            self.read_config(&included, Context { depth, ..context });
        }
        let is_public_key = key == "user.signingkey" && has_extension(&path, "pub");
        if context.may_grant && path.is_absolute() && (is_public_key || NAMES_A_FILE.contains(&key))
        {
            self.grant_if_present(&path);
        }
        if key == "core.hookspath" {
            self.note_hooks(path, context.tree);
        }
    }

    fn note_hooks(&mut self, hooks: PathBuf, tree: Option<&Path>) {
        match tree {
            Some(tree) => self.found.run_later.push(tree.join(hooks)),
            None if hooks.is_absolute() => self.found.run_later.push(hooks),
            None => self.global_hooks.push(hooks),
        }
    }

    fn grant_if_present(&mut self, path: &Path) {
        if let Some(found) = self.builder.resolver.existing(path) {
            self.builder.derive(&found, Source::Git);
        }
    }
}
