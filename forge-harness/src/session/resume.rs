//! Going on with an earlier run, and making sure that it is still the same run.

use std::{
    collections::HashSet,
    env, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use forge_harness_agent::{Message, Spec, calls::Spend};

use super::Session;
use crate::{
    Digest,
    gate::Policy,
    run::{Header, Inputs, Journal, Outcome, TrialRecord, Writer},
    suite::Case,
};

/// What an agent outside the test binary is likely to be made of.
const SOURCES: &str = "py js mjs cjs ts sh rb go md yaml yml toml j2 jinja prompt";

pub fn inputs(
    cases: &[Arc<Case>],
    spec: Option<&Spec>,
    gate: &Policy,
    afresh: bool,
) -> io::Result<Inputs> {
    let Policy { rounds, reruns, record_trials, error_rate, .. } = *gate;
    // cargo goes by these too, and reading all of a debug binary would slow every start.
    let binary = fs::metadata(env::current_exe()?)?;
    Ok(Inputs {
        binary: Digest::of_stamp(&binary),
        plan: Digest::of(format!("{rounds:?} {reruns} {record_trials} {error_rate} {afresh}")),
        spec: spec.map(|spec| Digest::of(spec.text())),
        cases: cases
            .iter()
            .fold(Digest::default(), |all, case| all.and(&*case.id).join(case.digest())),
    })
}

impl Session<'_> {
    /// Takes up the trials in this run's folder but for its errors, which get another chance.
    /// Returns the journal to go on with, and what was spent.
    pub(super) fn resume(&mut self, now: &Header) -> io::Result<(Writer, Spend)> {
        let path = self.folder.journal();
        let earlier = Journal::open(&path)?;
        let refuse =
            |why: &str| io::Error::other(format!("{why}; run it afresh, without `resume`"));
        let (then, started) = (earlier.header.inputs, earlier.header.started);
        for (changed, why) in [
            (earlier.header.rescored.is_some(), "it is a rescoring"),
            (then.cases != now.inputs.cases, "its cases, or the choice of them, have changed"),
            // Another plan could leave out a trial that failed.
            (then.plan != now.inputs.plan, "it had other rounds, reruns or INSTA_UPDATE"),
            (then.spec != now.inputs.spec, "the spec has changed"),
            (then.binary != now.inputs.binary, "the test binary has changed"),
        ] {
            if changed {
                return Err(refuse(why));
            }
        }
        // Written aside and then renamed, so that being killed here loses nothing either.
        let fresh = path.with_extension("resumed");
        let writer = Writer::create(&fresh, &earlier.header)?;
        let (mut spend, mut attached) = (Spend::default(), HashSet::new());
        let positions = self.positions();
        for entry in earlier {
            let (_, trial) = entry?;
            spend = trial.spend.filter(|later| later.calls >= spend.calls).unwrap_or(spend);
            if let Some(&case) = positions.get(&trial.case)
                && trial.outcome != Outcome::Error
            {
                attached.extend(attachments(&trial));
                let offset = writer.append(&trial)?;
                self.take_up(case, &trial, offset);
            }
        }
        if let Some(file) = edited_since(&self.package.root, started, &attached) {
            return Err(refuse(&format!("{} has changed", self.package.show(&file))));
        }
        writer.flush()?;
        fs::rename(fresh, path)?;
        Ok((writer, spend))
    }
}

fn attachments(trial: &TrialRecord) -> impl Iterator<Item = String> {
    let attached = trial.transcript.messages.iter().flat_map(|message| match message {
        Message::User { attachments, .. } => attachments.as_slice(),
        _ => &[],
    });
    attached.map(|attachment| attachment.name().to_owned())
}

/// A source file or an attachment under `folder` that is newer than `time`.
fn edited_since(folder: &Path, time: SystemTime, attached: &HashSet<String>) -> Option<PathBuf> {
    fs::read_dir(folder).ok()?.flatten().find_map(|entry| {
        let (path, name) = (entry.path(), entry.file_name().into_string().ok()?);
        if entry.file_type().ok()?.is_dir() {
            let foreign = name.starts_with('.') || ["target", "node_modules"].contains(&&*name);
            return if foreign { None } else { edited_since(&path, time, attached) };
        }
        let ending = name.rsplit_once('.').map(|(_, ending)| ending);
        // The settings are compared by themselves, so that a budget can be raised.
        let is_source = SOURCES.split(' ').any(|it| Some(it) == ending) && name != "forge.toml";
        let matters = is_source || attached.contains(&name);
        (matters && fs::metadata(&path).ok()?.modified().ok()? > time).then_some(path)
    })
}
