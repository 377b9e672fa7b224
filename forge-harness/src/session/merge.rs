//! The one verdict of a sharded run. It needs the shards' folders, and no test binary.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io,
    path::{Path, PathBuf},
};

use forge_harness_core::Spend;
use forge_harness_gate::{Gate, Policy, Shard, Sharding, TrialId, Verdict};
use forge_harness_store::{
    journal::{Header, Journal, Writer},
    report::{PAGE, Report, html::Transcripts},
    runs::{JOURNAL, REPORT, RunFolder},
};

use super::{
    conclude::{out_of_date, suggest_recording, suggest_rerun},
    no_passes,
    notes::Notes,
    shard::Note,
};

/// One shard's run.
struct Part {
    folder: PathBuf,
    note: Note,
    report: Report,
}

/// Judges the shards in these run folders as one run of `suite`, which gets a folder in the `runs`
/// of `store`. Unless they are all the shards of one run, each once, the verdict is invalid.
///
/// Gives that folder and its report.
pub fn merge(suite: &str, shards: &[PathBuf], store: &Path) -> io::Result<(PathBuf, Report)> {
    // Nothing is pruned, as that could take the shards themselves.
    let folder = RunFolder::create(store, suite)?;
    let journal = folder.journal();
    let judged = read(shards).and_then(|parts| judge(&parts, &folder));
    let (mut report, transcripts) = match judged {
        Ok(report) => (report, Transcripts::Of(&journal)),
        Err(error) => (Report::invalid(suite, error.to_string()), Transcripts::None),
    };
    report.run = Some(folder.id.clone());
    if report.package.is_empty() {
        let package = |shard: &PathBuf| Some(Report::read(&shard.join(REPORT)).ok()?.package);
        report.package = shards.iter().find_map(package).unwrap_or_default();
    }
    report.suggest("report", folder.path.join(PAGE).display().to_string());
    report.next.rotate_right(1);
    report.save(&folder.path, transcripts)?;
    folder.complete()?;
    Ok((folder.path, report))
}

/// All the shards of one run, in order.
fn read(folders: &[PathBuf]) -> io::Result<Vec<Part>> {
    let refuse = |why: String| Err(io::Error::other(why));
    let mut parts: BTreeMap<Shard, Part> = BTreeMap::new();
    for folder in folders {
        let here = folder.display();
        let read =
            || Ok::<_, io::Error>((Note::read(folder)?, Report::read(&folder.join(REPORT))?));
        let (note, report) = match read() {
            Ok(both) => both,
            Err(error) => return refuse(format!("can't read the shard in {here}: {error}")),
        };
        let shard = note.shard;
        if let Some(first) = parts.values().next() {
            let counts = (first.note.shard.count() != shard.count()).then_some("number of shards");
            if let Some(what) = first.note.identity.difference(&note.identity).or(counts) {
                let (other, there) = (first.note.shard, first.folder.display());
                return refuse(format!(
                    "shards {other} and {shard} are of different runs: they differ in their {what} \
                     ({there} and {here})"
                ));
            }
        }
        if let Some(first) = parts.insert(shard, Part { folder: folder.clone(), note, report }) {
            let there = first.folder.display();
            return refuse(format!("shard {shard} is there twice: in {there} and {here}"));
        }
    }
    let Some(count) = parts.keys().next().map(|shard| shard.count()) else {
        return refuse("no shard of this suite has finished".into());
    };
    let missing = Shard::all(count).filter(|shard| !parts.contains_key(shard));
    match &missing.map(String::from).collect::<Vec<_>>()[..] {
        [] => Ok(parts.into_values().collect()),
        [one] => refuse(format!("shard {one} is missing")),
        several => refuse(format!("shards {} are missing", several.join(", "))),
    }
}

fn judge(parts: &[Part], folder: &RunFolder) -> io::Result<Report> {
    let mut cases: Vec<_> = (parts.iter())
        .flat_map(|Part { note, report, .. }| {
            note.positions.iter().zip(note.terms.cases.iter().zip(&report.cases))
        })
        .collect();
    cases.sort_by_key(|(position, _)| **position);
    if !cases.iter().zip(0..).all(|((position, _), expected)| **position == expected) {
        return Err(io::Error::other("the shards' cases don't add up to the suite's"));
    }
    let (cases, described): (Vec<_>, Vec<_>) =
        cases.into_iter().map(|(_, (case, described))| (case.clone(), described)).unzip();
    let Part { note: first, report: sample, .. } = &parts[0];
    let partial = parts.iter().any(|part| part.note.filtered);
    let sharding = Sharding::Merged(first.shard.count());
    let policy = Policy { sharding, partial, ..first.terms.policy() };
    let mut gate = Gate::new(cases, first.terms.baselines.clone(), policy);
    let notes = replay(parts, &mut gate, folder)?;

    let mut report = Report::of(&sample.suite, gate.decision());
    (report.workspace, report.place) = (sample.workspace.clone(), sample.place.clone());
    (report.package, report.checkout) = (sample.package.clone(), sample.checkout.clone());
    report.baseline.name.clone_from(&sample.baseline.name);
    report.candidate.name.clone_from(&sample.candidate.name);
    report.partial = partial;
    for (case, described) in report.cases.iter_mut().zip(described) {
        let result = std::mem::replace(case, described.clone()).result;
        (case.result, case.evidence) = (result, None);
    }
    notes.attest(&mut report, &folder.journal())?;
    add_up(parts, &mut report);
    let allowed = parts.iter().all(|part| part.note.allow_no_passes);
    if !allowed && report.verdict.exit_code() == 0 && no_passes::in_whole(&report) {
        no_passes::refuse(&mut report);
    }
    Ok(report)
}

/// Shows the gate every trial, and copies each into the merged run's journal.
fn replay(parts: &[Part], gate: &mut Gate, folder: &RunFolder) -> io::Result<Notes> {
    let positions: HashMap<_, _> =
        gate.cases().iter().map(|case| case.id.clone()).zip(0..).collect();
    let Report { suite, baseline, candidate, .. } = &parts[0].report;
    let names = (baseline.name.as_deref(), candidate.name.as_deref().unwrap_or_default());
    let header = Header::new(&folder.id, suite, names.0, names.1);
    let writer = Writer::create(&folder.journal(), &header)?;
    let mut notes = Notes::new(positions.len());
    for Part { folder, note, report } in parts {
        let damaged = |why: &dyn std::fmt::Display| {
            io::Error::other(format!("can't use the journal of shard {}: {why}", note.shard))
        };
        let journal = Journal::open(&folder.join(JOURNAL)).map_err(|error| damaged(&error))?;
        if report.run.as_ref() != Some(&journal.header.run) {
            return Err(damaged(&"it is another run's"));
        }
        for entry in journal {
            let (_, mut trial) = entry?;
            let case = positions.get(&trial.case).filter(|_| note.shard.holds(&trial.case));
            let &case = case.ok_or_else(|| damaged(&"it has a case of another"))?;
            // That stays with its shard.
            trial.folder = None;
            notes.add(case, &trial, writer.append(&trial)?);
            let id = TrialId { case, side: trial.side, number: trial.number };
            gate.observe(id, trial.measurement());
        }
    }
    writer.flush()?;
    Ok(notes)
}

/// Adds what the shards found besides their scores.
fn add_up(parts: &[Part], report: &mut Report) {
    for Part { note, report: own, .. } in parts {
        report.changes.added.extend_from_slice(&own.changes.added);
        report.changes.removed.extend_from_slice(&own.changes.removed);
        report.changes.edited.extend_from_slice(&own.changes.edited);
        if let Some(departures) = &own.departures {
            report.departures.get_or_insert_default().extend_from_slice(departures);
        }
        report.merged.extend(own.run.clone().map(|id| (id, own.spend.unwrap_or_default())));
        if let Some(spend) = own.spend {
            add_spend(report.spend.get_or_insert_default(), spend);
        }
        if let Some(halt) = &note.halt {
            report.invalidate(format!("shard {}: {halt}", note.shard));
        }
    }
    let mut seen = HashSet::new();
    report.departures.iter_mut().for_each(|all| all.retain(|one| seen.insert(one.to_string())));

    let Note { shard, identity, target, .. } = &parts[0].note;
    report.notes.push(format!("merged from {} shards", shard.count()));
    if identity.sources.is_none() {
        report.notes.push("the shards ran outside git, so their sources were not compared".into());
    }
    let changes = &report.changes;
    if changes.is_out_of_date() || !changes.added.is_empty() || report.verdict == Verdict::Promote {
        suggest_recording(report, &format!("cargo test {target}"));
    }
    if report.changes.is_out_of_date() {
        report.invalidate(out_of_date(&report.changes));
    }
    suggest_rerun(report, &format!("cargo test {target}"));
}

fn add_spend(total: &mut Spend, spend: Spend) {
    total.calls += spend.calls;
    total.remote_calls += spend.remote_calls;
    total.cached_calls += spend.cached_calls;
    total.unpriced_calls += spend.unpriced_calls;
    total.tokens += spend.tokens;
    total.dollars += spend.dollars;
}
