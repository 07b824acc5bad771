//! Shells and tools find the user's own settings. tests/toolchains/run tries more real tools.

mod above;
mod git;
mod named;
mod programs;
mod shells;

use super::*;

/// The unprivileged user on the newest, the desktop and the restricted host.
fn hosts() -> Worlds {
    World::three_hosts().needing(Need::User(User::Plain))
}

impl World {
    /// Runs `script` inside, after `save` has run outside during the same launch.
    fn after_saving(&self, save: &str, script: &str) -> Out {
        let waiting = format!("touch started; until [ -e saved ]; do sleep 0.02; done; {script}");
        let running = self.inside(&waiting).spawn();
        wait_until("the command starts", || self.work.join("started").exists());
        self.outside(&format!("{save}; touch saved")).run().ok();
        running.wait()
    }
}
