//! What `inbounds review` prints. It never says more than it has checked.

use super::diff;
use super::views::Views;
use crate::base::text::{name_some, show};
use crate::cli::output::Output;
use crate::state::review::Review;
use crate::state::running::{Process, RunningError};

pub struct Report {
    pub running: Result<Vec<Process>, RunningError>,
    pub asked_to_accept: bool,
    pub accepted: Review,
    /// What has not been accepted.
    pub found: Review,
    pub views: Views,
}

impl Report {
    /// Whether no process of a launch is running.
    pub fn is_quiet(&self) -> bool {
        self.running.as_ref().is_ok_and(Vec::is_empty)
    }

    pub fn describe(&self) -> Output {
        let mut output = Output::default();
        self.describe_accepted(&mut output);
        self.describe_links(&mut output);
        let has_changes = self.describe_changes(&mut output);
        let has_held = self.views.describe(&mut output);
        let is_incomplete = self.describe_gaps(&mut output);
        if has_changes || has_held || is_incomplete {
            output.answer_no();
        } else if self.asked_to_accept {
            return output;
        } else {
            output.line("no changes");
        }
        if self.asked_to_accept {
            output.line("not accepted: clear up the above first");
        }
        output.line(match self.found.others.len() {
            0 => "0 other files have changed since the launch".to_owned(),
            1 => "1 other file has changed since the launch; read it before you run it".to_owned(),
            count => format!(
                "{count} other files have changed since the launch; read them before you run them"
            ),
        });
        output
    }

    /// Why nothing was applied.
    pub fn describe_refusal_to_apply(&self) -> Output {
        let mut output = Output::default();
        self.describe_gaps(&mut output);
        output.line("not applied: clear up the above first");
        output.answer_no();
        output
    }

    fn describe_accepted(&self, output: &mut Output) {
        let review = &self.accepted;
        for finding in &review.changes {
            output.line(format!("accepted {}", finding.change.path));
        }
        for (link, target) in &review.new_links {
            output.line(format!("accepted {} -> {}", show(link), show(target)));
        }
        for repository in &review.destroyed {
            output.line(format!("accepted the loss of {}", repository.git_dir));
        }
    }

    fn describe_links(&self, output: &mut Output) {
        if self.found.new_links.is_empty() {
            return;
        }
        output.line("New links that lead outside, which a grant will follow once you accept:");
        for (link, target) in &self.found.new_links {
            output.line(format!("  {} -> {}", show(link), show(target)));
        }
        output.line("");
    }

    /// It returns whether there are any.
    fn describe_changes(&self, output: &mut Output) -> bool {
        let review = &self.found;
        let (inert, alarms): (Vec<_>, Vec<_>) = review
            .changes
            .iter()
            .partition(|each| each.meaning.is_inert);
        for finding in inert {
            let keys = finding.meaning.key_list().unwrap_or("no key".into());
            output.line(format!("inert: {} ({keys})", finding.change.path));
        }
        for finding in &alarms {
            output.line(diff::describe(finding));
        }
        if !alarms.is_empty() {
            output
                .line("These can run outside the sandbox. Undo what you did not expect, then run");
            output.line("`inbounds review --accept`.");
        }
        for repository in &review.destroyed {
            let (git_dir, loss) = (&repository.git_dir, repository.lost.loss());
            output.line(format!("destroyed: the repository {git_dir}: {loss}"));
        }
        for path in &review.uncovered {
            output.line(format!(
                "moved or replaced: the hidden {path}; a command may have been able to read it"
            ));
        }
        !(alarms.is_empty() && review.destroyed.is_empty() && review.uncovered.is_empty())
    }

    /// Says why this review may have missed something, and returns whether it may have.
    fn describe_gaps(&self, output: &mut Output) -> bool {
        for unexamined in self.found.unexamined.values() {
            output.line(unexamined.to_string());
        }
        match &self.running {
            Ok(processes) if processes.is_empty() => return !self.found.unexamined.is_empty(),
            Ok(processes) => output.line(format!(
                "still running, and able to change more: {}",
                name_some(processes)
            )),
            Err(unknown) => output.line(unknown.to_string()),
        }
        true
    }
}
