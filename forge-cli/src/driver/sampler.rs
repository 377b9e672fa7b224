//! Runs trials that no gate judges. They leave no run, so nothing can later take them for a verdict.

use std::{
    collections::HashSet,
    env, fs,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use forge_harness::plan::{self, Description, Work};
use forge_harness_core::{Spend, redact};
use forge_harness_gate::{CaseInfo, Planned, Purpose, TrialId};
use forge_harness_store::{
    escape,
    journal::TrialRecord,
    loops::files::{for_each_trial, journal_in},
};
use tempfile::TempDir;

use super::{SuiteTarget, TestBinary};

/// The options that choose and build a suite.
#[derive(clap::Args)]
pub struct SuiteArgs {
    /// The suite's name or file, where there are several
    #[arg(long, value_name = "NAME")]
    pub test: Option<String>,
    /// Its package, where there are several
    #[arg(long, short, value_name = "NAME")]
    package: Option<String>,
    /// Cargo features to build it with
    #[arg(long, short = 'F', default_value = "", hide_default_value = true)]
    pub features: String,
}

impl SuiteArgs {
    /// The suite that they name, or the one around the current folder.
    pub fn choose(&self) -> Result<SuiteTarget> {
        let here = dunce::canonicalize(env::current_dir()?)?;
        SuiteTarget::choose(&here, self.package.as_deref(), self.test.as_deref())
    }
}

/// A suite as it is in the user's files, built in the user's target folder.
pub struct Sampler {
    pub target: SuiteTarget,
    pub description: Description,
    /// What all batches have spent of the suite's budget.
    pub spent: Spend,
    binary: TestBinary,
}

/// How a batch of trials ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Batch {
    Complete,
    BudgetSpent,
    /// For another reason, which the suite has printed.
    Stopped,
}

impl Sampler {
    pub fn build(target: SuiteTarget, args: &SuiteArgs) -> Result<Self> {
        let binary = TestBinary::build(&target, &args.features)?;
        let folder = temporary_folder(&target)?;
        output_of(&mut binary.command(Work::Describe, folder.path())?)?;
        let description = Description::read(folder.path())?;
        Ok(Self { target, description, spent: Spend::default(), binary })
    }

    /// The cases that `cargo test` would run with these filters, each with its position.
    pub fn select(&self, filters: &[String]) -> Result<Vec<(usize, &CaseInfo)>> {
        let folder = temporary_folder(&self.target)?;
        // Without a plan, the command lists tests.
        let mut list = self.binary.command(Work::Describe, folder.path())?;
        let listed = output_of(list.env_remove(plan::VARIABLE).arg("--").args(filters))?;
        let names: HashSet<_> = listed.lines().filter_map(|it| it.strip_suffix(": test")).collect();
        let cases = self.description.cases.iter().enumerate();
        Ok(cases.filter(|(_, case)| names.contains(&*escape::line(&case.id))).collect())
    }

    /// Runs trials, and passes each that finished to `visit`. The baseline's go to the agent of
    /// the commit `base`. The suite shows its own progress.
    pub fn run(
        &mut self,
        ids: &[TrialId],
        base: Option<&str>,
        mut visit: impl FnMut(TrialRecord),
    ) -> Result<Batch> {
        // Unlike one that screens, such a trial takes no reply from the cache.
        let trials = ids.iter().map(|&id| Planned { id, purpose: Purpose::Extend }).collect();
        let folder = temporary_folder(&self.target)?;
        let work = Work::Sample { trials, base: base.map(Into::into), spent: self.spent };
        let status = self.binary.command(work, folder.path())?.stdout(Stdio::null()).status();
        let status = status.context("can't start the suite")?;
        let mut finished = 0;
        for_each_trial(journal_in(folder.path()), |trial| {
            // Each trial holds the running total.
            let later = trial.spend.filter(|later| later.calls >= self.spent.calls);
            self.spent = later.unwrap_or(self.spent);
            finished += 1;
            visit(trial);
        })?;
        Ok(match status.code() {
            Some(0) if finished == ids.len() => Batch::Complete,
            Some(code) if code == i32::from(plan::BUDGET_SPENT) => Batch::BudgetSpent,
            _ => Batch::Stopped,
        })
    }
}

/// In the target folder, where `cargo clean` removes what a killed command leaves.
fn temporary_folder(target: &SuiteTarget) -> Result<TempDir> {
    let parent = target.users_target_dir.join("tmp");
    let made =
        fs::create_dir_all(&parent).and_then(|()| TempDir::with_prefix_in("forge-", &parent));
    made.with_context(|| format!("can't write to {}", parent.display()))
}

fn output_of(suite: &mut Command) -> Result<String> {
    let ran = suite.output().context("can't start the suite")?;
    let [out, error] = [&ran.stdout, &ran.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(ran.status.success(), "{}", redact(format!("{out}{error}").trim()));
    Ok(out.into())
}
