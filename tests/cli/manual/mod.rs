//! The manual is true of the product. CONTRIBUTING.md describes the conventions for its examples.

mod examples;
mod links;
mod page;
mod reference;
mod transcript;
