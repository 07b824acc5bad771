//! Git's files, read without running git. A launch and `review` both use these, so that they agree
//! on what git would run.

pub mod config;
pub mod contents;
pub mod document;
pub mod index;
pub mod inert;
pub mod named;
pub mod parts;
pub mod pointers;
pub mod surroundings;
pub mod survey;
mod values;
