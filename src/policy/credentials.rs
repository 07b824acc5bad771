//! Adding a section's credentials to a policy, and deciding where they are kept.

use std::path::PathBuf;

use serde_json::Value;

use super::layering::Layering;
use super::reader::{IfUnset, Reader};
use super::schema::credentials::{self as schema, Scheme};
use super::schema::{Section, Text};
use super::{PolicyError, Problem};
use crate::base::pattern;
use crate::model::{CallPattern, Calls, CredentialsMode, Guarantee, Layer, Origin, Site};

const AUTHORIZATION: &str = "authorization";

#[derive(Default)]
pub struct CredentialPolicy {
    pub mode: CredentialsMode,
    pub repository: Option<String>,
    pub allow_unscoped: bool,
    pub refused: Vec<CallPattern>,
    /// Patterns of files. A relative one lies in the workspace.
    pub searched: Vec<PathBuf>,
    pub described: Vec<Described>,
    pub unsupported: Vec<Unsupported>,
}

/// A `[[credential]]` section, with its strings read.
pub struct Described {
    pub origin: Origin,
    /// The name of its policy, which may be an agent's.
    pub owner: String,
    pub table: schema::Credential,
    pub files: Vec<PathBuf>,
    pub sites: Vec<Site>,
    /// In lower case.
    pub header: String,
    pub schemes: Vec<Scheme>,
    pub calls: Calls,
    pub stand_in: Option<PathBuf>,
    pub stand_in_json: Option<Value>,
    pub refresh_url: Option<String>,
}

pub struct Unsupported {
    pub variables: Vec<String>,
    /// Patterns of files.
    pub files: Vec<PathBuf>,
    pub keys: Vec<String>,
    pub suspect_keys: Vec<String>,
}

impl CredentialPolicy {
    pub fn are_outside(&self) -> bool {
        self.mode == CredentialsMode::Outside
    }
}

impl Layering<'_> {
    pub fn add_credentials(
        &mut self,
        reader: Reader,
        section: &Section,
    ) -> Result<(), PolicyError> {
        let policy = &mut self.policy.credentials;
        policy.mode = policy.mode.max(section.credentials.mode);
        // A user's file is read in either mode, so that its mistakes show at once.
        if !self.keeps_credentials_outside() && reader.file.layer == Layer::BuiltIn {
            return Ok(());
        }
        let reader = reader.with(IfUnset::Skip);
        self.add_credentials_table(reader, &section.credentials)?;
        for table in &section.credential {
            self.add_credential(reader, table)?;
        }
        Ok(())
    }

    /// A nested launch has only the outer launch's placeholders, and nothing to keep.
    fn keeps_credentials_outside(&self) -> bool {
        self.scope.credentials == CredentialsMode::Outside && !self.scope.caller.is_nested()
    }

    fn add_credentials_table(
        &mut self,
        reader: Reader,
        table: &schema::Credentials,
    ) -> Result<(), PolicyError> {
        for text in &table.close {
            for path in reader
                .path(text)?
                .iter()
                .flat_map(|path| pattern::fitting_last_name(path))
            {
                self.close(path)?;
            }
        }
        let policy = &mut self.policy.credentials;
        if let Some(text) = &table.repository {
            if !is_repository_name(&text.value) {
                return Err(reader.error(text, Problem::BadRepository));
            }
            policy.repository = Some(text.value.clone());
        }
        policy.allow_unscoped |= table.allow_unscoped;
        policy.refused.extend(reader.calls(&table.refuse)?);
        let searched = reader.patterns(&table.search)?;
        policy
            .searched
            .extend(searched.into_iter().map(|each| each.pattern));
        for unsupported in &table.unsupported {
            policy.unsupported.push(Unsupported {
                variables: unsupported.variables.to_vec(),
                files: reader.paths(&unsupported.files)?,
                keys: unsupported.keys.to_vec(),
                suspect_keys: unsupported.suspect_keys.to_vec(),
            });
        }
        Ok(())
    }

    fn add_credential(
        &mut self,
        reader: Reader,
        table: &schema::Credential,
    ) -> Result<(), PolicyError> {
        for name in &table.variables {
            self.check_variable_name(reader, name)?;
        }
        let described = reader.credential(table)?;
        for file in &described.files {
            self.close(file.clone())?;
        }
        // The built-in policies describe every provider's key, and an agent gets only its own.
        if self.keeps_credentials_outside() && reader.file.layer != Layer::BuiltIn {
            let names = table.variables.iter().map(|name| name.value.clone());
            self.policy.env.pass.extend(names);
        }
        self.policy.credentials.described.push(described);
        Ok(())
    }

    fn close(&mut self, path: PathBuf) -> Result<(), PolicyError> {
        if !self.keeps_credentials_outside() {
            return Ok(());
        }
        self.block(path, Origin::option("--credentials outside"))
    }

    /// The option has the last word, unless something requires the guarantee.
    pub fn choose_credentials(
        &mut self,
        option: Option<CredentialsMode>,
    ) -> Result<(), PolicyError> {
        let policy = &mut self.policy;
        if let Some(outer) = &self.scope.caller.outer
            && outer.guarantees.holds(Guarantee::Credentials)
        {
            policy
                .without
                .retain(|&each| each != Guarantee::Credentials);
            policy.credentials.mode = CredentialsMode::Outside;
            return Ok(());
        }
        let mut requirements = policy.require.iter();
        let required = requirements.find(|each| each.guarantee == Guarantee::Credentials);
        let is_waived = policy.waives(Guarantee::Credentials);
        policy.credentials.mode = match (option, required) {
            (Some(CredentialsMode::Inside), Some(required)) => {
                return Err(PolicyError::InsideContradictsRequired(required.by.clone()));
            }
            (Some(CredentialsMode::Outside), _) if is_waived => {
                return Err(PolicyError::WaiverContradictsOutside);
            }
            (Some(mode), _) => mode,
            (None, _) if is_waived => {
                if policy.credentials.are_outside() {
                    let notice = "a policy keeps credentials outside, but `credentials` is waived";
                    policy.notices.push(notice.to_owned());
                }
                CredentialsMode::Inside
            }
            (None, Some(_)) => CredentialsMode::Outside,
            (None, None) => policy.credentials.mode,
        };
        Ok(())
    }
}

impl Reader<'_> {
    fn credential(&self, table: &schema::Credential) -> Result<Described, PolicyError> {
        let Some(first) = table.variables.first().or(table.files.first()) else {
            let offset = self.file.text.find("credential]]").unwrap_or(0);
            return Err(self
                .file
                .error(offset, Problem::IncompleteCredential(NO_SOURCE)));
        };
        if let Some(lack) = what_is_lacking(table) {
            return Err(self.error(first, Problem::IncompleteCredential(lack)));
        }
        let header = self.header(table.header.as_ref())?;
        let schemes = match &table.schemes[..] {
            [] if header == AUTHORIZATION => vec![Scheme::Bearer],
            [] => vec![Scheme::Bare],
            named => named.to_vec(),
        };
        let mut described = Described {
            origin: self.origin(first),
            owner: self.file.name.to_string(),
            table: table.clone(),
            files: self.paths(&table.files)?,
            sites: self.sites(&table.hosts)?,
            header,
            schemes,
            calls: Calls {
                only: self.calls(&table.only)?,
                refused: self.calls(&table.refuse)?,
                unscoped: self.calls(&table.unscoped)?,
                allows_unscoped: false,
            },
            stand_in: None,
            stand_in_json: None,
            refresh_url: None,
        };
        if let Some(stand_in) = &table.stand_in {
            described.stand_in = self.private_path(&stand_in.file)?;
            described.stand_in_json = stand_in
                .json
                .as_ref()
                .map(|text| self.json(text))
                .transpose()?;
        }
        if let Some(refresh) = &table.refresh {
            described.refresh_url = self.url(&refresh.url)?;
        }
        Ok(described)
    }

    fn header(&self, text: Option<&Text>) -> Result<String, PolicyError> {
        let Some(text) = text else {
            return Ok(AUTHORIZATION.to_owned());
        };
        match hyper::header::HeaderName::try_from(&text.value) {
            Ok(name) => Ok(name.to_string()),
            Err(_) => Err(self.error(text, Problem::BadHeader)),
        }
    }

    fn sites(&self, texts: &[Text]) -> Result<Vec<Site>, PolicyError> {
        let parse = |text: &Text| {
            let site = text.value.parse();
            site.map_err(|cause| self.error(text, Problem::Site(cause)))
        };
        texts.iter().map(parse).collect()
    }

    fn calls(&self, texts: &[Text]) -> Result<Vec<CallPattern>, PolicyError> {
        let parse = |text: &Text| {
            let call = text.value.parse();
            call.map_err(|cause| self.error(text, Problem::Call(cause)))
        };
        texts.iter().map(parse).collect()
    }

    fn json(&self, text: &Text) -> Result<Value, PolicyError> {
        let parsed = serde_json::from_str(&text.value).ok();
        parsed
            .filter(Value::is_object)
            .ok_or_else(|| self.error(text, Problem::NotJsonObject))
    }

    fn url(&self, text: &Text) -> Result<Option<String>, PolicyError> {
        let look_up = |name: &str| self.scope.caller.env.get(name).map(Into::into);
        let Some(url) = self.expanded(text, &look_up)? else {
            return Ok(None);
        };
        let url = url.to_string_lossy().into_owned();
        Site::from_url(&url).map_err(|cause| self.error(text, Problem::Site(cause)))?;
        Ok(Some(url))
    }
}

const NO_SOURCE: &str = "`variables` or `files`";

fn what_is_lacking(table: &schema::Credential) -> Option<&'static str> {
    let base_urls = [
        &table.base_url_env,
        &table.base_url_options,
        &table.base_url_keys,
    ];
    let is_login = table.stand_in.is_some() || table.refresh.is_some();
    if table.hosts.is_empty() && base_urls.iter().all(|list| list.is_empty()) {
        Some("`hosts`")
    } else if (is_login || table.key.is_some()) && table.files.is_empty() {
        Some("`files`")
    } else if is_login && table.key.is_none() {
        Some("`key`")
    } else if table.variables.is_empty() && table.stand_in.is_none() {
        Some("`variables` or `stand_in`, where its placeholder goes")
    } else {
        None
    }
}

/// Whether `text` is `OWNER/NAME`, with nothing that a path or a pattern would read otherwise.
pub fn is_repository_name(text: &str) -> bool {
    let is_part = |part: &str| {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        !matches!(part, "" | "." | "..") && part.bytes().all(is_plain)
    };
    text.split_once('/')
        .is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
