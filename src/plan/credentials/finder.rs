//! Reading the real keys that the policies describe, and giving each a placeholder.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::Path;

use serde_json::Value;

use super::repository::Repository;
use super::stand_ins::StandIns;
use super::{
    Credential, CredentialError, CredentialPlan, Login, Secret, login, placeholder, sites,
};
use crate::base::examine;
use crate::base::resolve::Resolved;
use crate::base::text::show;
use crate::grant::{Grant, Inputs};
use crate::model::{CallPattern, Calls};
use crate::plan::network::BaseUrls;
use crate::policy::{Authority, Described, Filter};
use crate::state::{PlaceholderNotes, Reliance};

pub struct Finder<'a> {
    inputs: &'a Inputs,
    grant: &'a Grant,
    base_urls: &'a BaseUrls,
    notes: &'a PlaceholderNotes,
    plan: CredentialPlan,
    credentials: Vec<Credential>,
    logins: Vec<Login>,
    stand_ins: StandIns,
    repository: Repository,
    /// By the names of their credentials.
    placeholders: BTreeMap<String, String>,
}

/// A real key that has been found.
struct Key {
    name: String,
    secret: Secret,
    placeholder: String,
}

impl<'a> Finder<'a> {
    pub fn new(
        inputs: &'a Inputs,
        grant: &'a Grant,
        base_urls: &'a BaseUrls,
        notes: &'a PlaceholderNotes,
    ) -> Self {
        Self {
            inputs,
            grant,
            base_urls,
            notes,
            plan: CredentialPlan::default(),
            credentials: Vec::new(),
            logins: Vec::new(),
            stand_ins: StandIns::default(),
            repository: Repository::default(),
            placeholders: BTreeMap::new(),
        }
    }

    /// Adds each key that `described` is about, if the user has one.
    pub fn add(&mut self, described: &Described) -> Result<(), CredentialError> {
        let keys = if described.table.files.is_empty() {
            self.keys_in_variables(described)?
        } else {
            Vec::from_iter(self.key_in_file(described)?)
        };
        keys.into_iter()
            .try_for_each(|key| self.add_key(key, described))
    }

    fn add_key(&mut self, key: Key, described: &Described) -> Result<(), CredentialError> {
        let (inputs, grant) = (self.inputs, self.grant);
        let sites = sites::of(
            described,
            &key.name,
            inputs,
            self.base_urls,
            &mut self.plan.notices,
        );
        let mut repository = None;
        let mut patterns = described.calls.only.iter().chain(&described.calls.refused);
        if patterns.any(CallPattern::needs_repository) {
            let found = self
                .repository
                .find(&key.name, &sites, inputs, grant, &mut self.plan);
            repository = Some(found?);
        }
        for (name, value) in described.table.git.iter() {
            let fill =
                |text: &str| text.replace("{repository}", repository.as_deref().unwrap_or(""));
            let setting = (fill(name), fill(value));
            if !self.plan.git_settings.contains(&setting) {
                self.plan.git_settings.push(setting);
            }
        }
        if !sites.is_empty() {
            self.credentials.push(Credential {
                name: key.name,
                secret: key.secret,
                placeholder: key.placeholder,
                is_in_shared_file: described.stand_in.is_some(),
                sites,
                header: described.header.clone(),
                schemes: described.schemes.clone(),
                calls: self.calls(described, repository.as_deref()),
                repository,
                source: described.origin.source.clone(),
            });
        }
        Ok(())
    }

    pub fn finish(
        mut self,
    ) -> Result<(CredentialPlan, Vec<Credential>, Vec<Login>), CredentialError> {
        for name in self.placeholders.keys() {
            if !self.credentials.iter().any(|each| each.name == *name) {
                let notice =
                    format!("{name} has no host to go to, so its placeholder is of no use");
                self.plan.notices.push(notice);
            }
        }
        let sites = self.credentials.iter().flat_map(|each| &each.sites);
        let hosts = Vec::from_iter(sites.map(|site| site.hosts.clone()));
        if !hosts.is_empty() && self.base_urls.is_any_doubted_beyond(&hosts) {
            // The host is not named, so that the notice cannot advertise one that a command chose.
            let notice = "a command could have written the agent's settings, so their base URL \
                          gets no key; name it in a variable or a [[credential]] if it is yours";
            self.plan.notices.push(notice.to_owned());
        }
        self.stand_ins.add_to(&mut self.plan)?;
        Ok((self.plan, self.credentials, self.logins))
    }

    fn calls(&self, described: &Described, repository: Option<&str>) -> Calls {
        let policy = &self.inputs.policy.credentials;
        let fill = |patterns: &[CallPattern]| {
            let filled = patterns
                .iter()
                .map(|each| each.for_repository(repository.unwrap_or("")));
            Vec::from_iter(filled)
        };
        let mut refused = fill(&described.calls.refused);
        // A forge's paths have the names of repositories and files in them, which may be anything.
        if repository.is_none() {
            refused.extend_from_slice(&policy.refused);
        }
        Calls {
            only: fill(&described.calls.only),
            refused,
            unscoped: fill(&described.calls.unscoped),
            allows_unscoped: policy.allow_unscoped,
        }
    }

    fn keys_in_variables(&mut self, described: &Described) -> Result<Vec<Key>, CredentialError> {
        let mut keys = Vec::new();
        for variable in &described.table.variables {
            let name = &variable.value;
            if let Some(real) = self.value_for_command(name) {
                let key = self.key(name.clone(), &real, described)?;
                let tail = placeholder::tail_of(real.trim());
                self.plan
                    .tails
                    .extend(tail.map(|tail| (tail.into(), placeholder::MARK.into())));
                self.plan
                    .variables
                    .insert(name.into(), key.placeholder.as_str().into());
                keys.push(key);
            }
        }
        Ok(keys)
    }

    /// What the command would get if credentials were inside.
    fn value_for_command(&self, name: &str) -> Option<String> {
        let Inputs { policy, caller, .. } = self.inputs;
        let filter = Filter {
            policy: &policy.env,
            ceiling: &policy.ceiling,
        };
        let value = match policy.env.set.get(OsStr::new(name)) {
            Some(value) => value.clone(),
            None => filter.apply(name.as_ref(), caller.env.get(name)?)?,
        };
        let value = value.to_string_lossy();
        (!value.trim().is_empty()).then(|| value.into_owned())
    }

    fn key_in_file(&mut self, described: &Described) -> Result<Option<Key>, CredentialError> {
        let table = &described.table;
        self.stand_ins.expect(described);
        let Some((named, file)) = self.first_file(described)? else {
            return Ok(None);
        };
        let unusable = |cause| CredentialError::Login {
            path: file.path.as_path().into(),
            cause,
        };
        let contents = match login::read(&file.path, table.key.as_deref()) {
            // A command has written this one, and must not stop every later launch with it.
            Err(cause) if self.inputs.store.is_private(&file.path) => {
                let notice = format!("the login in {} is left out: {cause}", show(&file.path));
                self.plan.notices.push(notice);
                return Ok(None);
            }
            contents => contents.map_err(unusable)?,
        };
        self.stand_ins
            .note_original(described, &file.path, &contents);
        let real = match &table.key {
            Some(key) => login::text_at(&contents, key),
            None => contents.as_str(),
        };
        let Some(real) = real else {
            return match &table.key {
                // Another section may be about the same file.
                Some(_) if described.stand_in.is_some() => Ok(None),
                key => Err(unusable(login::LoginError::Lacks(
                    key.clone().unwrap_or_default(),
                ))),
            };
        };

        let name = match &table.key {
            Some(key) => format!("{}#{key}", show(&file.path)),
            None => show(&file.path),
        };
        let mut key = self.key(name, real, described)?;
        if let Some(login) = Login::new(described, named, &file.path) {
            key.secret = self.add_login(login, &contents, &key.name);
        }
        for variable in &table.variables {
            let name = OsStr::new(&variable.value);
            if !self.inputs.policy.ceiling.forbids_variable(name) {
                self.plan
                    .variables
                    .insert(name.into(), key.placeholder.as_str().into());
            }
        }
        if described.stand_in.is_some() {
            self.plan
                .steps
                .push(self.notes.step_for(&key.name, &key.placeholder));
            self.stand_ins.fill(described, &contents, &key.placeholder);
        }
        Ok(Some(key))
    }

    fn add_login(&mut self, mut login: Login, contents: &Value, name: &str) -> Secret {
        let refresh_token = login::text_at(contents, &login.refresh.token);
        let real_values = &mut self.plan.real_values;
        real_values.extend(refresh_token.map(|token| (name.to_owned(), token.to_owned())));
        login.may_refresh = self
            .grant
            .limits
            .allows_host(Authority::System, &login.site.hosts);
        self.logins.push(login);
        Secret::Login(self.logins.len() - 1)
    }

    /// The launcher reads with the user's rights, so it must not be led to another file.
    fn first_file<'d>(
        &self,
        described: &'d Described,
    ) -> Result<Option<(&'d Path, Resolved)>, CredentialError> {
        let store = &self.inputs.store;
        for path in &described.files {
            let Some(file) = examine::target_in_reach(path)? else {
                continue;
            };
            let is_planted = self
                .grant
                .trust
                .planted_link(&file, Reliance::GrantTarget)
                .is_some()
                || file.links.iter().any(|link| store.is_private(link));
            if is_planted {
                return Err(CredentialError::PlantedLink(path.into()));
            }
            if self.grant.rules.can_read(&file.path) {
                return Err(CredentialError::UnsupportedFile(path.into()));
            }
            return Ok(Some((path, file)));
        }
        Ok(None)
    }

    fn key(
        &mut self,
        name: String,
        real: &str,
        described: &Described,
    ) -> Result<Key, CredentialError> {
        // A key that was read from a file with CR LF has white space at its end.
        let real = real.trim();
        if !login::is_token(real) {
            return Err(CredentialError::NotToken(name));
        }
        if !self.placeholders.contains_key(&name) {
            let placeholder = placeholder::make(real, &described.table.prefixes)?;
            self.placeholders.insert(name.clone(), placeholder);
            self.plan.real_values.push((name.clone(), real.to_owned()));
        }
        Ok(Key {
            placeholder: self.placeholders[&name].clone(),
            secret: Secret::Fixed(real.to_owned()),
            name,
        })
    }
}
