//! Standing in for an orchestrator's agents, so that each starts as a nested launch.
//!
//! A shim stands in for an agent on PATH. For one that a Python package brings with it, the launcher
//! is mounted in its place, and a start-up hook does the same where no mount can. An agent that all of
//! these miss still runs inside the orchestrator's launch.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::base::os_text::OsText;
use crate::base::resolve::Resolved;
use crate::grant::{Grant, Inputs, interpreter_command};
use crate::host::Kernel;
use crate::model::BundledAgent;
use crate::plan::PlanError;
use crate::policy::Orchestration;
use crate::state::{Content, GivenFiles, SetupStep};

const HOOK: &str = include_str!("sitecustomize.py");
const SHIMS_DIR: &str = "bin";
const HOOK_DIR: &str = "python";
const HOOK_FILE: &str = "sitecustomize.py";
/// With any of these options, Python imports no hook from PYTHONPATH.
const OPTIONS_AGAINST_HOOKS: [char; 3] = ['E', 'I', 'S'];

pub struct StandIns {
    pub launcher: PathBuf,
    pub given: GivenFiles,
    pub shims: Vec<SetupStep>,
    pub bundled: Vec<Bundled>,
    has_hook: bool,
}

pub struct Bundled {
    pub file: Resolved,
    /// An empty file among those that are given, on which the real program is mounted.
    pub moved_to: Option<PathBuf>,
}

impl StandIns {
    pub fn plan(
        inputs: &Inputs,
        orchestration: &Orchestration,
        grant: &Grant,
        kernel: &Kernel,
    ) -> Result<Self, PlanError> {
        let launcher = inputs.caller.launcher.clone();
        let launcher = launcher.ok_or(PlanError::NoStandIns("/proc is not mounted"))?;
        let found = &grant.orchestrated;
        let has_hook = !orchestration.bundled.is_empty();

        // The directory is named after its files, so this one also lists what the links are.
        let settings = json!({
            "launcher": OsText::from(&launcher),
            "bundled": orchestration.bundled,
            "shims": found.agents,
        });
        let mut files = vec![
            (
                Path::new(HOOK_DIR).join("inbounds.json"),
                settings.to_string().into_bytes(),
            ),
            (Path::new(HOOK_DIR).join(HOOK_FILE), HOOK.into()),
        ];
        let mut mount_points = Vec::new();
        if kernel.namespaces.are_usable() {
            for (number, file) in found.bundled.iter().enumerate() {
                let name = file.path.file_name().unwrap_or_default();
                mount_points.push(Path::new(&format!("bundled/{number}")).join(name));
            }
        }
        files.extend(mount_points.iter().map(|path| (path.clone(), Vec::new())));
        let given = inputs.store.place_given(files);
        let given = given.ok_or(PlanError::NoStandIns("neither HOME nor /tmp is writable"))?;
        if given.dir.as_os_str().as_encoded_bytes().contains(&b':') {
            return Err(PlanError::NoStandIns(
                "the state directory has a `:` in its path",
            ));
        }

        let mut shims = Vec::new();
        for agent in &found.agents {
            shims.push(SetupStep {
                path: given.dir.join(SHIMS_DIR).join(agent),
                content: Content::Link(launcher.clone()),
            });
        }
        let mut bundled = Vec::new();
        for (number, file) in found.bundled.iter().enumerate() {
            bundled.push(Bundled {
                file: file.clone(),
                moved_to: mount_points.get(number).map(|path| given.dir.join(path)),
            });
        }
        Ok(Self {
            launcher,
            given,
            shims,
            bundled,
            has_hook,
        })
    }

    pub fn shims_dir(&self) -> PathBuf {
        self.given.dir.join(SHIMS_DIR)
    }

    pub fn hook_dir(&self) -> Option<PathBuf> {
        self.has_hook.then(|| self.given.dir.join(HOOK_DIR))
    }

    pub fn report(&self) -> Vec<BundledAgent> {
        let report = |each: &Bundled| BundledAgent {
            path: OsText::from(&each.file.path),
            moved_to: each.moved_to.as_ref().map(OsText::from),
        };
        self.bundled.iter().map(report).collect()
    }

    /// The words that run `program` by way of the hook, if that is needed and its Python would not
    /// import it. pipx writes scripts that start with `python -E`.
    pub fn words_to_load_hook(&self, program: &Path) -> Option<Vec<OsString>> {
        if self.bundled.iter().all(|each| each.moved_to.is_some()) {
            return None;
        }
        let mut words = interpreter_command(program);
        if !is_python_without_hooks(&words) {
            return None;
        }
        words.push(self.hook_dir()?.join(HOOK_FILE).into());
        words.push(program.into());
        Some(words)
    }
}

fn is_python_without_hooks(command: &[OsString]) -> bool {
    let is_python = |word: &str| {
        let name = word.rsplit('/').next();
        name.is_some_and(|name| name.starts_with("python"))
    };
    // `env` and its own options may come first.
    let words = command.iter().map(|word| word.to_string_lossy());
    let mut options = words.skip_while(|word| !is_python(word)).skip(1);
    options.any(|option| option.starts_with('-') && option.contains(OPTIONS_AGAINST_HOOKS))
}
