//! A suite as it is at another commit. Internal to Forge Harness: it may change in any release.
//!
//! | to | use |
//! |---|---|
//! | find the commit that a change is judged against | [`Repository`] |
//! | check a commit out, beside the user's files | [`Worktree`] |
//! | get a suite's base ready to run | [`BaseBuild`] |

mod build;
mod built;
mod cargo;
mod copier;
mod environment;
mod ignored;
mod links;
mod repository;
mod worktree;

pub use build::{BaseBuild, Steps};
pub use built::BuiltBase;
pub use links::{OUTPUT_FOLDERS, link_untracked};
pub use repository::{Repository, Revision};
pub use worktree::{Worktree, mark_as_workspace};
