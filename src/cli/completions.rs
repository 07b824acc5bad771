//! `inbounds completions`.

use clap_complete::Shell;

use super::arguments::PROGRAM;
use super::output::Output;

pub fn run(shell: Shell) -> Output {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::command(), PROGRAM, &mut script);
    Output::text(String::from_utf8_lossy(&script))
}
