//! Reading an agent's settings, and telling who could have written them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::MAX_WORDS;
use super::words::{self, Word};
use crate::agent::Invocation;
use crate::base::examine::{self, Unexamined};
use crate::base::files::{self, FileError, LARGE_SETTINGS, SMALL_FILE};
use crate::base::key_paths;
use crate::base::paths::{has_extension, within};
use crate::base::pattern;
use crate::base::resolve::Resolved;
use crate::base::settings::Format;
use crate::base::text::{show, without_bom};
use crate::grant::builder::Builder;
use crate::grant::{GrantedMention, Rule};
use crate::model::{Access, Source};
use crate::policy::NamingFiles;
use crate::policy::schema::agent::Names;
use crate::state::{Content, PlantedPath, Reliance, SetupStep};

/// How many files may fit one pattern.
const MAX_FILES: usize = 256;

pub struct Document {
    /// The file, or the option whose value this is.
    pub name: String,
    /// The user's file, and the directory in which the agent finds it.
    pub file: Option<Resolved>,
    pub dir: Option<PathBuf>,
    pub settings: Value,
    pub author: Author,
    /// It is doubted, and lies in a home that a saved login has made writable.
    pub is_in_agent_home: bool,
    /// Where the launcher keeps the fingerprints of the words that it has believed.
    record: Option<PathBuf>,
}

pub enum Author {
    User,
    /// A command could have written the file. It had the words with these fingerprints before that.
    Unknown(BTreeSet<String>),
    /// It is one of the agent's own arguments, which grant only the paths that they are.
    Caller,
}

impl Author {
    pub fn vouches_for(&self, word: &Word) -> bool {
        match self {
            Self::User => true,
            Self::Unknown(earlier) => earlier.contains(&word.fingerprint()),
            Self::Caller => false,
        }
    }
}

impl Document {
    /// A saved login makes the agent's home writable, and from then on its settings cannot be
    /// believed. So the launcher records what they named while they could be. A word that the file
    /// has lost is dropped, so that no command can bring it back.
    pub fn record_of_words(&self, keys: &Names) -> Option<SetupStep> {
        let path = self.record.clone()?;
        let mut words = words::in_settings(&self.settings, keys, |_| true);
        words.truncate(MAX_WORDS);
        words.retain(|word| self.author.vouches_for(word));
        let believed: BTreeSet<String> = words.iter().map(Word::fingerprint).collect();
        if let Author::Unknown(earlier) = &self.author
            && earlier.is_subset(&believed)
        {
            // Another launch may be writing the first record just now.
            return None;
        }
        let content = if believed.is_empty() {
            Content::Nothing
        } else {
            Content::File(Vec::from_iter(believed).join("\n").into_bytes())
        };
        Some(SetupStep { path, content })
    }

    fn other(name: String, settings: Value, author: Author) -> Self {
        Self {
            name,
            is_in_agent_home: false,
            file: None,
            dir: None,
            settings,
            author,
            record: None,
        }
    }
}

impl Builder<'_> {
    pub(super) fn read_documents(
        &mut self,
        naming: &NamingFiles,
        invocation: &Invocation,
        mentions: &[GrantedMention],
    ) -> Result<Vec<Document>, Unexamined> {
        let mut documents = Vec::new();
        for pattern in &naming.users {
            for path in files_that_fit(pattern) {
                documents.extend(self.read_users(&path, &naming.agent)?);
            }
        }
        if let Some((key, name)) = &naming.keys.follow {
            for path in followed_files(&documents, key, name) {
                documents.extend(self.read_projects(&path));
            }
        }
        for name in &naming.keys.project_files {
            let pattern = self.workspace.map(|workspace| workspace.path().join(name));
            for path in pattern.as_deref().map(files_that_fit).unwrap_or_default() {
                documents.extend(self.read_projects(&path));
            }
        }
        if invocation
            .agent()
            .is_some_and(|(name, _)| name == naming.agent)
        {
            for option in &naming.keys.options {
                documents.extend(read_option(option, invocation, mentions));
            }
        }
        Ok(documents)
    }

    fn read_users(&mut self, path: &Path, agent: &str) -> Result<Option<Document>, Unexamined> {
        let Some(mut file) = self.resolver.existing(path).filter(Resolved::is_file) else {
            return Ok(None);
        };
        if !self.limits.outer_launch_has(Access::Read, &file.path) {
            return Ok(None);
        }
        let Some(settings) = self.parse(path, &mut file, LARGE_SETTINGS) else {
            return Ok(None);
        };
        // `Trust` is asked last, so that it sees any change that was made before the reading.
        let record = self.store.record_of_names(path);
        let author = if self.is_users(&file, agent)? {
            Author::User
        } else {
            let text = record
                .as_ref()
                .and_then(|path| std::fs::read_to_string(path).ok());
            Author::Unknown(text.unwrap_or_default().lines().map(Into::into).collect())
        };
        Ok(Some(Document {
            name: show(path),
            is_in_agent_home: !matches!(author, Author::User)
                && self.store.lies_in_agent_writable(&file)?,
            file: Some(file),
            dir: path.parent().map(Path::to_owned),
            settings,
            author,
            record,
        }))
    }

    /// Whether no command has been able to write `file`. That this launch is about to make the
    /// agent's home writable does not count.
    fn is_users(&self, file: &Resolved, agent: &str) -> Result<bool, Unexamined> {
        for step in file.steps() {
            let is_in_writable_home = match self.trust.planted(step, Reliance::Believe) {
                None => false,
                Some(exposed) if self.is_writable_only_as_agents(&exposed) => true,
                Some(_) => return Ok(false),
            };
            let was_writable = self
                .store
                .lies_in_agent_writable(&Resolved::unchecked(step))?
                || self.trust.record().was_writable(step)
                || (is_in_writable_home && self.store.has_launched(agent)?);
            if was_writable && !self.store.is_accepted_in_agent_home(step) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `exposed` lies in no directory that the user has chosen, now or earlier.
    fn is_writable_only_as_agents(&self, exposed: &PlantedPath) -> bool {
        let path = &exposed.path;
        let is_chosen = |rule: &Rule| {
            rule.access() == Access::Write && !matches!(rule.granted().source, Source::Agent(_))
        };
        let chosen = self.rules.iter().filter(|rule| is_chosen(rule));
        let read_only = self.read_only_roots.iter().map(PathBuf::as_path);
        !chosen
            .map(Rule::path)
            .chain(read_only)
            .any(|dir| within(path, dir))
            && exposed.unreviewed_in().is_none()
            && !self.trust.record().was_in_root(path)
    }

    /// The launcher can read what the command is kept from, so it follows no link out of the grant.
    fn read_projects(&mut self, path: &Path) -> Option<Document> {
        let mut file = self.resolver.existing(path).filter(Resolved::is_file)?;
        if !self.rules.can_read(&file.path) {
            return None;
        }
        let settings = self.parse(path, &mut file, SMALL_FILE)?;
        let author = Author::Unknown(BTreeSet::new());
        Some(Document::other(show(path), settings, author))
    }

    fn parse(&mut self, path: &Path, file: &mut Resolved, limit: u64) -> Option<Value> {
        let opened = file.open_and_update().map_err(FileError::from);
        let problem = match opened.and_then(|opened| files::read_opened(&opened, limit)) {
            Ok(text) if has_extension(path, "md") => return Some(keys_of_markdown(&text)),
            Ok(text) => match Format::of(path, &text).parse(&text) {
                Ok(settings) => return Some(settings),
                Err(malformed) => malformed.to_string(),
            },
            Err(cause) => cause.to_string(),
        };
        let notice = format!("what {} names is not granted: {problem}", show(path));
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
        None
    }
}

fn files_that_fit(pattern: &Path) -> Vec<PathBuf> {
    let mut paths = pattern::fitting_last_name(pattern);
    paths.truncate(MAX_FILES);
    paths
}

fn followed_files(documents: &[Document], key: &str, name: &str) -> Vec<PathBuf> {
    let found = documents
        .iter()
        .flat_map(|each| key_paths::find(&each.settings, key));
    let dirs = found
        .filter_map(|found| found.value.as_str())
        .map(Path::new);
    let dirs = dirs.filter(|dir| dir.is_absolute()).take(MAX_FILES);
    dirs.map(|dir| dir.join(name)).collect()
}

/// The agent itself reports a value that is not valid.
fn read_option(
    option: &str,
    invocation: &Invocation,
    mentions: &[GrantedMention],
) -> Vec<Document> {
    let mut documents = Vec::new();
    for word in invocation.arguments.values(option) {
        let text = match mentions.iter().find(|each| each.word.index == word.index) {
            Some(file) => examine::outcome(&file.target.path, file.target.read(SMALL_FILE)),
            None => Ok(Some(invocation.text(word).as_encoded_bytes().to_vec())),
        };
        if let Ok(Some(text)) = text
            && let Ok(settings) = Format::Json.parse(&text)
        {
            documents.push(Document::other(option.to_owned(), settings, Author::Caller));
        }
    }
    documents
}

/// Markdown has two keys: its `imports`, written `@PATH`, and the `commands` of its front matter.
fn keys_of_markdown(text: &[u8]) -> Value {
    let text = String::from_utf8_lossy(without_bom(text));
    let outside_code = text.split("```").step_by(2);
    let words = outside_code.flat_map(str::split_whitespace);
    let imports: Vec<&str> = words.filter_map(|word| word.strip_prefix('@')).collect();

    let front_matter = text
        .strip_prefix("---")
        .and_then(|rest| rest.split("\n---").next());
    let mut commands = Vec::new();
    for line in front_matter.unwrap_or_default().lines() {
        let line = line.trim_start_matches([' ', '-']);
        commands.extend(line.strip_prefix("command:").map(yaml_string));
    }
    serde_json::json!({ "imports": imports, "commands": commands })
}

fn yaml_string(written: &str) -> String {
    let written = written.trim();
    match written
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''))
    {
        Some(quoted) => quoted.replace("''", "'"),
        None => serde_json::from_str(written).unwrap_or_else(|_| written.to_owned()),
    }
}
