//! Text, paths, files and patterns. Nothing here knows what a launch is.

pub mod digest;
pub mod examine;
pub mod files;
pub mod git;
pub mod git_parameters;
pub mod json;
pub mod key_paths;
pub mod mentions;
pub mod os_text;
pub mod paths;
pub mod pattern;
pub mod resolve;
pub mod scrub;
pub mod secrets;
pub mod settings;
pub mod shell;
pub mod shell_script;
pub mod shell_words;
pub mod status;
pub mod text;
