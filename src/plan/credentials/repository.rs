//! The one repository for which a forge's token may be used.
//!
//! The user's policy names it. Otherwise the first launch pins the workspace's `origin`, since a
//! command can change git's settings afterwards.

use super::{CredentialError, CredentialPlan};
use crate::base::examine;
use crate::base::files::SMALL_FILE;
use crate::base::git::config;
use crate::base::resolve::existing;
use crate::grant::{Grant, Inputs};
use crate::model::{Host, Site, Url};
use crate::policy::is_repository_name;
use crate::state::{Reliance, git_views};

const ORIGIN: &str = "origin";
const NO_ORIGIN: &str = "this workspace has no `origin` on its host";
const DOUBTED: &str = "a command could have set this workspace's `origin`";
const DAMAGED: &str = "the one that was pinned cannot be read";

/// It is found once, when the first credential needs it.
#[derive(Default)]
pub struct Repository(Option<String>);

impl Repository {
    /// `name` is that of the credential, which is for `sites`.
    pub fn find(
        &mut self,
        name: &str,
        sites: &[Site],
        inputs: &Inputs,
        grant: &Grant,
        plan: &mut CredentialPlan,
    ) -> Result<String, CredentialError> {
        if let Some(known) = self
            .0
            .as_ref()
            .or(inputs.policy.credentials.repository.as_ref())
        {
            return Ok(known.clone());
        }
        let lacking = |why| CredentialError::NoRepository {
            name: name.to_owned(),
            why,
        };
        let origin = origin(sites, inputs, grant);
        let repository = match inputs.store.pinned_repository()? {
            Some(pinned) if !is_repository_name(&pinned) => return Err(lacking(DAMAGED)),
            Some(pinned) => {
                if origin.is_ok_and(|origin| !origin.eq_ignore_ascii_case(&pinned)) {
                    plan.notices.push(format!(
                        "{name} stays limited to {pinned}, although `origin` has changed; set \
                         `repository` under [credentials] in your policy to change that"
                    ));
                }
                pinned
            }
            None => {
                let origin = origin.map_err(lacking)?;
                plan.steps.extend(inputs.store.step_to_pin(&origin));
                let notice =
                    format!("in this workspace, {name} is limited to {origin} from now on");
                plan.notices.push(notice);
                origin
            }
        };
        Ok(self.0.insert(repository).clone())
    }
}

fn origin(sites: &[Site], inputs: &Inputs, grant: &Grant) -> Result<String, &'static str> {
    let path = grant.git_config.as_ref().ok_or(NO_ORIGIN)?;
    let file = existing(path).ok_or(NO_ORIGIN)?;
    let text = examine::outcome(path, file.read(SMALL_FILE));
    let settings = config::parse(&text.ok().flatten().ok_or(NO_ORIGIN)?);
    let is_url = |each: &&config::Setting| each.key == "remote.url" && &*each.subsection == ORIGIN;
    let url = settings.iter().find(is_url).ok_or(NO_ORIGIN)?;
    let (host, repository) = parse_remote(&url.value.to_string_lossy()).ok_or(NO_ORIGIN)?;
    if !sites.iter().any(|site| *site.hosts.host() == host) {
        return Err(NO_ORIGIN);
    }

    // `Trust` is asked last, so that it sees any change that was made before the reading.
    let mut steps = file.steps();
    let is_changed = steps.any(|step| grant.trust.planted(step, Reliance::TakeAsUsers).is_some());
    let added = git_views::added_remotes(&inputs.store, &file.path);
    if is_changed || added.is_none_or(|names| names.contains(std::ffi::OsStr::new(ORIGIN))) {
        return Err(DOUBTED);
    }
    Ok(repository)
}

/// The host and the `OWNER/NAME` of a URL, or of `USER@HOST:PATH`.
fn parse_remote(text: &str) -> Option<(Host, String)> {
    let as_url = match text.contains("://") {
        true => text.to_owned(),
        false => format!("ssh://{}", text.replacen(':', "/", 1)),
    };
    let url = Url::parse(&as_url)?;
    let path = url.rest.trim_matches('/');
    let name = path.strip_suffix(".git").unwrap_or(path);
    is_repository_name(name).then(|| (url.host, name.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_of_writing_a_remote_gives_the_same_repository() {
        let expected = Some((Host::parse("example.com").unwrap(), "me/app".to_owned()));
        for remote in [
            "https://example.com/me/app",
            "https://user@Example.com/me/app.git/",
            "git@example.com:me/app.git",
            "ssh://git@example.com:22/me/app.git",
        ] {
            assert_eq!(parse_remote(remote), expected, "{remote}");
        }
        for remote in [
            "../app",
            "/srv/me/app",
            "git@example.com:me/*",
            "https://example.com/me",
        ] {
            assert_eq!(parse_remote(remote), None, "{remote}");
        }
    }
}
