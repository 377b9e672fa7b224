//! A suite that is built and ready for plans. A tool's arguments reach it in a plan's file alone.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use forge_harness::{
    agent::Group,
    plan::{self, Description, Plan, Work},
};
use forge_harness_store::{journal::Journal, report::Report};
use tempfile::TempDir;

use super::{
    answers::Answered,
    budget::Account,
    caller::{Caller, Stage},
    runs::Runs,
    trouble::{Result, Trouble},
    visible::Visible,
};
use crate::improve::{
    Failure,
    binary::{Binary, Suite},
};

pub struct Built {
    pub suite: Suite,
    /// It holds every row, so nothing of it may be answered with.
    pub description: Description,
    pub visible: Visible,
    binary: Binary,
}

/// The suites of the workspace at `folder`, each after the name that the tools know it by.
pub async fn suites(folder: &Path) -> Result<Vec<(String, Suite)>> {
    let here = folder.to_owned();
    let found = tokio::task::spawn_blocking(move || Suite::all(&here)).await;
    let Ok(Ok(mut suites)) = found else { return Err(Trouble::NoWorkspace(folder.into())) };
    let nearest = folder.ancestors().find(|folder| suites.iter().any(|it| it.root == *folder));
    // A package at the workspace's root stands for all of it.
    suites.retain(|it| nearest.is_none_or(|folder| it.root.starts_with(folder)));
    let name = |suite: &Suite| match suites.iter().filter(|it| it.name == suite.name).count() {
        1 => suite.name.clone(),
        _ => format!("{}/{}", suite.package, suite.name),
    };
    let names: Vec<_> = suites.iter().map(name).collect();
    if names.is_empty() {
        Err(Trouble::NoSuite)
    } else {
        Ok(names.into_iter().zip(suites).collect())
    }
}

impl Built {
    /// Builds the suite of that name, or the only one, as `cargo test` would.
    pub async fn new(folder: &Path, name: Option<&str>, features: &str) -> Result<Self> {
        let mut suites = suites(folder).await?;
        let names = suites.iter().map(|(name, _)| name.clone()).collect();
        suites.retain(|(its, _)| name.is_none_or(|name| name == its));
        let Ok([(_, suite)]) = <[_; 1]>::try_from(suites) else {
            return Err(Trouble::ChooseSuite(names));
        };
        let (scratch, unloadable) = (scratch()?, || Trouble::DoesNotLoad(cargo_test(&suite)));
        let commands = suite.commands(&suite.root, None, features, &scratch.path().join("plan"));
        let [build, ask] = commands.map_err(|_| unloadable())?;
        let messages =
            printed(build).await?.ok_or_else(|| Trouble::DoesNotBuild(cargo_test(&suite)))?;
        let variables = printed(ask).await?.ok_or_else(unloadable)?;
        let binary =
            Binary::of(&messages, &variables, &suite.workspace).map_err(|_| unloadable())?;
        finish(following(&suite, &binary, Work::Describe, &scratch)?).await?;
        let description = Description::read(scratch.path()).map_err(|_| unloadable())?;
        Ok(Self { visible: Visible::of(&description), suite, description, binary })
    }

    pub fn runs(&self) -> Runs {
        Runs::of(&self.suite)
    }

    pub fn spec(&self) -> PathBuf {
        dunce::canonicalize(&self.description.spec)
            .unwrap_or_else(|_| self.description.spec.clone())
    }

    /// Makes a run of these cases, and gives its id.
    pub async fn judge(
        &self,
        cases: HashSet<Arc<str>>,
        account: &Account,
        caller: &Caller,
    ) -> Result<String> {
        caller.enter(Stage::Waiting);
        let mut bill = account.admit(&self.suite.root, cases.len()).await?;
        let scratch = scratch()?;
        let mut command = following(&self.suite, &self.binary, Work::Judge { cases }, &scratch)?;
        command.envs(bill.variables());
        let (_group, mut child) = spawn(command, Stdio::null())?;
        let process = child.id().unwrap_or_default();
        bill.covers(move || self.runs().journal_of(process));
        tokio::select! {
            biased;
            ended = child.wait() => drop(ended.map_err(Trouble::io("wait for the suite"))?),
            spent = bill.overrun(|done| caller.enter(Stage::Trials(done))) => return Err(spent),
        }
        let report = Report::read(&scratch.path().join(plan::REPORT)).ok();
        report.and_then(|report| report.run).ok_or_else(|| self.stopped())
    }

    pub async fn ask(&self, input: String, account: &Account, caller: &Caller) -> Result<Answered> {
        let scratch = scratch()?;
        let journal = scratch.path().join(plan::JOURNAL);
        caller.enter(Stage::Waiting);
        let mut bill = account.admit(&self.suite.root, 1).await?;
        bill.covers(|| Some(journal.clone()));
        caller.enter(Stage::Asking);
        let mut command = following(&self.suite, &self.binary, Work::Ask { input }, &scratch)?;
        command.envs(bill.variables());
        finish(command).await?;
        let mut trials = Journal::open(&journal).into_iter().flatten();
        let (_, trial) = trials.find_map(|entry| entry.ok()).ok_or_else(|| self.stopped())?;
        Ok(Answered {
            answer: trial.answer().filter(|_| trial.stop.is_none()).map(Into::into),
            error: trial.stop.as_ref().map(|stop| stop.why().into()),
            conversation: Failure::of(&trial).conversation,
            seconds: trial.transcript.latency.as_secs_f64(),
            dollars: trial.transcript.cost(),
        })
    }

    fn stopped(&self) -> Trouble {
        Trouble::Stopped(cargo_test(&self.suite))
    }
}

fn cargo_test(suite: &Suite) -> String {
    format!("cargo test -p {} --test {}", suite.package, suite.name)
}

fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("forge-mcp-").map_err(Trouble::io("make a temporary folder"))
}

/// The command that has the binary do `work` in `folder`.
fn following(suite: &Suite, binary: &Binary, work: Work, folder: &TempDir) -> Result<Command> {
    let file = folder.path().join("plan.json");
    Plan::write(work, &file).map_err(Trouble::io("write a plan"))?;
    let mut command = Command::new(&binary.path);
    command.current_dir(&suite.root).envs(&binary.variables).env(plan::VARIABLE, file);
    // A binary that knows no plans would otherwise pay for a whole run.
    command.arg("--list");
    Ok(command)
}

/// A child has none of the server's streams. It ends with its group, also if the server is killed.
fn spawn(command: Command, stdout: Stdio) -> Result<(Group, tokio::process::Child)> {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::null());
    Group::spawn(&mut command).map_err(Trouble::io("start cargo or the suite"))
}

/// Runs the suite's binary. What it leaves in the plan's folder tells how that went.
async fn finish(command: Command) -> Result<()> {
    let (_group, mut child) = spawn(command, Stdio::null())?;
    child.wait().await.map(drop).map_err(Trouble::io("wait for the suite"))
}

/// What cargo prints, if it succeeds.
async fn printed(command: Command) -> Result<Option<String>> {
    let (_group, child) = spawn(command, Stdio::piped())?;
    let output = child.wait_with_output().await.map_err(Trouble::io("wait for cargo"))?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()))
}
