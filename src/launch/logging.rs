//! `--verbose`: logging each step on stderr.

use tracing::Level;
use tracing_subscriber::fmt::time::uptime;

use crate::model::Options;

pub fn start(options: &Options) {
    let level = match options.verbose {
        0 => return,
        1 => Level::DEBUG,
        _ => Level::TRACE,
    };
    // This fails only if logging has been started already, as when `trace` plans and then launches.
    let _ = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(level)
        .log_internal_errors(false)
        .with_timer(uptime())
        .try_init();
}
