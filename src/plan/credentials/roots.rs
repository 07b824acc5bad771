//! Whom the proxy trusts, and how tools come to trust the proxy.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{CredentialError, CredentialPlan};
use crate::base::examine;
use crate::base::files::{self, LARGE_SETTINGS};
use crate::base::paths::within;
use crate::base::resolve::{Resolved, existing};
use crate::base::text::{show, without_bom};
use crate::grant::{Grant, Inputs};

/// Where the distributions keep the system's roots.
const SYSTEM_FILES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const FILE_VARIABLE: &str = "SSL_CERT_FILE";
const DIR_VARIABLE: &str = "SSL_CERT_DIR";

/// What a variable names if the user has not set it.
#[derive(Clone, Copy)]
enum IfUnset {
    /// The tool trusts only what the variable names.
    UsualRoots,
    /// The tool trusts that besides its own roots.
    OnlyTheCa,
    /// The tool falls back on another of these variables.
    StaysUnset,
}

const VARIABLES: [(&str, IfUnset); 13] = [
    (FILE_VARIABLE, IfUnset::UsualRoots),
    ("CURL_CA_BUNDLE", IfUnset::UsualRoots),
    ("GIT_SSL_CAINFO", IfUnset::UsualRoots),
    ("PIP_CERT", IfUnset::UsualRoots),
    ("REQUESTS_CA_BUNDLE", IfUnset::UsualRoots),
    ("NODE_EXTRA_CA_CERTS", IfUnset::OnlyTheCa),
    ("DENO_CERT", IfUnset::OnlyTheCa),
    ("AWS_CA_BUNDLE", IfUnset::StaysUnset),
    ("CARGO_HTTP_CAINFO", IfUnset::StaysUnset),
    ("CODEX_CA_CERTIFICATE", IfUnset::StaysUnset),
    ("NIX_SSL_CERT_FILE", IfUnset::StaysUnset),
    ("NPM_CONFIG_CAFILE", IfUnset::StaysUnset),
    ("npm_config_cafile", IfUnset::StaysUnset),
];

/// Certificates in PEM. The system's are large, and are shared and not copied.
type Certificates = Arc<Vec<u8>>;

#[derive(Default)]
pub struct Roots {
    /// What the real servers are verified against.
    pub trusted: Vec<Certificates>,
    /// The files that the command's variables name. The proxy adds its CA to each.
    pub files: Vec<(PathBuf, Vec<Certificates>)>,
}

impl Roots {
    /// Also adds the variables to `plan`.
    pub(super) fn find(
        inputs: &Inputs,
        grant: &Grant,
        plan: &mut CredentialPlan,
    ) -> Result<Self, CredentialError> {
        let mut reader = Reader {
            inputs,
            grant,
            notices: &mut plan.notices,
            system_file: SYSTEM_FILES.into_iter().find_map(existing),
            system: Certificates::default(),
            trusted: Vec::new(),
        };
        reader.read_system_file()?;
        reader.read_dirs()?;
        let mut named = BTreeMap::new();
        for (name, _) in VARIABLES {
            named.extend(reader.read_variable(name)?.map(|own| (name, own)));
        }
        let usual = vec![
            named.get(FILE_VARIABLE).unwrap_or(&reader.system).clone(),
            // A variable overrides what a tool's own settings name.
            only_certificates(grant.settings.certificates.as_bytes()),
        ];

        let mut roots = Self::default();
        for (name, if_unset) in VARIABLES {
            let certificates = match (named.remove(name), if_unset) {
                _ if inputs.policy.ceiling.forbids_variable(name.as_ref()) => continue,
                (Some(own), _) => vec![own],
                (None, IfUnset::UsualRoots) => usual.clone(),
                (None, IfUnset::OnlyTheCa) => Vec::new(),
                (None, IfUnset::StaysUnset) => continue,
            };
            let file = roots.file_with(certificates, inputs)?;
            plan.variables.insert(name.into(), file.into());
        }
        roots.trusted = reader.trusted;
        Ok(roots)
    }

    fn file_with(
        &mut self,
        mut certificates: Vec<Certificates>,
        inputs: &Inputs,
    ) -> Result<PathBuf, CredentialError> {
        certificates.retain(|part| !part.is_empty());
        if let Some((path, _)) = self.files.iter().find(|(_, held)| *held == certificates) {
            return Ok(path.clone());
        }
        let path = inputs.store.new_roots_file(self.files.len());
        let path = path.ok_or(CredentialError::NowhereToWrite)?;
        self.files.push((path.clone(), certificates));
        Ok(path)
    }
}

struct Reader<'a> {
    inputs: &'a Inputs,
    grant: &'a Grant,
    notices: &'a mut Vec<String>,
    system_file: Option<Resolved>,
    system: Certificates,
    /// The roots that no command can have written.
    trusted: Vec<Certificates>,
}

impl Reader<'_> {
    fn read_system_file(&mut self) -> Result<(), CredentialError> {
        if let Some(file) = self.system_file.clone() {
            let text = examine::outcome(&file.path, file.read(LARGE_SETTINGS))?;
            self.system = text.unwrap_or_default().into();
            if self.is_believed(&file)? {
                self.trusted.push(self.system.clone());
            }
        }
        Ok(())
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        self.inputs.policy.variable(name, &self.inputs.caller)
    }

    /// The certificates in the file that the variable names. `None` if it is not set.
    fn read_variable(&mut self, name: &str) -> Result<Option<Certificates>, CredentialError> {
        match self.variable(name).filter(|value| !value.is_empty()) {
            Some(path) => self.read_file(Path::new(&path.to_owned())).map(Some),
            None => Ok(None),
        }
    }

    /// The system's own directory has what its file has.
    fn read_dirs(&mut self) -> Result<(), CredentialError> {
        let list = self.variable(DIR_VARIABLE).unwrap_or_default().to_owned();
        for dir in list.as_bytes().split(|&byte| byte == b':') {
            let dir = Path::new(OsStr::from_bytes(dir));
            if !SYSTEM_FILES
                .iter()
                .any(|file| Path::new(file).parent() == Some(dir))
            {
                for path in files::children(dir) {
                    self.read_file(&path)?;
                }
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<Certificates, CredentialError> {
        let start = self.grant.workspace_dir().map(|dir| dir.path.as_path());
        let path = start.unwrap_or(Path::new("/")).join(path);
        let Some(file) = existing(&path).filter(Resolved::is_file) else {
            return Ok(Certificates::default());
        };
        let is_system_file = self.system_file.iter().any(|each| each.path == file.path);
        if is_system_file {
            return Ok(self.system.clone());
        }
        // A command must not stop later launches by making such a file unreadable.
        let certificates = only_certificates(&file.read(LARGE_SETTINGS).unwrap_or_default());
        if self.is_believed(&file)? {
            self.trusted.push(certificates.clone());
        }
        Ok(certificates)
    }

    /// This is asked after the reading, so that it sees any change that was made before that.
    fn is_believed(&mut self, file: &Resolved) -> Result<bool, CredentialError> {
        let store = &self.inputs.store;
        let is_launchers = |step: &PathBuf| store.roots().any(|root| within(step, root));
        if self.grant.trust.believes(file)
            && !store.lies_in_agent_writable(file)?
            && !file.steps().any(is_launchers)
        {
            return Ok(true);
        }
        let notice = format!(
            "a command could have written {}, so no key goes to a server that only it vouches for",
            show(&file.path)
        );
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
        Ok(false)
    }
}

/// The user's file may hold a private key too, or anything else.
fn only_certificates(text: &[u8]) -> Certificates {
    let style = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let mut certificates = Vec::new();
    for der in CertificateDer::pem_slice_iter(without_bom(text)).flatten() {
        let block = pem::Pem::new("CERTIFICATE", der.to_vec());
        certificates.extend(pem::encode_config(&block, style).into_bytes());
    }
    certificates.into()
}
