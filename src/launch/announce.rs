//! What a launch tells the user before the command starts, and giving the user time to read it.

use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::{getpgrp, read, tcgetpgrp};

use crate::base::text::say;
use crate::plan::Plan;
use crate::state::git_views::Held;
use crate::state::review::Reminder;

/// How long a terminal shows an alarm, and a new notice, before the command may clear it.
const TIME_FOR_ALARM: Duration = Duration::from_secs(10);
const TIME_FOR_NOTICE: Duration = Duration::from_secs(2);

/// `held` is what the launch's private views hold.
pub fn announce(plan: &Plan, held: &[Held], alarm: Option<&Reminder>) {
    if plan.quiet {
        for notice in &plan.lost_guards {
            say(notice);
        }
        return;
    }
    let is_agent = plan.report.agent.is_some();
    let is_watched = || plan.workspace().is_some() && is_at_terminal();

    let mut has_news = false;
    let mut must_be_read = false;
    for notice in plan.report.notices.iter().chain(&about_held(held)) {
        // The program that runs a probe seldom shows what it prints.
        let is_given_once = plan.one_time_notices.contains(notice) && plan.workspace().is_some();
        let counts = is_given_once || (is_agent && is_watched());
        let is_new = counts && plan.store.is_told_for_first_time(notice);
        has_news |= is_new;
        must_be_read |= is_new && plan.lost_guards.contains(notice);
        if is_new || !is_given_once {
            say(notice);
        }
    }
    if let Some(alarm) = alarm.map(Reminder::to_string) {
        say(&alarm);
        // An agent takes over the screen. Another command is held up only by an alarm that is new.
        must_be_read |= is_watched() && (is_agent || plan.store.is_told_for_first_time(&alarm));
    }

    if must_be_read {
        let seconds = TIME_FOR_ALARM.as_secs();
        say(&format!(
            "starting in {seconds} seconds; press Enter to start now, or Ctrl-C to stop"
        ));
        wait_for_enter(TIME_FOR_ALARM);
    } else if has_news && is_agent && is_watched() {
        std::thread::sleep(TIME_FOR_NOTICE);
    }
}

/// These cannot run outside, so they raise no alarm.
fn about_held(held: &[Held]) -> Option<String> {
    let mut unseen = held.iter().filter(|each| !each.is_accepted);
    let mut names = unseen.next()?.subject.to_string();
    match unseen.count() {
        0 => {}
        others => names.push_str(&format!(" and {others} more")),
    }
    Some(format!(
        "git has changes that apply only inside: {names}; see `inbounds review`"
    ))
}

/// Whether somebody may be looking, and this process may read what they type.
fn is_at_terminal() -> bool {
    io::stderr().is_terminal() && tcgetpgrp(io::stdin()) == Ok(getpgrp())
}

/// What was typed before the question is meant for the command, and is left for it.
fn wait_for_enter(limit: Duration) {
    if has_input_within(Duration::ZERO) {
        std::thread::sleep(TIME_FOR_NOTICE);
    } else if has_input_within(limit) {
        // A terminal hands over one line at a time.
        let _ = read(io::stdin(), &mut [0; 4096]);
    }
}

fn has_input_within(limit: Duration) -> bool {
    let stdin = io::stdin();
    let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    let timeout = PollTimeout::try_from(limit).unwrap_or(PollTimeout::ZERO);
    poll(&mut watched, timeout).is_ok_and(|ready| ready > 0)
}
