//! Finds, builds and runs a suite, for the commands, the MCP server and the GitHub Action.
//!
//! | to | use |
//! |---|---|
//! | find the suites of a checkout | [`SuiteTarget`] |
//! | find the suites of a commit, without checking it out | [`CommitTree`] |
//! | get a suite as it is at a commit, with a target folder of its own | [`Worktree`] |
//! | build a suite, and have it follow a [plan](forge_harness::plan) | [`TestBinary`] |
//! | run trials that no gate judges, and keep no run | [`Sampler`] |
//! | run a commit's suite as a user would | [`CommittedSuite`] |
//! | have a suite write its snapshot | [`Recording`] |

mod binary;
mod committed;
mod recording;
mod sampler;
mod suite;
mod worktree;

pub use binary::{BuildError, TestBinary};
pub use committed::{CommitTree, CommittedSuite, git_with_input};
pub use forge_harness_base::OUTPUT_FOLDERS;
pub use recording::Recording;
pub use sampler::{Batch, Sampler, SuiteArgs};
pub use suite::{SuiteTarget, workspace_metadata};
pub use worktree::Worktree;
