//! The tests of single cases.
//!
//! Screening runs each case once a side. A case whose score moved is then confirmed by a sequential
//! test: [`DropTests`] for those that fell, and [`FixTests`] for those that rose.

mod assessment;
mod change;
pub mod critical;
mod drops;
mod fixes;

pub use self::{
    assessment::{Assessment, proposed_accept, suite_accept_covering},
    drops::DropTests,
    fixes::FixTests,
};
