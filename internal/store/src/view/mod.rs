//! Renders a [`Report`](crate::report::Report) for a terminal, GitHub, JUnit and a browser.
//!
//! `sections` holds what several views show, so that they all word it alike.

pub mod github;
pub mod html;
#[cfg(feature = "junit")]
pub mod junit;
pub mod markdown;
mod sections;
pub mod table;
pub mod terminal;

pub use sections::spend;
