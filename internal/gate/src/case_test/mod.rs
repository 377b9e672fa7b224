//! The tests of single cases.
//!
//! A case whose score moved in [`screening`] is confirmed by a sequential test: [`DropTests`] for
//! those that fell, and [`FixTests`] for those that rose.

mod assessment;
mod change;
pub mod critical;
mod drops;
mod fixes;
pub mod reach;
pub mod screening;
mod second_look;

pub use self::{
    assessment::{Assessment, accept_covering, proposed_accept, suite_accept_covering},
    drops::DropTests,
    fixes::FixTests,
    second_look::SecondLook,
};
