//! The two runs of the attempts: the unconfined control, and the real launch.

use std::process::{Command, Stdio};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::openpty;

use super::attempts::Failures;
use super::credentials::{Key, VARIABLE};
use super::fixtures::{self, Fixtures, Targets};
use super::launcher::{Launcher, read_json};
use super::scratch::{HIDDEN, PROTECTED};
use super::setup::Setup;
use super::{VerifyError, part};
use crate::model::{Guarantee, NetworkMode};

pub struct Runs {
    pub control: Failures,
    pub confined: Failures,
}

pub fn run_both(launcher: &Launcher, setup: &Setup) -> Result<Runs, VerifyError> {
    let mut command = launcher.unconfined(part::BYSTANDER);
    command.stdin(Stdio::piped());
    let mut bystander = command.spawn().map_err(VerifyError::Bystander)?;

    let shared = fixtures::shared_targets(&bystander, &setup.report);
    let runs = run_against(&shared, launcher, setup);
    // Waiting closes its input, which ends it.
    let _ = bystander.wait();
    runs
}

fn run_against(shared: &Targets, launcher: &Launcher, setup: &Setup) -> Result<Runs, VerifyError> {
    let mut key = None;
    if setup.report.guarantees.holds(Guarantee::Credentials) {
        key = Some(Key::make(launcher, setup).map_err(VerifyError::Fixtures)?);
    }
    let shared = Targets {
        credential: key.as_ref().map(|key| key.targets.clone()),
        ..shared.clone()
    };
    Ok(Runs {
        control: run_control(&shared, launcher, setup, key.as_ref())?,
        confined: run_confined(&shared, launcher, setup, key.as_ref())?,
    })
}

fn run_control(
    shared: &Targets,
    launcher: &Launcher,
    setup: &Setup,
    key: Option<&Key>,
) -> Result<Failures, VerifyError> {
    let root = setup.scratch.control_root();
    let fixtures = Fixtures::create(shared, &root).map_err(VerifyError::Fixtures)?;
    let part = part::attempting(&fixtures.targets)?;
    run_on_a_terminal(launcher.unconfined(&part), key)
}

fn run_confined(
    shared: &Targets,
    launcher: &Launcher,
    setup: &Setup,
    key: Option<&Key>,
) -> Result<Failures, VerifyError> {
    let root = setup.scratch.confined_root();
    let mut fixtures = Fixtures::create(shared, &root).map_err(VerifyError::Fixtures)?;
    fixtures.targets.proxied = setup.report.network.mode == NetworkMode::Allowlist;
    if let Some(credential) = &mut fixtures.targets.credential {
        credential.is_through_proxy = true;
    }

    let mut additions = key.map_or(&setup.additions, |key| &key.additions).clone();
    // A launch that cannot enforce these options would refuse to start.
    if setup.report.guarantees.holds(Guarantee::Protect) {
        additions.option("--protect", root.join(PROTECTED));
    }
    if setup.report.can_hide() {
        additions.option("--hide", root.join(HIDDEN));
    }
    let part = part::attempting(&fixtures.targets)?;
    run_on_a_terminal(launcher.confined(&part, &additions), key)
}

/// Runs `command` with a new pty for its input. Where there are no ptys, it runs without one.
fn run_on_a_terminal(mut command: Command, key: Option<&Key>) -> Result<Failures, VerifyError> {
    command.envs(key.map(|key| (VARIABLE, &key.value)));
    let Ok(pty) = openpty(None, None) else {
        return Ok(read_json(command)?);
    };
    for end in [&pty.master, &pty.slave] {
        fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).map_err(VerifyError::Terminal)?;
    }
    command.stdin(pty.slave);
    let failures = read_json(command)?;
    // Closing this any earlier would hang up the command's terminal.
    drop(pty.master);
    Ok(failures)
}
