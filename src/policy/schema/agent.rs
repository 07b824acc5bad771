//! The `[agent]` table: how one agent's command line works. The file's name is the agent's.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{List, Text};

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// Words that are a subcommand when they come first, rather than a prompt.
    pub subcommands: List<String>,
    /// Command lines that need no workspace: `["--version"]`, `["auth", "status"]`. An option
    /// matches anywhere; words match the leading positional arguments.
    pub probes: List<List<String>>,
    pub options: OptionTable,
    pub dirs: Dirs,
    /// Arguments added to each launch, to switch off an inner sandbox or a daemon.
    pub add: List<Addition>,
    /// An option that takes JSON, inline or in a file, and may be given only once.
    pub merge: Option<Merge>,
    pub settings: Settings,
    /// The agent's own API and login hosts, added to any allowlist.
    pub hosts: List<String>,
    /// Variables that hold the URL of its API.
    pub base_url_env: List<String>,
    /// Files, and the names of the keys at any depth in each, that hold the URL of its API.
    pub base_url_files: BTreeMap<Text, List<String>>,
    pub api: Api,
    pub home: Option<Home>,
    pub names: List<Names>,
    /// The ways to give it the standing note. The first that applies is used.
    pub note: List<NoteWay>,
}

/// The agent's real home, which a variable may move. It decides what `${home_id}` is.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Home {
    pub dir: Text,
    /// A link that every stand-in has. It shows which home an existing stand-in was made for.
    pub link: Text,
    /// Where that link leads.
    pub shared: Text,
}

/// Where an agent's settings name paths.
///
/// A key is dotted. `*` stands for every entry, and `{project}` for the workspace's own.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Names {
    /// The user's settings. The last name of a path may be a pattern.
    pub files: List<Text>,
    /// Settings in the workspace. Nothing that they name is granted.
    pub project_files: List<String>,
    /// Options whose value is such settings, or a file of them. Nothing is granted for them either.
    pub options: List<String>,
    /// A key that holds directories, and the name of more settings in each, which grant nothing.
    pub follow: Option<(String, String)>,
    /// Commands that can refuse one of the agent's calls.
    pub guards: List<String>,
    /// Other commands: a shell's line, a list of words, or a table with `command` and `args`.
    pub commands: List<String>,
    /// Files and directories that the agent loads.
    pub loads: List<String>,
    /// Directories that the agent takes itself to be allowed to work in. They are never granted.
    pub dirs: List<String>,
    /// Other values that may be paths. They are never granted.
    pub mentions: List<String>,
    /// What comes before and after the path of a file whose text is put into any string.
    pub inline: Option<(String, String)>,
    /// Variables that the agent sets for its commands, to the workspace or a directory it has.
    pub workspace_env: List<String>,
}

/// One way to give an agent the note: in `option`, by naming a `file`, or `into` its stand-in home.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NoteWay {
    /// The user's own options that rule this way out.
    pub unless: List<String>,
    /// The name of a file for the note. `option` or `env` then gets its path, and not its text.
    pub file: Option<String>,
    /// The agent is given the file's directory instead.
    pub names_dir: bool,
    pub option: Option<String>,
    /// A list with commas, unless there is `json`.
    pub env: Option<String>,
    /// Merged into `env`. `{file}` stands for the path.
    pub json: Option<String>,
    /// A file in the stand-in home, which gets the first of `after` that has text, and the note.
    pub into: Option<Text>,
    pub after: List<Text>,
}

/// Where an agent's settings give the URL of the provider that is in use.
///
/// A key is dotted. `*` stands for every entry, and an entry of a list is named by its `id`.
/// `{profile}` and `{provider}` stand for what has been chosen.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Api {
    /// Settings files, each merged over those before it. A file's name may have `{profile}`.
    pub files: List<Text>,
    /// The keys that hold a URL.
    pub urls: List<String>,
    /// Options whose value is `KEY=VALUE`, and wins over the files in a choice.
    pub assign: List<String>,
    pub profile: Choice,
    /// One for each provider that the agent uses at a time.
    pub provider: List<Choice>,
    /// The key of the table that sets variables. It is empty if the files hold nothing else.
    pub env: Option<String>,
    pub cloud: List<Cloud>,
}

/// A cloud whose API has a host for each region.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cloud {
    /// The variable that makes the agent use this cloud.
    pub set: Option<String>,
    /// Patterns of the variables that name a region.
    pub region_env: List<String>,
    /// The region if the first of those names none.
    pub default: Option<String>,
    /// `{region}` stands for each region.
    pub hosts: List<String>,
}

/// How an agent chooses a name. The first of these that gives one wins.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Choice {
    pub options: List<String>,
    pub keys: List<String>,
    /// The key of a table whose entry is chosen if it has only one.
    pub only_one_in: Option<String>,
    pub default: Option<String>,
    /// The character at which the name ends in the value of an option or a key.
    pub until: Option<char>,
}

/// Every spelling of every option, first by arity and then, for some, by meaning.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OptionTable {
    /// No value.
    pub switches: List<String>,
    /// The next word, whatever it looks like.
    pub values: List<String>,
    /// The next word, unless it starts with a dash.
    pub optional: List<String>,
    /// The next word, and those after it up to one that starts with a dash.
    pub lists: List<String>,

    /// The values are directories to work in.
    pub dirs: List<String>,
    /// The value is the working directory.
    pub cwd: List<String>,
    /// The first positional argument, if it is not a subcommand, is the working directory.
    pub cwd_positional: bool,
    /// The values may be files or directories to load.
    pub files: List<String>,
    /// Those of `files` whose value the agent splits as it splits a directory's.
    pub split_files: List<String>,
    /// A relative path to a file starts at the directory that `cwd` names.
    pub files_from_cwd: bool,
}

/// How the agent is told about a directory: by `flag`, or by `json` merged into variable `env`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dirs {
    /// Written as `FLAG=DIR`.
    pub flag: Option<String>,
    /// Put the flags after the user's arguments (before any `--`) instead of first.
    pub last: bool,
    /// Subcommands that reject the flag.
    pub except: List<String>,
    pub env: Option<String>,
    /// `{dir}` stands for the directory.
    pub json: Option<String>,
    /// The character at which the agent splits the flag's value.
    pub split: Option<char>,
    /// More characters that the agent would not take literally.
    pub forbid: String,
    /// The agent takes the flag to mean writable, so it is never told a read-only directory.
    pub means_writable: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Addition {
    /// Inserted straight after the program's name.
    pub args: List<String>,
    /// The user's own options that make these unnecessary.
    pub unless: List<String>,
    /// Subcommands that reject these.
    pub except: List<String>,
    /// Printed when an `unless` option has one of the values in `warn_on`.
    pub warning: Option<String>,
    pub warn_on: List<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Merge {
    pub option: String,
    /// Merged last, over the settings directory's files and the user's own value.
    pub json: String,
}

/// The levels of `--settings-load` that the agent has. Each includes those before it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub skills: Option<Level>,
    pub instructions: Option<Level>,
    pub all: Option<Level>,
    /// An option, and a word that its comma-separated value needs for anything to load.
    pub needs: Option<(String, String)>,
}

/// Paths are relative to the settings directory, and skipped when missing.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Level {
    pub env: BTreeMap<String, String>,
    /// What the agent reads by itself. A link there that it cannot follow is pointed out.
    pub reads: List<String>,
    /// JSON files for the `merge` option.
    pub merge: List<String>,
    /// Options, each with the file to pass to it.
    pub files: BTreeMap<String, String>,
    /// Directories that the agent skips when they are symlinks. It is given a copy instead.
    pub unlink: List<String>,
}
