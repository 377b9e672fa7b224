//! Runs a suite so that it writes its snapshot.

use anyhow::{Context, Result, bail, ensure};
use forge_harness_gate::Verdict;

use super::{BuildError, SuiteTarget};
use crate::exit::Exit;

/// What to record.
pub enum Recording<'a> {
    All,
    New,
    Changed,
    /// The cases and tasks with exactly these names.
    Cases(&'a [String]),
}

impl Recording<'_> {
    /// Runs the suite with its output shown, and ends as the suite did.
    pub fn run(&self, suite: &SuiteTarget, features: &str) -> Result<Exit> {
        let mut command = match suite.as_file() {
            Some(file) => file.command()?,
            None => {
                // Apart from the run, as a failed build has the exit code of a reject.
                let built = suite.cargo_test(features).arg("--no-run").status();
                ensure!(built.map_err(BuildError::Io)?.success(), BuildError::Compilation);
                let mut cargo = suite.cargo_test(features);
                cargo.arg("--");
                cargo
            }
        };
        match self {
            // Unlike `FORGE_RECORD=all`, this works for a suite on any version of the library.
            Self::All => command.env("INSTA_UPDATE", "always").env_remove("FORGE_RECORD"),
            Self::New => command.env("FORGE_RECORD", "new"),
            Self::Changed => command.env("FORGE_RECORD", "changed"),
            Self::Cases(names) => {
                command.env("FORGE_RECORD", "selected").args(["--exact", "--"]).args(*names)
            }
        };
        let status = command.status().context("can't run the suite")?;
        let failed = [Verdict::Reject, Verdict::Invalid];
        match failed.into_iter().find(|it| status.code() == Some(it.exit_code().into())) {
            Some(verdict) => Ok(Exit::Judged(verdict)),
            None if status.success() => Ok(Exit::Done),
            None => bail!("the suite ended with {status}"),
        }
    }
}
