//! Merges the shards of a run into one verdict, from what each leaves in its folder. That needs no
//! test binary.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use forge_harness_core::{Digest, Format, whole_file};
use forge_harness_gate::{Baselines, Circumstances, Gate, GateInputs, Policy, Shard, Sharding};
use serde::{Deserialize, Serialize};

use crate::{
    journal::{JournalHeader, JournalWriter},
    report::{BarChange, ReplayReport, Report},
    run::{RunFolder, RunStore},
    trials::{TrialNotes, replay},
    view::html::Transcripts,
};

/// All that a merge needs of a shard, besides its report and journal. It is written after the last
/// trial, so a shard that was killed has none.
#[derive(Debug, Serialize, Deserialize)]
pub struct ShardNote {
    /// The version of this file.
    pub format: Format<1>,
    /// Which shard it is.
    pub shard: Shard,
    /// What it must share with the other shards.
    pub identity: ShardIdentity,
    /// Where in the whole suite each case of `gate` is.
    pub positions: Vec<usize>,
    /// What its gate was made from.
    #[serde(rename = "terms")]
    pub gate: GateInputs,
    /// Whether the command line chose other cases than the default ones.
    pub filtered: bool,
    /// The setting of that name.
    #[serde(default)]
    pub allow_no_passes: bool,
    /// Why it stopped early.
    pub halt: Option<String>,
    /// The arguments with which cargo finds the suite.
    pub target: String,
}

impl ShardNote {
    /// Writes it into a run's folder.
    pub fn write(&self, run: &RunFolder) -> io::Result<()> {
        whole_file::write_json(run.shard_note(), self)
    }
}

/// What the shards of one run have in common. They are built on different machines, so it goes by
/// content alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "some names say all")]
pub struct ShardIdentity {
    pub package: String,
    pub suite: String,
    pub version: String,
    /// Covers all cases of the suite, with their marks.
    pub cases: Digest,
    pub spec: Option<Digest>,
    /// Covers the agents' names and definitions.
    pub agents: Digest,
    /// Covers the suite's snapshot and the base branch's.
    pub snapshot: Digest,
    /// Covers the gate's settings and the timeout.
    pub settings: Digest,
    /// Covers the files that git tracks. `None` outside a repository.
    pub sources: Option<Digest>,
    /// Covers the base's commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Digest>,
}

impl ShardIdentity {
    /// The first thing in which the two differ.
    fn difference(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.package != other.package || self.suite != other.suite, "suite"),
            (self.version != other.version, "version of forge-harness"),
            (self.cases != other.cases, "cases"),
            (self.spec != other.spec, "spec"),
            (self.agents != other.agents, "agents"),
            (self.snapshot != other.snapshot, "snapshot"),
            (self.settings != other.settings, "settings"),
            (self.sources != other.sources, "sources"),
            (self.base != other.base, "base"),
        ];
        differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
    }
}

struct ShardRun {
    folder: RunFolder,
    note: ShardNote,
    report: Report,
}

/// Judges the shards in these run folders as one run of `suite`, which gets a folder in the `runs`
/// of `store`. Unless they are all the shards of one run, each once, the verdict is invalid.
///
/// Returns that folder and its report.
pub fn merge(suite: &str, folders: &[PathBuf], store: &Path) -> io::Result<(PathBuf, Report)> {
    // Nothing is pruned, as that could take the shards themselves.
    let folder = RunStore::at(store).create(suite)?;
    let journal = folder.journal();
    let judged = read(folders).and_then(|shards| judge(&shards, &folder));
    let (mut report, transcripts) = match judged {
        Ok(report) => (report, Transcripts::Of(&journal)),
        Err(error) => (Report::invalid(suite, error.to_string()), Transcripts::None),
    };
    report.run = Some(folder.name().into());
    if report.package.is_empty() {
        let package = |shard: &PathBuf| Some(RunFolder::at(shard).read_report().ok()?.package);
        report.package = folders.iter().find_map(package).unwrap_or_default();
    }
    report.suggest("report", folder.page().display().to_string());
    report.next.rotate_right(1);
    folder.save_report(&report, transcripts)?;
    folder.mark_complete()?;
    Ok((folder.path().into(), report))
}

/// All the shards of one run, in order.
fn read(folders: &[PathBuf]) -> io::Result<Vec<ShardRun>> {
    let refuse = |why: String| Err(io::Error::other(why));
    let mut shards: BTreeMap<Shard, ShardRun> = BTreeMap::new();
    for folder in folders {
        let (here, folder) = (folder.display(), RunFolder::at(folder));
        let unreadable = |why| io::Error::other(format!("can't read the shard in {here}: {why}"));
        let note: ShardNote = whole_file::read_json(folder.shard_note()).map_err(unreadable)?;
        let report = folder.read_report().map_err(unreadable)?;
        let shard = note.shard;
        if let Some(first) = shards.values().next() {
            let counts = (first.note.shard.count() != shard.count()).then_some("number of shards");
            if let Some(what) = first.note.identity.difference(&note.identity).or(counts) {
                let (other, there) = (first.note.shard, first.folder.path().display());
                return refuse(format!(
                    "shards {other} and {shard} are of different runs: they differ in their {what} \
                     ({there} and {here})"
                ));
            }
        }
        if let Some(first) = shards.insert(shard, ShardRun { folder, note, report }) {
            let there = first.folder.path().display();
            return refuse(format!("shard {shard} is there twice: in {there} and {here}"));
        }
    }
    let Some(count) = shards.keys().next().map(|shard| shard.count()) else {
        return refuse("no shard of this suite has finished".into());
    };
    let missing = Shard::all(count).filter(|shard| !shards.contains_key(shard));
    match &missing.map(String::from).collect::<Vec<_>>()[..] {
        [] => Ok(shards.into_values().collect()),
        [one] => refuse(format!("shard {one} is missing")),
        several => refuse(format!("shards {} are missing", several.join(", "))),
    }
}

fn judge(shards: &[ShardRun], folder: &RunFolder) -> io::Result<Report> {
    let mut cases: Vec<_> = (shards.iter())
        .flat_map(|ShardRun { note, report, .. }| {
            note.positions.iter().zip(note.gate.cases.iter().zip(&report.cases))
        })
        .collect();
    cases.sort_by_key(|(position, _)| **position);
    if !cases.iter().zip(0..).all(|((position, _), expected)| **position == expected) {
        return Err(io::Error::other("the shards' cases don't add up to the suite's"));
    }
    let (cases, described): (Vec<_>, Vec<_>) =
        cases.into_iter().map(|(_, (case, described))| (case.clone(), described)).unzip();
    let ShardRun { note: first, report: sample, .. } = &shards[0];
    let partial = shards.iter().any(|shard| shard.note.filtered);
    let sharding = Sharding::Merged(first.shard.count());
    let policy = Policy { sharding, partial, ..first.gate.policy() };
    let mut gate = Gate::new(cases, first.gate.baselines.clone(), policy);
    let notes = join_journals(shards, &mut gate, folder)?;

    let mut report = Report::of(&sample.suite, gate.decision());
    (report.workspace, report.place) = (sample.workspace.clone(), sample.place.clone());
    (report.package, report.checkout) = (sample.package.clone(), sample.checkout.clone());
    let Baselines { base, snapshot, .. } = &first.gate.baselines;
    report.baseline.name = sample.baseline.name.clone().filter(|_| base.is_none());
    let bases = shards.iter().filter_map(|shard| shard.report.base.as_ref());
    if let Some(of_shards) = bases.max_by_key(|base| &base.status) {
        report.set_base(of_shards.clone(), base.is_some() && snapshot.is_none());
    }
    report.candidate.name.clone_from(&sample.candidate.name);
    report.partial = partial;
    for (case, described) in report.cases.iter_mut().zip(&described) {
        let result = std::mem::replace(case, (*described).clone()).result;
        (case.result, case.evidence) = (result, None);
    }
    notes.add_to(&mut report, &folder.journal())?;
    for (case, described) in report.cases.iter_mut().zip(described) {
        if let Some(evidence) = described.evidence.clone() {
            case.explain(evidence.baseline, evidence.divergence);
        }
    }
    let replays = shards.iter().filter_map(|shard| shard.report.replay.as_ref());
    let recording = replays.map(|replay| replay.recording.clone()).max();
    report.replay = recording.map(|it| ReplayReport::new(it, notes.divergence().cloned()));
    add_up(shards, &mut report);
    report.run = Some(folder.name().into());
    conclude(shards, &mut report, !partial && notes.pass_nothing(gate.cases()));
    Ok(report)
}

/// Shows the gate every trial, and copies each into the merged run's journal.
fn join_journals(
    shards: &[ShardRun],
    gate: &mut Gate,
    folder: &RunFolder,
) -> io::Result<TrialNotes> {
    let Report { suite, base, baseline, candidate, .. } = &shards[0].report;
    let names = (baseline.name.as_deref(), candidate.name.as_deref().unwrap_or_default());
    let mut header = JournalHeader::new(folder.name(), suite, names.0, names.1);
    if let Some(base) = base.as_ref().filter(|_| shards[0].note.gate.baselines.base.is_some()) {
        (header.baseline, header.base) = (Some(base.revision.clone()), Some(base.commit.clone()));
    }
    let writer = JournalWriter::create(&folder.journal(), &header)?;
    let mut notes = TrialNotes::new(gate.cases().len());
    for ShardRun { folder, note, report } in shards {
        let damaged = |why: &dyn std::fmt::Display| {
            io::Error::other(format!("can't use the journal of shard {}: {why}", note.shard))
        };
        let journal = folder.open_journal().map_err(|error| damaged(&error))?;
        if report.run.as_ref() != Some(&journal.header.run) {
            return Err(damaged(&"it is another run's"));
        }
        replay(journal, gate, |entry| {
            if !note.shard.holds(&entry.trial.case) {
                return Err(damaged(&"it has a case of another"));
            }
            // A trial's folder stays with its shard.
            entry.trial.folder = None;
            notes.add(entry.id.case, &entry.trial, writer.append(&entry.trial)?);
            Ok(true)
        })?;
    }
    writer.flush()?;
    Ok(notes)
}

/// Adds what the shards found besides their scores.
fn add_up(shards: &[ShardRun], report: &mut Report) {
    for ShardRun { report: own, .. } in shards {
        report.changes.added.extend_from_slice(&own.changes.added);
        report.changes.removed.extend_from_slice(&own.changes.removed);
        report.changes.edited.extend_from_slice(&own.changes.edited);
        report.changes.renamed.extend_from_slice(&own.changes.renamed);
        if let Some(departures) = &own.departures {
            report.departures.get_or_insert_default().extend_from_slice(departures);
        }
        report.drifted.extend_from_slice(&own.drifted);
        report.merged.extend(own.run.clone().map(|id| (id, own.spend.unwrap_or_default())));
        if let Some(spend) = own.spend {
            *report.spend.get_or_insert_default() += spend;
        }
    }
    report.changes.reconcile();
    report.drifted.sort();
    report.drifted.dedup();
    report.departures.iter_mut().for_each(BarChange::reconcile);

    let ShardNote { shard, identity, .. } = &shards[0].note;
    report.notes.push(format!("merged from {} shards", shard.count()));
    if identity.sources.is_none() {
        report.notes.push("the shards ran outside git, so their sources were not compared".into());
    }
}

fn conclude(shards: &[ShardRun], report: &mut Report, passes_nothing: bool) {
    let notes = || shards.iter().map(|shard| &shard.note);
    let stop = |note: &ShardNote| Some(format!("shard {}: {}", note.shard, note.halt.as_ref()?));
    report.conclude(Circumstances {
        stops: notes().filter_map(stop).collect(),
        passes_nothing: passes_nothing && !notes().all(|note| note.allow_no_passes),
        removed: report.changes.removed.len(),
        edited: report.changes.edited.len(),
        ..Circumstances::default()
    });
    let target = &shards[0].note.target;
    report.suggest_recording(target);
    report.suggest_rerun(&crate::report::run_command(target));
}
