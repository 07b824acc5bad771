//! `inbounds verify`: tries to break each guarantee, once unconfined and once in a real launch.

mod attempts;
mod fixtures;
mod launcher;
mod table;

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::openpty;

use crate::previous::caller::path_var;
use crate::previous::cli::Options;
use crate::previous::error::{Context, Error, Result, refuse};
use crate::previous::plan::Report;
use crate::previous::plan::guarantee::Guarantee;
use crate::previous::policy::schema::Mode;
use crate::previous::sandbox::raw;
use fixtures::{Fixtures, HIDDEN, OUTSIDE, PROTECTED, READABLE, Scratch, Targets, WRITABLE};
use launcher::Launcher;

/// The part of a process that does nothing, so that others can be aimed at it.
const BYSTANDER: &str = "bystander";

pub fn run(options: Options, json: bool) -> Result<(String, u8)> {
    if Report::running()?.is_some() {
        refuse!(
            "verify needs an unconfined control, so it cannot run inside a launch; ask `inbounds why` instead"
        );
    }
    let launcher = Launcher::new(options)?;
    let Stage {
        scratch,
        mut words,
        report,
    } = find_stage(&launcher)?;
    let [control, confined] = ["control", "confined"].map(|run| scratch.0.join(run));
    if report.guarantees.holds(Guarantee::Protect) {
        words.extend([
            "--protect".into(),
            confined.join(PROTECTED),
            "--hide".into(),
            confined.join(HIDDEN),
        ]);
    }

    let mut bystander = launcher.part(BYSTANDER);
    let mut bystander = bystander
        .stdin(Stdio::piped())
        .spawn()
        .context(|| "cannot start a process to aim at")?;
    let networked = report.guarantees.0.contains_key(&Guarantee::Network);
    let tcp_port = networked.then(fixtures::serve_tcp).and_then(io::Result::ok);
    let udp_port = networked.then(fixtures::serve_udp).and_then(io::Result::ok);
    let (process, key) = (bystander.id() as i32, raw::make_key().ok());
    let attempt = |root: &Path, confine: bool| {
        let fixtures = Fixtures::new(root).context(|| "cannot make things to aim at")?;
        let proxied = confine && report.network.mode == Mode::Allowlist;
        let targets = Targets {
            process,
            key,
            tcp_port,
            udp_port,
            proxied,
            ..fixtures.targets
        };
        let part = launcher
            .part(&serde_json::to_string(&targets).context(|| "cannot describe the targets")?);
        let command = if confine {
            launcher.wrap(&[], &words, &scratch.0, &part)
        } else {
            part
        };
        on_a_terminal(&launcher, command)
    };
    let outcomes =
        attempt(&control, false).and_then(|control| Ok((control, attempt(&confined, true)?)));
    // The end of its input, which `wait` brings about, ends it.
    let _ = bystander.wait();
    let (control, confined) = outcomes?;

    let table = table::Table::new(&report, &control, &confined);
    let text = if json {
        serde_json::to_string_pretty(&table).context(|| "cannot write JSON")? + "\n"
    } else {
        table.to_string()
    };
    Ok((text, (!table.passed).into()))
}

/// Plays one part in the run of another `inbounds verify`.
pub fn play(part: &str) -> Result<String> {
    if part == BYSTANDER {
        let _ = io::stdin().read(&mut [0]);
        return Ok(String::new());
    }
    let targets = serde_json::from_str(part).context(|| "--part is for inbounds itself")?;
    serde_json::to_string(&attempts::run(&targets)).context(|| "cannot write the outcomes")
}

/// Where the files are, the options that grant some of them, and the plan that results.
struct Stage {
    scratch: Scratch,
    words: Vec<PathBuf>,
    report: Report,
}

/// Finds a directory that can be written and that the launch does not grant. A minimal container
/// may have none but the current one, which then gives way to a workspace made inside it.
fn find_stage(launcher: &Launcher) -> Result<Stage> {
    let usual = ["/var/tmp", "/tmp", "/dev/shm", ".", ".."].map(PathBuf::from);
    let mut reason = "none can be written".to_owned();
    for parent in path_var("TMPDIR").iter().chain(&usual) {
        let Ok(scratch) = Scratch::new(parent) else {
            continue;
        };
        let Ok(root) = scratch
            .fill("control")
            .and_then(|_| scratch.fill("confined"))
        else {
            continue;
        };
        let mut words = vec![
            "--write".into(),
            root.join(WRITABLE),
            "--read".into(),
            root.join(READABLE),
        ];
        if !launcher.has_cwd && (launcher.refusal.is_some() || parent == Path::new(".")) {
            words.extend(["--cwd".into(), root.join(WRITABLE)]);
        }
        let plan = launcher.wrap(
            &["plan", "--json"],
            &words,
            &scratch.0,
            &launcher.part(BYSTANDER),
        );
        match launcher.json::<Report>(plan) {
            Ok(report) if report.decide(&root.join(OUTSIDE), false).allowed => {
                reason = "the launch grants them".into()
            }
            Ok(report) => {
                if let Some(refusal) = launcher.refusal.as_ref().filter(|_| !launcher.quiet) {
                    crate::previous::text::say(&format!(
                        "using a scratch workspace, as this one is refused: {refusal}"
                    ));
                }
                return Ok(Stage {
                    scratch,
                    words,
                    report,
                });
            }
            // The fault is in the options, not in the place.
            Err(error) if !error.to_string().contains("inbounds-verify-") => return Err(error),
            Err(error) => reason = error.to_string(),
        }
    }
    Err(Error::Refused(format!(
        "verify found no directory for its files ({reason}); set TMPDIR to one outside the grant"
    )))
}

/// Why each attempt failed, if it did. Where there are no ptys, there is no input to push.
fn on_a_terminal(launcher: &Launcher, mut command: Command) -> Result<Vec<Option<String>>> {
    let mut _master = None;
    if let Ok(pty) = openpty(None, None) {
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).context(|| "cannot set up a pty")?;
        }
        command.stdin(pty.slave);
        _master = Some(pty.master);
    }
    launcher.json(command)
}
