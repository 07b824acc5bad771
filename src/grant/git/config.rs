//! What the user should hear about git's configuration.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Git;
use crate::base::files;
use crate::base::git::config::Setting;
use crate::base::git::survey::{ConfigFile, GitFiles};
use crate::base::resolve::existing;
use crate::base::secrets::git_setting_holds_secret;
use crate::base::text::show;
use crate::grant::Protection;
use crate::grant::builder::Builder;
use crate::model::Access;

const MAX_ALTERNATES_BYTES: u64 = 16 << 10;
const MAX_ALTERNATES: usize = 4;

/// Points out what git will stop at.
pub fn point_out_obstacles(builder: &mut Builder, git: &Git) {
    if builder.caller.is_nested() {
        return;
    }
    point_out_includes(builder, &git.files.configs[git.shared_configs..]);
    for repository in &git.files.repositories {
        point_out_alternates(builder, repository);
    }
    if !builder.read_only && !git.files.repositories.is_empty() {
        let notice = signing_obstacle(builder, &git.files);
        builder.notices.extend(notice.map(str::to_owned));
    }
}

/// A clone made with `--reference` or `--shared` borrows objects. A command may have written the
/// list, so it grants nothing.
fn point_out_alternates(builder: &mut Builder, git_dir: &Path) {
    let objects = git_dir.join("objects");
    let Ok(list) = files::read_limited(&objects.join("info/alternates"), MAX_ALTERNATES_BYTES)
    else {
        return;
    };
    for line in list.split(|&byte| byte == b'\n').take(MAX_ALTERNATES) {
        if let Some(dir) = existing(objects.join(OsStr::from_bytes(line.trim_ascii_end())))
            && dir.path.ends_with("objects")
            && !builder.rules.can_read(&dir.path)
        {
            let dir = show(&dir.path);
            builder.notices.push(format!(
                "git borrows objects from {dir}, which is not granted; add --read {dir} if it is yours"
            ));
        }
    }
}

fn signing_obstacle(builder: &Builder, files: &GitFiles) -> Option<&'static str> {
    let value_of = |key: &str| {
        let mut settings = files.configs.iter().flat_map(|file| &file.settings);
        let last = settings.rfind(|setting| setting.key == key)?;
        last.value.to_ascii_lowercase().into_string().ok()
    };
    if !matches!(&*value_of("commit.gpgsign")?, "true" | "yes" | "on" | "1") {
        return None;
    }
    let has_socket = |is_agent: &dyn Fn(&Path) -> bool| {
        let mut rules = builder.rules.iter();
        rules.any(|rule| rule.access() == Access::Socket && is_agent(rule.path()))
    };
    if value_of("gpg.format").is_some_and(|format| format == "ssh") {
        return (!has_socket(&|_| true)).then_some(
            "git signs commits with an SSH key, which is closed; add --policy ssh-agent, or commit \
             with --no-gpg-sign",
        );
    }
    (!has_socket(&|path| path.ends_with("S.gpg-agent"))).then_some(
        "git signs commits with a GPG key, which is closed; commit with --no-gpg-sign, or sign with \
         an SSH key and add --policy ssh-agent",
    )
}

/// Git stops at an included file that it cannot read.
fn point_out_includes(builder: &mut Builder, configs: &[ConfigFile]) {
    for config in configs.iter().filter(|file| file.included_by.is_some()) {
        let path = &config.found.path;
        if !builder.rules.can_read(path) && !path.starts_with("/etc") {
            let path = show(path);
            let notice = format!("git's configuration includes {path}; add --read {path}");
            builder.notices.push(notice);
        }
    }
}

/// A warning about the first token in a repository's configuration that the command can read.
pub fn exposed_token(builder: &Builder, git: &Git, protection: &Protection) -> Option<String> {
    for config in &git.files.configs[git.shared_configs..] {
        let path = &config.found.path;
        if !builder.rules.can_read(path) || protection.hides(path) {
            continue;
        }
        if let Some(setting) = config.settings.iter().find(|each| holds_token(each)) {
            return Some(format!(
                "{} holds a token in `{}`, which the command can read; keep it in a credential \
                 helper instead",
                show(path),
                setting.key
            ));
        }
    }
    None
}

fn holds_token(setting: &Setting) -> bool {
    // A header of any length may be shared by any number of settings.
    const MAX_SUBSECTION_CHARS: usize = 1024;
    let (section, name) = setting.key.split_once('.').unwrap_or_default();
    let subsection: String = setting
        .subsection
        .chars()
        .take(MAX_SUBSECTION_CHARS)
        .collect();
    let whole_key = format!("{section}.{subsection}.{name}");
    git_setting_holds_secret(&whole_key, &setting.value.to_string_lossy())
}
