//! The one protocol between the `forge-harness` command and a test binary.
//!
//! With [`VARIABLE`] naming a file that holds a [`Plan`], a suite ignores its command line. It does
//! what the plan says, and leaves the result in that file's folder.

use std::{
    collections::{HashMap, HashSet},
    env,
    ffi::OsString,
    fs, io,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use forge_harness_agent::{
    ProviderErrorKind, Spec,
    calls::{self, CacheMode, Payer, Run},
};
use forge_harness_core::{Spend, version, whole_file};
use forge_harness_gate as gate;
use forge_harness_gate::{
    Baselines, Depth, Gate, Planned, Policy, Purpose, Side, TrialId, Verdict,
};
use forge_harness_store::{
    journal::{Header, Journal, Outcome, Writer},
    snapshot::Snapshot,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Notes, Request, question, resume, start::CONCURRENCY, update::Update};
use crate::{
    libtest::console::{Output, release},
    run::{Halt, Runner, Stage},
    suite::{Agents, Case, Invalid, Package, Settings, Suite},
};

const FORMAT: u32 = 1;
/// Holds the path of the plan.
pub const VARIABLE: &str = "FORGE_PLAN";
/// What [`Work::Describe`] leaves.
pub const DESCRIPTION: &str = "suite.json";
/// What [`Work::Trials`] and [`Work::Ask`] leave.
pub const JOURNAL: &str = forge_harness_store::runs::JOURNAL;
/// What [`Work::Judge`] leaves, besides an ordinary run.
pub const REPORT: &str = forge_harness_store::runs::REPORT;
/// What [`Work::Snapshot`] leaves.
pub const SNAPSHOT: &str = "snapshot.snap";
/// The exit code of a plan that the budget stopped. Any other that was not completed exits with 2.
pub const BUDGET_SPENT: u8 = 3;

/// What a test binary is asked to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    format: u32,
    work: Work,
}

/// The kinds of plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Leave a [`Description`].
    Describe,
    /// Print its environment as a line of JSON. That holds keys, so it goes into no file.
    Variables,
    /// Run these trials, all of them live.
    Trials {
        /// Their cases are positions in the [`Description`].
        trials: Vec<Planned>,
        /// The file that takes the place of the suite's spec.
        spec: PathBuf,
        /// What earlier plans spent of the budget.
        spent: Spend,
        /// Takes the place of `budget.calls`.
        calls: Option<u64>,
        /// Takes the place of `budget.dollars`.
        dollars: Option<f64>,
    },
    /// Ask the candidate one question, live. No dataset is loaded, and no task runs.
    Ask {
        /// The question.
        input: String,
    },
    /// Judge some cases in a partial run, as a filter would.
    Judge {
        /// Their ids.
        cases: HashSet<Arc<str>>,
    },
    /// Make a promotion's snapshot of the trials that a [`recorder`] planned.
    Snapshot {
        /// The journals that hold them.
        journals: Vec<PathBuf>,
    },
}

/// A suite, as far as it is known before any trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    format: u32,
    /// Where its spec is, or would be.
    pub spec: PathBuf,
    /// Where its accepted snapshot is, or would be.
    pub snapshot: PathBuf,
    /// The cases that run by default.
    pub cases: Vec<gate::Case>,
    /// Each case's row, expected values included, or null.
    pub rows: Vec<Value>,
}

impl Plan {
    /// Writes a plan of `work` to `path`.
    pub fn write(work: Work, path: &Path) -> io::Result<()> {
        whole_file::write(path, serde_json::to_vec(&Self { format: FORMAT, work })?)
    }
}

impl Description {
    /// Reads the one in a plan's folder.
    pub fn read(folder: &Path) -> io::Result<Self> {
        read(&folder.join(DESCRIPTION))
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    let text = fs::read_to_string(path)?;
    version::check(&text, FORMAT)?;
    Ok(serde_json::from_str(&text)?)
}

/// The settings that the suites of the package at `root` have for the gate and for model calls.
pub fn settings(root: &Path) -> io::Result<(Policy, calls::Settings)> {
    let Settings { run, gate, .. } = Settings::load(root).map_err(io::Error::other)?;
    Ok((gate, run.calls(root)))
}

/// A gate that compares with nothing. Drive it, call [`Gate::record`], and drive it again.
pub fn recorder(cases: Vec<gate::Case>, policy: &Policy) -> Gate {
    let policy = Policy { record_trials: policy.record_trials, ..Policy::default() };
    Gate::new(cases, Baselines::default(), policy)
}

/// Follows the plan, if there is one.
pub(crate) fn follow(package: &Package) -> Option<ExitCode> {
    let path = PathBuf::from(env::var_os(VARIABLE).filter(|path| !path.is_empty())?);
    let Err(error) = carry_out(package, &path) else { return Some(ExitCode::SUCCESS) };
    eprintln!("{error}");
    Some(match error.downcast_ref() {
        Some(Halt::Calls(cause)) if cause.kind() == ProviderErrorKind::Budget => {
            BUDGET_SPENT.into()
        }
        _ => Verdict::Invalid.exit_code().into(),
    })
}

type Done = Result<(), Box<dyn std::error::Error>>;

fn carry_out(package: &Package, path: &Path) -> Done {
    let plan: Plan =
        read(path).map_err(|error| format!("can't read the plan {}: {error}", path.display()))?;
    let settings = Settings::load(&package.root)?;
    let cases = match &plan.work {
        Work::Variables => Vec::new(),
        Work::Ask { input } => vec![question::case(input.clone())?],
        _ => Suite::load(&package.root, false)?.cases,
    };
    let agents = Agents::find()?;
    let own_spec = package.root.join(settings.run.spec.as_deref().unwrap_or("AGENT.md".as_ref()));
    let batch = Batch { package, settings: &settings, plan: path, agents, cases: &cases };
    match plan.work {
        Work::Describe => {
            let row = |case: &Arc<Case>| case.row.as_ref().map_or(Ok(Value::Null), |r| r.parse());
            let description = Description {
                format: FORMAT,
                spec: own_spec,
                snapshot: package.snapshot(),
                cases: cases.iter().map(|case| case.for_gate()).collect(),
                rows: cases.iter().map(row).collect::<Result<_, _>>()?,
            };
            Ok(whole_file::write(
                path.with_file_name(DESCRIPTION),
                serde_json::to_vec(&description)?,
            )?)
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
        Work::Ask { .. } => {
            let id = TrialId { case: 0, side: Side::Candidate, number: 0 };
            let trials = vec![Planned { id, purpose: Purpose::Screen }];
            let spec = super::start::read_spec(package, &settings)?;
            batch.run(trials, spec, settings.run.calls(&package.root), Spend::default())
        }
        Work::Judge { cases: chosen } => {
            let request = Request {
                cases: cases.into_iter().filter(|case| chosen.contains(&case.id)).collect(),
                partial: true,
                slice: None,
                skipped: None,
                test_threads: None,
                shuffle: None,
                output: Output::Shown,
            };
            let report = super::run(package, &settings, request);
            release();
            Ok(report?.write(&path.with_file_name(REPORT))?)
        }
        Work::Snapshot { journals } => {
            let made = snapshot(&cases, agents, &settings.gate, &journals)?;
            let text = made.to_file(package.compiled.file);
            Ok(whole_file::write(path.with_file_name(SNAPSHOT), text)?)
        }
    }
}

/// Where a plan's trials run.
struct Batch<'a> {
    package: &'a Package,
    settings: &'a Settings,
    plan: &'a Path,
    agents: Agents,
    cases: &'a [Arc<Case>],
}

impl Batch<'_> {
    fn run(
        self,
        trials: Vec<Planned>,
        spec: Option<Spec>,
        mut limits: calls::Settings,
        spent: Spend,
    ) -> Done {
        let Self { package, settings, plan, agents, cases } = self;
        let exists = |id: TrialId| {
            id.case < cases.len() && (id.side == Side::Candidate || agents.baseline.is_some())
        };
        if let Some(trial) = trials.iter().find(|trial| !exists(trial.id)) {
            return Err(format!("the suite has no such trial: {:?}", trial.id).into());
        }
        // Plans number their trials alike, and must not get one another's replies.
        if limits.cache.mode != CacheMode::Off {
            limits.cache.mode = CacheMode::Auto;
        }
        let calls = Run::new(limits);
        calls.resume(spent);
        let baseline = agents.baseline.map(|agent| agent.name);
        let mut header = Header::new("plan", package.suite(), baseline, agents.candidate.name);
        header.inputs = resume::inputs(cases, spec.as_ref(), &settings.gate, false)?;
        let stage = Stage {
            cases: cases.into(),
            agents,
            recording: None,
            spec,
            calls,
            root: package.root.as_path().into(),
            folder: plan.with_file_name("").into(),
            journal: Writer::create(&plan.with_file_name(JOURNAL), &header)?.into(),
            timeout: settings.run.timeout,
            reruns: true,
            payer: Arc::new(Payer::new(&header.run, false)),
            retries: settings.run.trial_retries,
        };
        let width = settings.run.concurrency.map_or(CONCURRENCY, NonZeroUsize::get);
        let terminal = console::Term::stderr();
        let mut runner = Runner::new(stage, width, settings.gate.allow_unmeasured, terminal)?;
        runner.set_up()?;
        runner.run(trials, drop)?;
        runner.calls().fatal().map_or(Ok(()), |cause| Err(Halt::from(cause.clone()).into()))
    }
}

fn snapshot(
    cases: &[Arc<Case>],
    agents: Agents,
    policy: &Policy,
    journals: &[PathBuf],
) -> Result<Snapshot, Box<dyn std::error::Error>> {
    let mut gate = recorder(cases.iter().map(|case| case.for_gate()).collect(), policy);
    let mut notes = Notes::new(cases.len());
    let positions: HashMap<_, _> = cases.iter().map(|case| &case.id).zip(0..).collect();
    for journal in journals {
        for entry in Journal::open(journal)? {
            let (offset, trial) = entry?;
            if let Some(&case) = positions.get(&trial.case)
                && trial.outcome != Outcome::Error
            {
                notes.add(case, &trial, offset);
                let id = TrialId { case, side: trial.side, number: trial.number };
                gate.observe(id, trial.measurement());
            }
        }
    }
    let update = Update::Whole(Depth::Full);
    update.plan(&mut gate);
    let agents = Agents { baseline: None, ..agents };
    let made = update.apply(None, &gate, (cases, &notes.shapes), agents, Verdict::Promote);
    let lacking = || Invalid("the journals lack trials that a snapshot needs".into());
    Ok(made.filter(|_| gate.is_finished()).ok_or_else(lacking)?)
}
