//! A plan as a page for people to read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::columns::Columns;
use crate::base::os_text::OsText;
use crate::base::text::show;
use crate::model::{Access, NetworkMode, Operation, Report, Source, Viewpoint};

/// A brief page sums up a default grant that has more paths than this.
const MAX_PATHS_IN_BRIEF: usize = 8;
/// How many of those paths it still shows.
const EXAMPLES_IN_BRIEF: usize = 5;

const WATCHED_WARNING: &str = "(writable: an open editor or an unconfined agent may load these \
                               before any `inbounds review`)";

const ACCESS_ORDER: [Access; 5] = [
    Access::Write,
    Access::Read,
    Access::List,
    Access::Device,
    Access::Socket,
];

/// The order of sources puts what the user asked for first.
type PathsBySource<'a> = BTreeMap<&'a Source, Vec<&'a Path>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// Every path, and the variables that are set.
    Full,
}

pub struct Page<'a> {
    pub report: &'a Report,
    pub detail: Detail,
    /// It is shown as `~`.
    pub home: Option<PathBuf>,
    /// The workspace's directory in the store, which is shown as `[private]`.
    pub private_dir: Option<PathBuf>,
}

impl Page<'_> {
    pub fn render(&self) -> String {
        let mut columns = Columns::default();
        self.add_command(&mut columns);
        self.add_directories(&mut columns);
        columns.blank_line();
        self.add_grants(&mut columns);
        self.add_kept_dirs(&mut columns);
        self.add_protected(&mut columns);
        self.add_network(&mut columns);
        self.add_credentials(&mut columns);
        self.add_environment(&mut columns);
        self.add_run(&mut columns);
        self.add_broker(&mut columns);
        columns.blank_line();
        self.add_guarantees(&mut columns);
        for notice in &self.report.notices {
            columns.sentence("note", &show(notice));
        }
        columns.into_text()
    }

    fn add_command(&self, columns: &mut Columns) {
        columns.row("command", self.report.argv.iter().map(quote_if_needed));
        columns.row("agent", &self.report.agent);
        if let Some(orchestrator) = &self.report.orchestrator {
            let bundled = orchestrator
                .bundled
                .iter()
                .map(|each| self.shorten(&each.path));
            columns.row(
                "delegates",
                orchestrator.shims.iter().map(show).chain(bundled),
            );
        }
    }

    fn add_directories(&self, columns: &mut Columns) {
        match &self.report.cwd {
            Some(workspace) => columns.row("cwd", [self.shorten(workspace)]),
            None => columns.row("cwd", ["none (a probe, or a client)"]),
        }
        let Some(settings_dir) = &self.report.settings_dir else {
            return;
        };
        let permissions = self.report.permissions(Viewpoint::OnPaper);
        let remark = if permissions.allows(Operation::Write, settings_dir) {
            "(writable: it lies in a writable grant; see --protect)"
        } else {
            "(read-only)"
        };
        let mut items = vec![self.shorten(settings_dir)];
        items.extend(remark.split(' ').map(String::from));
        columns.row("settings", items);
    }

    fn add_grants(&self, columns: &mut Columns) {
        for access in ACCESS_ORDER {
            let mut granted = PathsBySource::new();
            for grant in &self.report.grants {
                if grant.access == access {
                    granted.entry(&grant.source).or_default().push(&grant.path);
                }
            }
            self.add_paths(columns, &access.to_string(), granted);
        }
        let substituted = self.report.host.substituted.iter();
        columns.row("private", substituted.map(|path| self.shorten(path)));
    }

    fn add_kept_dirs(&self, columns: &mut Columns) {
        if let Some(dir) = &self.report.host.shared_cache {
            let remark = "(shared with the repository's other worktrees)";
            columns.row("cache", [self.shorten(dir), remark.to_owned()]);
        }
        if let Some(dir) = &self.report.host.kept_tmp {
            let remark = "(each launch's /tmp; see `inbounds state tmp`)";
            columns.row("kept", [self.shorten(dir), remark.to_owned()]);
        }
    }

    fn add_protected(&self, columns: &mut Columns) {
        let mut read_only = PathsBySource::new();
        let mut hidden = PathsBySource::new();
        let mut copied = PathsBySource::new();
        for entry in &self.report.protected {
            let group = if entry.hidden {
                &mut hidden
            } else if entry.private_view.is_some() {
                &mut copied
            } else {
                &mut read_only
            };
            group.entry(&entry.source).or_default().push(&entry.path);
        }
        self.add_paths(columns, "protected", read_only);
        self.add_paths(columns, "own copy", copied);
        self.add_paths(columns, "hidden", hidden);
        if !self.report.watched.is_empty() {
            columns.row(
                "watched",
                self.report.watched.iter().map(|path| self.shorten(path)),
            );
            columns.sentence("", WATCHED_WARNING);
        }
    }

    /// Adds one row for each source.
    fn add_paths(&self, columns: &mut Columns, label: &str, by_source: PathsBySource) {
        for (source, mut paths) in by_source {
            let total = paths.len();
            let is_routine = source.is_default() || *source == Source::Tools;
            if self.detail == Detail::Brief && is_routine && total > MAX_PATHS_IN_BRIEF {
                // The paths nearest to the root grant the most.
                paths.sort_by_key(|path| path.iter().count());
                paths.truncate(EXAMPLES_IN_BRIEF);
            }

            let mut items = Vec::new();
            for path in &paths {
                items.push(self.shorten(path));
            }
            if paths.len() < total {
                items.push(format!("and {} more", total - paths.len()));
            }
            items.push(format!("({})", show(source.to_string())));
            columns.row(label, items);
        }
    }

    fn add_network(&self, columns: &mut Columns) {
        let network = &self.report.network;
        match network.mode {
            NetworkMode::Open if network.vsock => {
                columns.sentence("reach", "the whole network, and vsock (network.vsock)");
            }
            NetworkMode::Open => columns.sentence("reach", "the whole network"),
            NetworkMode::None => columns.sentence("reach", "no network"),
            NetworkMode::Allowlist => {
                let mut items = vec!["only:".to_owned()];
                items.extend(network.hosts.iter().map(ToString::to_string));
                columns.row("reach", items);
            }
        }
    }

    fn add_credentials(&self, columns: &mut Columns) {
        for credential in &self.report.credentials {
            let mut items = vec![self.shorten(credential.name.as_ref()), "to".to_owned()];
            items.extend(credential.hosts.iter().map(show));
            items.push(format!("in {}", show(&credential.header)));
            items.push(format!("({})", show(credential.source.to_string())));
            columns.row("credential", items);
            for (label, calls) in [
                ("only for", &credential.only),
                ("UNSCOPED", &credential.unscoped),
            ] {
                if !calls.is_empty() {
                    columns.sentence("", &show(format!("{label} {}", calls.join(", "))));
                }
            }
        }
    }

    fn add_environment(&self, columns: &mut Columns) {
        columns.row("env dropped", &self.report.env.dropped);
        if self.detail == Detail::Full {
            columns.row("env set", &self.report.env.set);
        }
    }

    fn add_run(&self, columns: &mut Columns) {
        if let Some(coverage) = &self.report.checkpoint {
            let dirs = coverage.dirs.iter();
            columns.row("checkpoint", dirs.map(|dir| self.shorten(dir)));
            let paths = coverage.hidden.iter().chain(&coverage.single_files);
            let left_out = paths.chain(&coverage.skip).chain(&coverage.rebuildable);
            columns.row("not saved", left_out.map(|path| self.shorten(path)));
        }
        if let Some(supervision) = self.report.supervision {
            let timeout = match supervision.timeout() {
                Some(timeout) => format!("a timeout of {}", humantime::format_duration(timeout)),
                None => "no timeout".to_owned(),
            };
            let sentence = format!("with {timeout}; the command has a pid of its own");
            columns.sentence("supervised", &sentence);
        }
    }

    fn add_broker(&self, columns: &mut Columns) {
        let is_supervised = self.report.supervision.is_some();
        let broker = self.report.host.broker.as_ref();
        let sentence = match broker {
            None if is_supervised => "none".to_owned(),
            None => "none; the command keeps the launcher's pid".to_owned(),
            Some(broker) if is_supervised => broker.position.place().to_owned(),
            Some(broker) => broker.position.to_string(),
        };
        columns.sentence("broker", &sentence);
        let duties = broker.iter().flat_map(|broker| &broker.duties);
        columns.row("brokered", duties.map(ToString::to_string));
    }

    fn add_guarantees(&self, columns: &mut Columns) {
        for (guarantee, status) in &self.report.guarantees.0 {
            let state = if status.enforced {
                "enforced"
            } else {
                "NOT enforced"
            };
            columns.sentence(guarantee.name(), &format!("{state}: {}", status.detail));
        }
    }

    fn shorten(&self, path: &Path) -> String {
        for (dir, short_name) in [(&self.private_dir, "[private]"), (&self.home, "~")] {
            if let Some(dir) = dir
                && let Ok(rest) = path.strip_prefix(dir)
            {
                let mut short = PathBuf::from(short_name);
                short.extend(rest);
                return show(short);
            }
        }
        show(path)
    }
}

fn quote_if_needed(word: &OsText) -> String {
    let shown = word.to_string();
    if shown.is_empty() || shown.contains([' ', '"']) {
        return format!("'{shown}'");
    }
    shown
}
