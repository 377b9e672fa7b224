//! Finds, builds and runs a suite for a tool. A tool's arguments reach the suite only in a plan's
//! file, and never on a command line.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::Arc,
};

use forge_harness::plan::{Description, Work};
use forge_harness_agent::__private::ProcessGroup;
use forge_harness_store::{loops::FailedTrial, run::RunFolder};
use tempfile::TempDir;
use tokio::process::Child;

use super::{
    answers::AgentAnswer,
    budget::SessionBudget,
    call::{ActiveCall, CallStatus, Result, ToolError},
    runs::SuiteRuns,
    visible::VisibleCases,
};
use crate::driver::{BuildError, SuiteTarget, TestBinary};

/// A suite as it is at the time of one tool call.
pub struct BuiltSuite {
    pub target: SuiteTarget,
    /// It holds every row, so nothing of it may go into an answer.
    pub description: Description,
    pub visible: VisibleCases,
    binary: TestBinary,
}

/// The suites of the workspace at `folder`, each with the name that the tools know it by.
pub async fn suites(folder: &Path) -> Result<Vec<(String, SuiteTarget)>> {
    let here = folder.to_owned();
    let found = tokio::task::spawn_blocking(move || SuiteTarget::all(&here)).await;
    let Ok(Ok(mut suites)) = found else { return Err(ToolError::NoWorkspace(folder.into())) };
    if let Some(package) = SuiteTarget::package_around(folder, &suites) {
        // Packages inside it count too, so one at the workspace's root stands for all.
        suites.retain(|suite| suite.root.starts_with(package));
    }
    if suites.is_empty() {
        return Err(ToolError::NoSuite);
    }
    let name = |suite: &SuiteTarget| match suites.iter().filter(|it| it.name == suite.name).count()
    {
        1 => suite.name.clone(),
        _ => format!("{}/{}", suite.package, suite.name),
    };
    Ok(suites.iter().map(|suite| (name(suite), suite.clone())).collect())
}

impl BuiltSuite {
    /// Builds the suite of that name, or the only one, as `cargo test` would.
    pub async fn new(folder: &Path, name: Option<&str>, features: &str) -> Result<Self> {
        let mut suites = suites(folder).await?;
        let names = suites.iter().map(|(name, _)| name.clone()).collect();
        suites.retain(|(its, _)| name.is_none_or(|name| name == its));
        let Ok([(_, target)]) = <[_; 1]>::try_from(suites) else {
            return Err(ToolError::ChooseSuite(names));
        };
        let built = TestBinary::build_with(&target, features, output).await;
        let binary = built.map_err(|error| match error {
            BuildError::Io(error) => ToolError::io("start cargo or the suite")(error),
            BuildError::Dependencies | BuildError::Compilation => {
                ToolError::DoesNotBuild(target.command_line())
            }
            _ => ToolError::DoesNotLoad(target.command_line()),
        })?;
        let scratch = scratch()?;
        let (_group, child) = start(&binary, Work::Describe, &scratch, [])?;
        wait(child).await?;
        let description = Description::read(scratch.path())
            .map_err(|_| ToolError::DoesNotLoad(target.command_line()))?;
        Ok(Self { visible: VisibleCases::of(&description), target, description, binary })
    }

    pub fn runs(&self) -> SuiteRuns {
        SuiteRuns::of(&self.target)
    }

    pub fn spec(&self) -> PathBuf {
        dunce::canonicalize(&self.description.spec)
            .unwrap_or_else(|_| self.description.spec.clone())
    }

    /// Makes a run of these cases, and returns its id.
    pub async fn run_cases(
        &self,
        cases: HashSet<Arc<str>>,
        session: &SessionBudget,
        call: &ActiveCall,
    ) -> Result<String> {
        call.set_status(CallStatus::Waiting);
        let mut budget = session.admit(&self.target.root, cases.len()).await?;
        let (scratch, journal_of) = (scratch()?, self.runs().new_journal_finder());
        let (_group, child) =
            start(&self.binary, Work::Judge { cases }, &scratch, budget.variables())?;
        let process = child.id().unwrap_or_default();
        budget.find_journal_with(move || journal_of(process));
        tokio::select! {
            biased;
            ended = wait(child) => ended?,
            spent = budget.overrun(|done| call.set_status(CallStatus::TrialsDone(done))) => return Err(spent),
        }
        let report = RunFolder::at(scratch.path()).read_report().ok();
        report.and_then(|report| report.run).ok_or_else(|| self.stopped())
    }

    /// Asks the candidate one question, outside any task.
    pub async fn ask(
        &self,
        input: String,
        session: &SessionBudget,
        call: &ActiveCall,
    ) -> Result<AgentAnswer> {
        let scratch = scratch()?;
        let results = RunFolder::at(scratch.path());
        call.set_status(CallStatus::Waiting);
        let mut budget = session.admit(&self.target.root, 1).await?;
        budget.find_journal_with(|| Some(results.journal()));
        call.set_status(CallStatus::Asking);
        let (_group, child) =
            start(&self.binary, Work::Ask { input }, &scratch, budget.variables())?;
        wait(child).await?;
        let mut trials = results.open_journal().into_iter().flatten();
        let (_, trial) = trials.find_map(|entry| entry.ok()).ok_or_else(|| self.stopped())?;
        Ok(AgentAnswer {
            answer: trial.answer().filter(|_| trial.stop.is_none()).map(Into::into),
            error: trial.stop.as_ref().map(|stop| stop.why().into()),
            conversation: FailedTrial::of(&trial).conversation,
            seconds: trial.transcript.latency.as_secs_f64(),
            dollars: trial.transcript.cost(),
        })
    }

    fn stopped(&self) -> ToolError {
        ToolError::Stopped(self.target.command_line())
    }
}

fn scratch() -> Result<TempDir> {
    TempDir::with_prefix("forge-mcp-").map_err(ToolError::io("make a temporary folder"))
}

/// Starts the binary on `work`. Dropping the group ends it.
fn start(
    binary: &TestBinary,
    work: Work,
    folder: &TempDir,
    variables: impl IntoIterator<Item = (&'static str, String)>,
) -> Result<(ProcessGroup, Child)> {
    let mut command = binary.command(work, folder.path()).map_err(ToolError::io("write a plan"))?;
    command.envs(variables);
    spawn(command, Stdio::null()).map_err(ToolError::io("start cargo or the suite"))
}

/// The exit status is ignored: what the binary leaves in the plan's folder tells how it went.
async fn wait(mut child: Child) -> Result<()> {
    child.wait().await.map(drop).map_err(ToolError::io("wait for the suite"))
}

async fn output(command: Command) -> io::Result<Output> {
    let (_group, child) = spawn(command, Stdio::piped())?;
    child.wait_with_output().await
}

/// A child gets none of the server's streams, and ends with the server even if that is killed.
fn spawn(command: Command, stdout: Stdio) -> io::Result<(ProcessGroup, Child)> {
    let mut command = tokio::process::Command::from(command);
    ProcessGroup::spawn(command.stdin(Stdio::null()).stdout(stdout).stderr(Stdio::null()))
}
