//! Runs Forge Harness as its users do, in throwaway repos.
//!
//! A [`Suite`] is a file in `suites/`, compiled once. Each test gets a [`Repo`] of its own with a
//! copy of it, and steers it through data files and variables. [`STORED`] and [`LIVE`] serve most
//! tests: `suites/scripted/` says what their agents and their task can be told.
//!
//! ```
//! let repo = Repo::with_cases(LIVE, "a b c");
//! let run = repo.cargo("test").candidate("b=wrong").run();
//! run.rejects().says("1 regression").reports("/regressions", ["quiz::asks::b"]);
//! ```

mod command;
mod repo;
mod run;
mod suite;

pub use command::{Command, Running, has_tool};
pub use repo::Repo;
pub use run::Run;
pub use suite::{LIVE, STORED, Suite, checkout, scratch};
