//! `inbounds plan`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::previous::caller::Caller;
use crate::previous::cli::Request;
use crate::previous::error::{Context, Result};
use crate::previous::grant::Access;
use crate::previous::plan::Report;
use crate::previous::policy::Source;
use crate::previous::policy::schema::Mode;
use crate::previous::text::show;

const WIDTH: usize = 80;
const INDENT: usize = 12;
/// A default grant with more paths than this is summed up, unless `-v` is given.
const BRIEF: usize = 8;

pub fn run(request: &Request, json: bool) -> Result<String> {
    let plan = crate::previous::plan_for(request)?;
    let mut report = plan.report;
    report.notices.extend(
        plan.grant
            .program
            .err()
            .filter(|_| !request.command.is_empty())
            .map(|why| why.to_string()),
    );
    if json {
        return Ok(serde_json::to_string_pretty(&report).context(|| "cannot write JSON")? + "\n");
    }
    let page = Page {
        text: String::new(),
        home: Caller::find()?.home,
        store: plan.store.dir(),
    };
    Ok(page.render(&report, request.options.verbose > 0))
}

struct Page {
    text: String,
    home: Option<PathBuf>,
    store: Option<PathBuf>,
}

impl Page {
    fn render(mut self, report: &Report, everything: bool) -> String {
        let quoted = |word: String| {
            if word.is_empty() || word.contains([' ', '"']) {
                format!("'{word}'")
            } else {
                word
            }
        };
        self.row(
            "command",
            report.argv.iter().map(|word| quoted(show(&word.0))),
        );
        self.row("agent", report.agent.clone());
        self.row(
            "cwd",
            [report
                .cwd
                .as_ref()
                .map_or("none (a probe)".into(), |dir| self.path(dir))],
        );
        if let Some(dir) = &report.settings_dir {
            let access = if report.decide(dir, true).allowed {
                "(writable: it lies in a writable grant; see --protect)"
            } else {
                "(read-only)"
            };
            self.row(
                "settings",
                [self.path(dir)].into_iter().chain(words(access)),
            );
        }
        self.text.push('\n');
        for access in [
            Access::Write,
            Access::Read,
            Access::List,
            Access::Device,
            Access::Socket,
        ] {
            let grants = report.grants.iter().filter(|grant| grant.access == access);
            self.by_source(
                &format!("{access:?}").to_lowercase(),
                grants.map(|grant| (&*grant.path, &grant.source)).collect(),
                everything,
            );
        }
        for (label, hidden) in [("protected", false), ("hidden", true)] {
            let paths = report
                .protected
                .iter()
                .filter(|shield| shield.hidden == hidden);
            self.by_source(
                label,
                paths
                    .map(|shield| (&*shield.path, &shield.source))
                    .collect(),
                everything,
            );
        }
        match report.network.mode {
            Mode::Open => self.row("reach", words("the whole network")),
            Mode::None => self.row("reach", words("no network")),
            Mode::Allowlist => self.row(
                "reach",
                words("only:").chain(report.network.hosts.iter().map(ToString::to_string)),
            ),
        }
        self.row("env dropped", report.env.dropped.iter().cloned());
        self.row(
            "env set",
            report.env.set.iter().filter(|_| everything).cloned(),
        );
        self.text.push('\n');
        for (name, status) in &report.guarantees.0 {
            let verdict = if status.enforced {
                "enforced:"
            } else {
                "NOT enforced:"
            };
            self.row(
                &name.to_string(),
                words(verdict).chain(words(&status.detail)),
            );
        }
        report
            .notices
            .iter()
            .for_each(|notice| self.row("note", words(&show(notice))));
        self.text
    }

    /// One row for each source, what the user asked for first.
    fn by_source(&mut self, label: &str, paths: Vec<(&Path, &Source)>, everything: bool) {
        let mut sources: Vec<_> = paths.iter().map(|(_, source)| *source).collect();
        sources.sort();
        sources.dedup();
        for source in sources {
            let mut own: Vec<_> = paths
                .iter()
                .filter(|(_, other)| *other == source)
                .map(|(path, _)| *path)
                .collect();
            let mut more = None;
            let usual = matches!(
                source,
                Source::Tools | Source::Agent(_) | Source::Launcher | Source::BuiltIn(_)
            );
            if own.len() > BRIEF && usual && !everything {
                own.sort_by_key(|path| path.iter().count());
                more = Some(format!("and {} more", own.split_off(BRIEF - 3).len()));
            }
            let shown: Vec<_> = own.into_iter().map(|path| self.path(path)).collect();
            self.row(
                label,
                shown
                    .into_iter()
                    .chain(more)
                    .chain([format!("({})", show(source.to_string()))]),
            );
        }
    }

    fn path(&self, path: &Path) -> String {
        let under = |dir: &Option<PathBuf>, name: &str| {
            Some(
                Path::new(name)
                    .join(path.strip_prefix(dir.as_ref()?).ok()?)
                    .components()
                    .collect(),
            )
        };
        show(
            under(&self.store, "[private]")
                .or_else(|| under(&self.home, "~"))
                .unwrap_or_else(|| path.to_owned()),
        )
    }

    /// `label`, then `items` wrapped beside it. Nothing if there are no items.
    fn row(&mut self, label: &str, items: impl IntoIterator<Item = String>) {
        let mut lines: Vec<String> = Vec::new();
        for item in items {
            for piece in item
                .chars()
                .collect::<Vec<_>>()
                .chunks(WIDTH - INDENT)
                .map(String::from_iter)
            {
                match lines.last_mut().filter(|line| {
                    line.chars().count() + 1 + piece.chars().count() <= WIDTH - INDENT
                }) {
                    Some(line) => _ = write!(line, " {piece}"),
                    None => lines.push(piece),
                }
            }
        }
        for (index, line) in lines.iter().enumerate() {
            let _ = writeln!(
                self.text,
                "{:INDENT$}{line}",
                if index == 0 { label } else { "" }
            );
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = String> + use<> {
    text.split(' ')
        .map(String::from)
        .collect::<Vec<_>>()
        .into_iter()
}
