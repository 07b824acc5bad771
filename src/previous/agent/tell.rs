//! The agent's arguments and variables, derived from the same grant as the kernel's rules.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::{Invocation, Role, settings};
use crate::previous::cli::Load;
use crate::previous::error::{Context, Result, refuse};
use crate::previous::fs;
use crate::previous::grant::Grant;
use crate::previous::policy::Policy;
use crate::previous::policy::agent::{Agent, Dirs, Merge};
use crate::previous::store::{Given, Store};
use crate::previous::text::show;

#[derive(Default)]
pub struct Told {
    pub agent: Option<String>,
    pub argv: Vec<OsString>,
    pub env: BTreeMap<OsString, OsString>,
    /// Read-only files that the launcher writes for the agent.
    pub given: Vec<Given>,
    pub notices: Vec<String>,
}

pub fn tell(
    invocation: &Invocation,
    grant: &Grant,
    load: Option<Load>,
    policy: &Policy,
    store: &Store,
) -> Result<Told> {
    let mut told = Told {
        agent: invocation.name().map(String::from),
        argv: invocation.command.clone(),
        ..Told::default()
    };
    if load.is_some() && grant.settings_dir.is_none() {
        refuse!("--settings-load needs a settings directory; add --settings-dir DIR");
    }
    let (Some(agent), Some(name)) = (invocation.agent(), invocation.name()) else {
        if let Some(dir) = &grant.settings_dir {
            told.notices.push(format!(
                "{} is readable, but no flag is passed: this is not a known agent (see --agent)",
                show(dir)
            ));
        }
        return Ok(told);
    };
    respell_mentions(invocation, agent, grant, &mut told.argv)?;
    let loaded = settings::load(
        invocation,
        agent,
        grant,
        load.unwrap_or(Load::Skills),
        store,
        &mut told,
    )?;

    let mut dirs = Vec::new();
    for dir in grant
        .settings_dir
        .iter()
        .chain(&loaded.dirs)
        .chain(&grant.added)
    {
        if agent.dirs.means_writable && !grant.rules.can_write(dir) && !grant.is_home(dir) {
            told.notices.push(format!(
                "{} is read-only, so {name} is not told of it",
                show(dir)
            ));
        } else if !dirs.contains(&carried(dir, &agent.dirs, name)?) {
            dirs.push(carried(dir, &agent.dirs, name)?);
        }
    }
    let rejects = |subcommands: &[String]| {
        invocation
            .subcommand()
            .is_some_and(|word| subcommands.contains(word))
    };
    let mut first: Vec<OsString> = Vec::new();
    if let Some(flag) = agent
        .dirs
        .flag
        .as_ref()
        .filter(|_| !rejects(&agent.dirs.except))
    {
        first.extend(dirs.iter().map(|dir| format!("{flag}={dir}").into()));
    }
    let last = if agent.dirs.last {
        std::mem::take(&mut first)
    } else {
        Vec::new()
    };
    if let (Some(variable), Some(template), false) =
        (&agent.dirs.env, &agent.dirs.json, dirs.is_empty())
    {
        let own = policy
            .env
            .set
            .get(OsStr::new(variable))
            .cloned()
            .or_else(|| crate::previous::caller::var(variable));
        let mut json = parse(
            own.as_ref().map_or(b"{}", |text| text.as_encoded_bytes()),
            variable,
        )?;
        for dir in &dirs {
            let quoted = Json::from(*dir).to_string();
            merge(
                &mut json,
                parse(
                    template
                        .replace("{dir}", &quoted[1..quoted.len() - 1])
                        .as_bytes(),
                    name,
                )?,
            );
        }
        told.env.insert(variable.into(), json.to_string().into());
    }

    first.extend(loaded.args);
    if let Some(option) = &agent.merge {
        first.extend(merge_settings(
            invocation,
            option,
            loaded.json,
            store,
            &mut told,
        )?);
    }
    for addition in agent
        .add
        .iter()
        .filter(|addition| !rejects(&addition.except))
    {
        let mut values = addition
            .unless
            .iter()
            .flat_map(|option| invocation.parsed.values(option));
        if values.any(|value| {
            addition
                .warn_on
                .iter()
                .any(|word| value.text(&invocation.command) == word.as_str())
        }) {
            told.notices.extend(addition.warning.clone());
        }
        if !addition
            .unless
            .iter()
            .any(|option| invocation.parsed.has(option))
        {
            first.extend(addition.args.iter().map(OsString::from));
        }
    }
    if !told.argv.is_empty() {
        let end = invocation.parsed.end;
        told.argv.splice(end..end, last);
        told.argv.splice(1..1, first);
    }
    Ok(told)
}

/// `dir` as text that the agent will take literally.
fn carried<'a>(dir: &'a Path, dirs: &Dirs, agent: &str) -> Result<&'a str> {
    let special = |c| dirs.split == Some(c) || dirs.forbid.contains(c);
    let why = match dir.to_str() {
        None => "bytes that are not UTF-8".to_owned(),
        Some(text) if dirs.split.is_some() && text.trim() != text => "a trailing space".to_owned(),
        Some(text) => match text.chars().find(|&c| special(c)) {
            Some(',') => "a comma".to_owned(),
            Some(c) => format!("{c:?}"),
            None => return Ok(text),
        },
    };
    refuse!(
        "{agent} cannot be told of {}, whose name has {why}; rename it, or use --read or --write",
        show(dir)
    )
}

/// Gives the agent its own directories back as they were resolved, so that both mean the same place.
fn respell_mentions(
    invocation: &Invocation,
    agent: &Agent,
    grant: &Grant,
    argv: &mut [OsString],
) -> Result<()> {
    for mentions in invocation.mentions.chunk_by(|a, b| a.value == b.value) {
        let mut paths = Vec::new();
        for mention in mentions
            .iter()
            .filter(|mention| mention.role != Role::File || invocation.moved)
        {
            let Some(path) = &mention.resolved else {
                continue;
            };
            if mention.role == Role::Dir {
                carried(path, &agent.dirs, invocation.name().unwrap_or_default())?;
                if agent.dirs.means_writable && !grant.rules.can_write(path) && !grant.is_home(path)
                {
                    refuse!(
                        "{} means writable, but {} is read-only; use --read",
                        mention.origin.source,
                        show(path)
                    );
                }
            }
            paths.push(path.as_os_str());
        }
        if !paths.is_empty() {
            mentions[0].value.replace(
                argv,
                &paths.join(OsStr::new(&String::from_iter(agent.dirs.split))),
            );
        }
    }
    Ok(())
}

/// A second use of the option would replace the first, so there is only ever one that counts.
/// Returns it if the user gave none; otherwise the user's last one is rewritten.
fn merge_settings(
    invocation: &Invocation,
    option: &Merge,
    mut files: Vec<PathBuf>,
    store: &Store,
    told: &mut Told,
) -> Result<Option<OsString>> {
    let own = invocation.parsed.values(&option.option).last();
    let mut inline = None;
    if let Some(value) = own {
        let mention = invocation
            .mentions
            .iter()
            .find(|mention| mention.value.word == value.word);
        match mention.and_then(|mention| mention.resolved.clone()) {
            Some(file) => files.push(file),
            None => inline = Some(value.text(&invocation.command).as_encoded_bytes()),
        }
    }
    let mut json = Json::Object(Default::default());
    for file in &files {
        merge(
            &mut json,
            parse(
                &fs::read_small(file, 1 << 20).context(|| show(file))?,
                &show(file),
            )?,
        );
    }
    let describe = format!(
        "the value of {} is not an existing file, and",
        option.option
    );
    for text in inline.into_iter().chain([option.json.as_bytes()]) {
        merge(&mut json, parse(text, &describe)?);
    }
    // What was in a file may be secret, and anyone can read a command line.
    let mut value = OsString::from(json.to_string());
    if !files.is_empty() {
        let given = store.give(vec![(
            "settings.json".into(),
            json.to_string().into_bytes(),
        )])?;
        value = given.dir.join("settings.json").into();
        told.given.push(given);
    }
    own.inspect(|own| own.replace(&mut told.argv, &value));
    Ok(own
        .is_none()
        .then(|| [OsStr::new(&option.option), &value].join(OsStr::new("="))))
}

fn parse(text: &[u8], what: &str) -> Result<Json> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    match serde_json::from_slice(text).context(|| format!("{what} is not valid JSON"))? {
        json @ Json::Object(_) => Ok(json),
        _ => refuse!("{what} is not a JSON object"),
    }
}

/// Objects merge key by key and arrays are joined; otherwise the later value wins.
fn merge(into: &mut Json, later: Json) {
    match (into, later) {
        (Json::Object(into), Json::Object(later)) => {
            later
                .into_iter()
                .for_each(|(key, value)| merge(into.entry(key).or_insert(Json::Null), value));
        }
        (Json::Array(into), Json::Array(later)) => into.extend(later),
        (into, later) => *into = later,
    }
}
