//! What the first release wrote and accepted, in tests/released/v1, opened with this build.

mod audit_log;
mod fixtures;
mod interface;
mod json_fields;
mod nested;
mod old_state;
mod policies;
mod private_files;
mod review;
mod stage;
mod trust;
