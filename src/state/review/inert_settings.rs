//! The keys in editors' and agents' project settings that make nothing run.

use std::path::Path;

use serde_json::Value;

use crate::base::paths::upwards;
use crate::base::pattern::{fits, fits_path};

pub struct InertKeys {
    /// Patterns of the ends of the files' paths.
    files: &'static [&'static str],
    /// Patterns of dotted keys that are inert with any value.
    any_value: &'static [&'static str],
    /// Lists of rules that forbid something. They may grow.
    denials: &'static [&'static str],
    /// Lists of rules that approve something. They may shrink, and may grow by narrow rules.
    approvals: &'static [&'static str],
}

/// One key, with its value before and after. A key that is not set has `None`.
pub struct KeyChange<'c> {
    pub path: &'c [String],
    pub before: Option<&'c Value>,
    pub after: Option<&'c Value>,
}

const VISUAL_STUDIO_CODE: &[&str] = &[
    "breadcrumbs.*",
    "cSpell.ignoreWords",
    "cSpell.language",
    "cSpell.words",
    "diffEditor.*",
    "editor.bracketPairColorization.*",
    "editor.cursor*",
    "editor.detectIndentation",
    "editor.folding*",
    "editor.font*",
    "editor.guides.*",
    "editor.indentSize",
    "editor.inlayHints.*",
    "editor.insertSpaces",
    "editor.lineHeight",
    "editor.lineNumbers",
    "editor.minimap.*",
    "editor.renderWhitespace",
    "editor.rulers",
    "editor.stickyScroll.*",
    "editor.tabSize",
    "editor.trimAutoWhitespace",
    "editor.wordWrap*",
    "explorer.compactFolders",
    "explorer.fileNesting.*",
    "explorer.sortOrder",
    "files.autoSave*",
    "files.encoding",
    "files.eol",
    "files.exclude*",
    "files.insertFinalNewline",
    "files.trimFinalNewlines",
    "files.trimTrailingWhitespace",
    "files.watcherExclude*",
    "peacock.color",
    "search.exclude*",
    "window.title",
    "window.zoomLevel",
    "workbench.colorCustomizations*",
    "workbench.colorTheme",
    "workbench.iconTheme",
];

const CLAUDE: &[&str] = &[
    "$schema",
    "alwaysThinkingEnabled",
    "effortLevel",
    "includeCoAuthoredBy",
    "language",
    "model",
    "outputStyle",
    "spinnerTipsEnabled",
    "theme",
];
const CLAUDE_DENIALS: &[&str] = &["permissions.ask", "permissions.deny"];

const LISTS: [InertKeys; 6] = [
    InertKeys::plain(
        &[".vscode/settings.json", "*.code-workspace"],
        VISUAL_STUDIO_CODE,
    ),
    InertKeys::plain(
        &[".zed/settings.json"],
        &[
            "hard_tabs",
            "preferred_line_length",
            "soft_wrap",
            "tab_size",
            "wrap_guides",
        ],
    ),
    InertKeys {
        denials: CLAUDE_DENIALS,
        ..InertKeys::plain(&[".claude/settings.json"], CLAUDE)
    },
    // This is where claude saves "Don't ask again".
    InertKeys {
        denials: CLAUDE_DENIALS,
        approvals: &["permissions.allow"],
        ..InertKeys::plain(&[".claude/settings.local.json"], CLAUDE)
    },
    InertKeys::plain(
        &[".codex/config.toml"],
        &["model", "model_reasoning_effort", "model_verbosity"],
    ),
    InertKeys::plain(
        &[".gemini/settings.json", ".qwen/settings.json"],
        &["general.vimMode", "model.name", "ui.theme"],
    ),
];

/// The commands that a narrow rule may approve, with any arguments. None takes a command for one.
/// The builds and tests among them run the project's own code, which review does not cover anyway.
const EVERYDAY_COMMANDS: &[&str] = &[
    "cat",
    "cd",
    "chmod",
    "cp",
    "date",
    "diff",
    "du",
    "echo",
    "file",
    "grep",
    "head",
    "jq",
    "ls",
    "mkdir",
    "mv",
    "printf",
    "pwd",
    "rm",
    "rmdir",
    "stat",
    "tail",
    "touch",
    "tree",
    "wc",
    "which",
    "git add",
    "git blame",
    "git branch",
    "git checkout",
    "git commit",
    "git diff",
    "git log",
    "git merge",
    "git mv",
    "git restore",
    "git rm",
    "git show",
    "git stash",
    "git status",
    "git switch",
    "git tag",
    "gh issue list",
    "gh issue view",
    "gh pr checks",
    "gh pr diff",
    "gh pr list",
    "gh pr view",
    "cargo build",
    "cargo check",
    "cargo clippy",
    "cargo fmt",
    "cargo test",
    "go build",
    "go test",
    "go vet",
    "make",
    "mypy",
    "pytest",
    "ruff",
    "tsc",
    "npm ci",
    "npm run",
    "npm test",
    "pnpm build",
    "pnpm lint",
    "pnpm run",
    "pnpm test",
    "yarn build",
    "yarn lint",
    "yarn test",
];

pub fn for_file(file: &Path) -> Option<&'static InertKeys> {
    let is_for_file = |pattern: &&str| {
        let mut ends = upwards(file).filter_map(|dir| file.strip_prefix(dir).ok());
        ends.any(|end| fits_path(pattern, end))
    };
    LISTS.iter().find(|list| list.files.iter().any(is_for_file))
}

impl InertKeys {
    const fn plain(files: &'static [&'static str], any_value: &'static [&'static str]) -> Self {
        Self {
            files,
            any_value,
            denials: &[],
            approvals: &[],
        }
    }

    pub fn allow(&self, change: &KeyChange) -> bool {
        let key = without_scope(change.path).join(".");
        let is_in = |patterns: &[&str]| patterns.iter().any(|pattern| fits(pattern, &key));
        if is_in(self.any_value) {
            return true;
        }
        let (Some(before), Some(after)) = (rules(change.before), rules(change.after)) else {
            return false;
        };
        if is_in(self.denials) {
            return before.iter().all(|rule| after.contains(rule));
        }
        let is_inert = |rule: &&str| before.contains(rule) || is_narrow(rule);
        is_in(self.approvals) && after.iter().all(is_inert)
    }
}

/// An editor's setting may stand under `settings`, and under a language such as `[python]`.
fn without_scope(mut path: &[String]) -> &[String] {
    while let [first, rest @ ..] = path
        && (first == "settings" || (first.starts_with('[') && first.ends_with(']')))
    {
        path = rest;
    }
    path
}

/// `None` unless `value` is missing or is a list of texts.
fn rules(value: Option<&Value>) -> Option<Vec<&str>> {
    match value {
        Some(list) => list.as_array()?.iter().map(Value::as_str).collect(),
        None => Some(Vec::new()),
    }
}

/// Whether a rule such as `Bash(npm test:*)` approves an everyday command, or a tool that only reads.
fn is_narrow(rule: &str) -> bool {
    let (tool, argument) = rule.split_once('(').unwrap_or((rule, ""));
    match tool {
        "Bash" => EVERYDAY_COMMANDS.iter().any(|command| {
            let rest = argument.strip_prefix(command);
            rest.is_some_and(|rest| rest.starts_with([' ', ':', ')']))
                && !argument.contains(['$', '&', '(', ';', '<', '`', '|', '\n'])
        }),
        "Read" | "Skill" | "WebFetch" | "WebSearch" => true,
        _ => tool.starts_with("mcp__") && !rule.contains('*'),
    }
}
