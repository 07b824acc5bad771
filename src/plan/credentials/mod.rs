//! Keeping credentials outside: which ones a launch has, where each may go, and what the command
//! gets in their place.
//!
//! `finder` reads the real keys that the policies describe. `unsupported` and `exposure` then refuse
//! the launch if the command could come by a real key in any other way.

mod arguments;
mod error;
mod exposure;
mod finder;
mod local_servers;
mod login;
mod placeholder;
mod repository;
mod roots;
mod sites;
mod stand_ins;
mod unsupported;

use super::environment::Variables;
use super::network::{self, BaseUrls};
use crate::grant::{Grant, Inputs};
use crate::model::{CallPattern, Calls, CredentialReport, NetworkMode, Site, Source};
use crate::policy::schema::credentials::Scheme;
use crate::state::{PlaceholderNotes, SetupStep};
pub use error::CredentialError;
pub use exposure::{MIN_SEARCHED_BYTES, check_exposure};
use finder::Finder;
pub use local_servers::LocalServers;
pub use login::{Login, LoginError, Tokens};
pub use placeholder::MARK as PLACEHOLDER_MARK;
pub use roots::Roots;

/// A real key, and one way in which it may be used. It is not `Debug`.
pub struct Credential {
    /// Its variable or its file. Credentials of the same name have the same placeholder.
    pub name: String,
    pub secret: Secret,
    pub placeholder: String,
    /// The placeholder lies in a file that the workspace's launches share.
    pub is_in_shared_file: bool,
    pub sites: Vec<Site>,
    /// In lower case.
    pub header: String,
    pub schemes: Vec<Scheme>,
    pub calls: Calls,
    repository: Option<String>,
    source: Source,
}

#[derive(Clone)]
pub enum Secret {
    Fixed(String),
    /// It changes, so the keeper is asked for it each time. This is an index into the logins.
    Login(usize),
}

/// What the proxy and the keeper need.
pub struct Interception {
    pub credentials: Vec<Credential>,
    pub logins: Vec<Login>,
    pub roots: Roots,
    pub local_servers: LocalServers,
    pub notes: PlaceholderNotes,
}

#[derive(Default)]
pub struct CredentialPlan {
    /// `None` if no request could use a credential.
    pub interception: Option<Interception>,
    pub report: Vec<CredentialReport>,
    /// The placeholders, and what leads tools to the launch's CA.
    pub variables: Variables,
    pub git_settings: Vec<(String, String)>,
    /// These take the place of any link or copy at their paths, and are taken in order.
    pub steps: Vec<SetupStep>,
    pub notices: Vec<String>,
    /// Each real value, with the name of its credential.
    pub real_values: Vec<(String, String)>,
    /// The ends of real keys, by which an agent remembers them, each with its placeholder's.
    pub tails: Vec<(String, String)>,
}

pub(super) fn plan(inputs: &Inputs, grant: &Grant) -> Result<CredentialPlan, CredentialError> {
    if !inputs.policy.credentials.are_outside() {
        return Ok(CredentialPlan::default());
    }
    if let Some(outer) = &inputs.caller.outer {
        return Ok(CredentialPlan {
            report: outer.credentials.clone(),
            ..CredentialPlan::default()
        });
    }
    unsupported::check_files(inputs, grant)?;

    let notes = inputs.store.placeholder_notes();
    let notes = notes.ok_or(CredentialError::NowhereToWrite)?;
    let base_urls = BaseUrls::find(inputs, grant)?;
    let mut finder = Finder::new(inputs, grant, &base_urls, &notes);
    for described in &inputs.policy.credentials.described {
        finder.add(described)?;
    }
    let (mut plan, credentials, logins) = finder.finish()?;
    plan.report = report(&credentials);
    if credentials.is_empty() || network::mode(&inputs.policy, &grant.limits) == NetworkMode::None {
        return Ok(plan);
    }

    let roots = Roots::find(inputs, grant, &mut plan)?;
    let of_credentials = credentials.iter().flat_map(|each| &each.sites);
    let sites = of_credentials.chain(logins.iter().map(|login| &login.site));
    plan.interception = Some(Interception {
        local_servers: LocalServers::find(sites, &mut plan.notices)?,
        credentials,
        logins,
        roots,
        notes,
    });
    Ok(plan)
}

impl Interception {
    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        self.credentials.iter().flat_map(|each| &each.sites)
    }
}

fn report(credentials: &[Credential]) -> Vec<CredentialReport> {
    let texts = |calls: &[CallPattern]| Vec::from_iter(calls.iter().map(ToString::to_string));
    let mut report = Vec::new();
    for credential in credentials {
        let calls = &credential.calls;
        report.push(CredentialReport {
            name: credential.name.clone(),
            hosts: credential.sites.iter().map(ToString::to_string).collect(),
            header: credential.header.clone(),
            only: texts(&calls.only),
            unscoped: match calls.allows_unscoped {
                true => texts(&calls.unscoped),
                false => Vec::new(),
            },
            repository: credential.repository.clone(),
            source: credential.source.clone(),
        });
    }
    report
}
