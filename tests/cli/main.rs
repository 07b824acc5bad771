//! The real binary on the real kernel.
//!
//! `INBOUNDS_TEST_BINARY` and `INBOUNDS_TEST_PROBE` name other builds of the launcher and of
//! tests/probe. `INBOUNDS_TEST_SCRATCH` replaces /var/tmp, and must not be under /tmp.

#[macro_use]
pub mod support;
#[macro_use]
mod passing_through;

mod agent_arguments;
mod agent_dirs;
mod agent_settings;
mod architecture;
mod audit;
mod audit_faults;
mod audit_journal;
mod audit_nested;
mod audit_privacy;
mod ceiling;
mod ceiling_holds;
mod checked_files;
mod checkpoints;
mod credentials;
mod delegation;
mod directories;
mod enforcement;
mod everyday;
mod exec;
mod harness;
mod inspect_limitations;
mod inspect_trace;
mod inspect_verify;
mod inspect_why;
mod later_launches;
mod left_in_state;
mod manual;
mod mistakes;
mod network;
mod orchestrators;
mod passing_files;
mod plan;
mod policies;
mod read_only_in_shared_dirs;
mod released;
mod review_json;
mod saved_paths;
mod secret_variables;
mod shims;
mod stand_in;
mod still_running;
mod supervision;
mod sweep;
mod threat_model;
mod unreadable_policies;
mod why_agrees;
