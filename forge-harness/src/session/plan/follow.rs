//! The test binary's side of the protocol.

use std::{
    collections::HashMap,
    env,
    error::Error,
    ffi::OsString,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use forge_harness_agent::{
    __private::{CacheMode, CallSettings, RunContext},
    ProviderErrorKind, Spec,
};
use forge_harness_base::Repository;
use forge_harness_core::{Format, Spend, redact, whole_file};
use forge_harness_dataset::{DatasetError, from_values};
use forge_harness_gate::{Depth, Gate, Planned, Policy, Purpose, Side, TrialId, Verdict};
use forge_harness_store::{
    escape,
    journal::{Journal, JournalHeader, JournalWriter, Outcome},
    run::RunFolder,
    snapshot::Snapshot,
    trials::{TrialNotes, replay},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::{BUDGET_SPENT, DESCRIPTION, Description, Plan, SNAPSHOT, VARIABLE, Work, serve::serve};
use crate::{
    base::BaseAgent,
    capture::{self, CaptureMode},
    run::{EarlyStop, Runner, RunnerContext},
    session::{
        self, RunRequest, SnapshotFile,
        base::{Base, Search, agent_in},
        config, new_snapshot,
    },
    suite::{
        Agents, Package, Settings, Suite, SuiteCase,
        registry::{SourceLocation, TaskBody, TaskFn},
    },
    user_code::UserCodeError,
};

/// Does what the plan says, if there is one.
pub fn follow(package: &Package) -> Option<ExitCode> {
    let path = PathBuf::from(env::var_os(VARIABLE).filter(|path| !path.is_empty())?);
    let Err(error) = carry_out(package, &path) else { return Some(ExitCode::SUCCESS) };
    eprintln!("{}", escape::block(&redact(&error.to_string()), 0));
    Some(match error.downcast_ref() {
        Some(EarlyStop::Calls(cause)) if cause.kind() == ProviderErrorKind::Budget => {
            BUDGET_SPENT.into()
        }
        _ => Verdict::Invalid.exit_code().into(),
    })
}

type Done = Result<(), Box<dyn Error>>;

fn carry_out(package: &Package, path: &Path) -> Done {
    let plan: Plan = whole_file::read_json(path)
        .map_err(|error| format!("can't read the plan {}: {error}", path.display()))?;
    let settings = Settings::load(&package.root)?;
    let cases = match &plan.work {
        Work::Variables | Work::BuildBase | Work::Serve(_) => Vec::new(),
        Work::Ask { input } => vec![question_case(input.clone())?],
        _ => Suite::load(package, false)?.cases,
    };
    let (agents, folder) =
        (Agents::among(package.items()?)?, RunFolder::at(path.with_file_name("")));
    let own_spec = config::spec_path(package, &settings);
    let batch =
        Batch { package, settings: &settings, folder: &folder, agents, base: None, cases: &cases };
    match plan.work {
        Work::Describe => {
            let row =
                |case: &Arc<SuiteCase>| case.row.as_ref().map_or(Ok(Value::Null), |r| r.parse());
            let description = Description {
                format: Format,
                spec: own_spec,
                snapshot: package.snapshot(),
                cases: cases.iter().map(|case| case.for_gate()).collect(),
                rows: cases.iter().map(row).collect::<Result<_, _>>()?,
            };
            Ok(whole_file::write_json(path.with_file_name(DESCRIPTION), &description)?)
        }
        Work::Variables => {
            let text = |(name, value): (OsString, OsString)| {
                Some((name.into_string().ok()?, value.into_string().ok()?))
            };
            let variables: HashMap<_, _> = env::vars_os().filter_map(text).collect();
            println!("\n{}", serde_json::to_string(&variables)?);
            Ok(())
        }
        Work::Trials { trials, spec, spent, calls, dollars } => {
            let mut limits = settings.run.calls(&package.root);
            limits.budget.calls = calls.or(limits.budget.calls);
            limits.budget.dollars = dollars.or(limits.budget.dollars);
            batch.run(trials, Some(Spec::read(spec)?.replacing(own_spec)), limits, spent)
        }
        Work::Sample { trials, base, spent } => {
            let limits = settings.run.calls(&package.root);
            if limits.cache.mode == CacheMode::Replay {
                return Err("this needs fresh replies; set `cache` to \"auto\"".into());
            }
            let spec = config::read_spec(package, &settings)?;
            let base = base.map(|commit| agent_at(&commit, package, &settings)).transpose()?;
            capture::intercept(CaptureMode::Captured)?;
            let ran = Batch { base, ..batch }.run(trials, spec, limits, spent);
            capture::release();
            ran
        }
        Work::Ask { .. } => {
            let id = TrialId { case: 0, side: Side::Candidate, number: 0 };
            let trials = vec![Planned { id, purpose: Purpose::Screen }];
            let spec = config::read_spec(package, &settings)?;
            batch.run(trials, spec, settings.run.calls(&package.root), Spend::default())
        }
        Work::Judge { cases: chosen } => {
            let (cases, skipped) = cases.into_iter().partition(|case| chosen.contains(&case.id));
            let request = RunRequest {
                cases,
                partial: true,
                slice: None,
                skipped,
                names_cases: true,
                test_threads: None,
                shuffle: None,
                output: CaptureMode::Shown,
            };
            let report = session::run(package, &settings, request);
            capture::release();
            Ok(report?.write(&folder.report())?)
        }
        Work::BuildBase => match Base::find(package, &settings, agents.baseline.is_some(), true)? {
            Search::Found(base) if base.is_live() => {
                let built = base.agent.build(Runtime::new()?.handle().clone());
                Ok(built.map_err(|why| format!("the base {}: {why}", base.agent.revision))?)
            }
            _ => Ok(()),
        },
        Work::Serve(invitation) => {
            serve(agents.candidate.form, config::read_spec(package, &settings)?, invitation)
        }
        Work::Snapshot { journals } => {
            let old = SnapshotFile::of(package).read()?;
            let made = snapshot(&cases, agents, &settings.gate, &journals, old)?;
            let text = made.to_file(package.file);
            Ok(whole_file::write(path.with_file_name(SNAPSHOT), text)?)
        }
    }
}

fn agent_at(
    commit: &str,
    package: &Package,
    settings: &Settings,
) -> Result<Arc<BaseAgent>, Box<dyn Error>> {
    let repository = Repository::around(&package.root).ok_or("the suite is not in git")?;
    let revision = repository.revision(commit)?;
    Ok(agent_in(repository, revision, package, settings)?.into())
}

/// Where a plan's trials run.
struct Batch<'a> {
    package: &'a Package,
    settings: &'a Settings,
    folder: &'a RunFolder,
    agents: Agents,
    base: Option<Arc<BaseAgent>>,
    cases: &'a [Arc<SuiteCase>],
}

impl Batch<'_> {
    fn run(
        self,
        trials: Vec<Planned>,
        spec: Option<Spec>,
        mut limits: CallSettings,
        spent: Spend,
    ) -> Done {
        let Self { package, settings, folder, agents, base, cases } = self;
        let has_baseline = agents.baseline.is_some() || base.is_some();
        let exists =
            |id: TrialId| id.case < cases.len() && (id.side == Side::Candidate || has_baseline);
        if let Some(trial) = trials.iter().find(|trial| !exists(trial.id)) {
            return Err(format!("the suite has no such trial: {:?}", trial.id).into());
        }
        // Plans number their trials alike, and must not get one another's replies.
        if limits.cache.mode != CacheMode::Off {
            limits.cache.mode = CacheMode::Auto;
        }
        let calls = RunContext::new(limits);
        calls.resume(spent);
        let baseline = agents.baseline.map(|agent| agent.name);
        let mut header =
            JournalHeader::new("plan", package.suite(), baseline, agents.candidate.name);
        header.inputs = config::inputs(cases, spec.as_ref(), &settings.gate, false)?;
        let journal = JournalWriter::create(&folder.journal(), &header)?;
        let context = RunnerContext::new(package, settings, cases, agents, calls, folder, journal);
        let context = RunnerContext { spec, base, reruns: true, ..context };
        let mut runner = Runner::new(context, settings, None)?;
        runner.set_up()?;
        runner.run(trials, drop)?;
        Ok(runner.check_calls()?)
    }
}

/// A promotion's snapshot, from the trials in these journals and the lines of `old` that stay.
fn snapshot(
    cases: &[Arc<SuiteCase>],
    agents: Agents,
    policy: &Policy,
    journals: &[PathBuf],
    old: Option<Snapshot>,
) -> Result<Snapshot, Box<dyn Error>> {
    let mut gate = Gate::for_recording(cases.iter().map(|case| case.for_gate()).collect(), policy);
    let mut notes = TrialNotes::new(cases.len());
    for journal in journals {
        replay(Journal::open(journal)?, &mut gate, |entry| {
            let measured = entry.trial.outcome != Outcome::Error;
            if measured {
                notes.add(entry.id.case, &entry.trial, entry.offset);
            }
            Ok(measured)
        })?;
    }
    gate.record(0..cases.len(), Depth::Full);
    let agents = Agents { baseline: None, ..agents };
    let made = new_snapshot::whole(&gate, (cases, &notes), agents, Verdict::Promote);
    let made = made.filter(|_| gate.is_finished());
    let mut made = made.ok_or("the journals lack trials that a snapshot needs")?;
    // A regression that the policy lets through has to lower its line, or later runs would reject.
    if let Some(old) = old.filter(|_| !policy.tolerates_regressions()) {
        new_snapshot::keep_lines(&mut made, &old, gate, cases);
    }
    Ok(made)
}

#[derive(Serialize, Deserialize)]
struct Question {
    input: String,
}

/// A task that is no part of the suite: it asks what a plan says, and checks nothing.
static ASK: TaskFn = TaskFn {
    module: "",
    name: "ask",
    source: SourceLocation { file: file!(), line: line!() },
    ignored: None,
    critical: false,
    must_pass: false,
    held_out: false,
    tags: &[],
    weight: 1.0,
    pass_mark: None,
    timeout: None,
    assertions: "",
    conditions: "",
    body: TaskBody::PerRow {
        load: &|_| Ok(Vec::new()),
        run: &|trial, row| {
            Box::pin(async move {
                let Question { input } = row.parse().map_err(|error| UserCodeError::of(&error))?;
                // The trial has recorded why there is no reply.
                trial.ensure("answers", trial.ask(&input).await.is_ok());
                Ok(())
            })
        },
    },
};

fn question_case(input: String) -> Result<Arc<SuiteCase>, DatasetError> {
    let row = from_values::<Question>([Question { input }])?.pop();
    Ok(Arc::new(SuiteCase::new(&ASK, ASK.name, row)))
}
