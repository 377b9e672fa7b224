//! The recording that is committed beside the snapshot.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    sync::Arc,
};

use forge_harness_core::whole_file;
use forge_harness_store::{
    journal::ReplayResult,
    recording::{RecordedCase, Recording, RecordingHeader},
};

use super::{NewRecording, trial};
use crate::{
    run::{AsideTrials, EarlyStop, Replays, Runner},
    session::{config::RunConfig, recordings},
};

/// A case's line stays while the agent replays it, so the file changes only where the agent does.
pub fn write(
    config: &RunConfig,
    new: &mut NewRecording,
    runner: &mut Runner,
) -> Result<(), EarlyStop> {
    let (request, path) = (&config.request, config.package.committed_recording());
    let old = Recording::open(&path).ok().map(Arc::new);
    let old_case = |id: &str| old.as_ref()?.case(id);
    let unchanged = old.as_ref().map(|old| unchanged_cases(config, new, old, runner));
    let unchanged = unchanged.transpose()?.unwrap_or_default();

    let skipped = request.skipped.iter().map(|case| (&*case.id, None));
    let run = request.cases.iter().enumerate().map(|(at, case)| (&*case.id, Some(at)));
    let cases = BTreeMap::from_iter(skipped.chain(run)).into_iter().filter_map(|(id, position)| {
        let Some(position) = position else { return old_case(id) };
        let Some(kept) = old_case(id).filter(|_| unchanged.contains(&position)) else {
            return new.case(position);
        };
        let bars = Some(new.bars(id)).filter(|[_, left]| !kept.bars.contains(left));
        Some(RecordedCase { bars: bars.unwrap_or(kept.bars), ..kept })
    });
    let template = old.as_ref().map(|old| old.header.template.clone()).unwrap_or_default();
    let header = RecordingHeader { template, ..RecordingHeader::default() };
    fs::create_dir_all(path.with_file_name(""))?;
    Ok(whole_file::write_with(&path, |file| Recording::write(file, header, cases))?)
}

/// The cases whose `old` trials are young enough, suffice, and are replayed by the agent.
fn unchanged_cases(
    RunConfig { settings, request, .. }: &RunConfig,
    new: &NewRecording,
    old: &Arc<Recording>,
    runner: &mut Runner,
) -> Result<HashSet<usize>, EarlyStop> {
    let is_current = |(case, it): &(usize, RecordedCase)| {
        it.age() < settings.run.recordings_expiry / 2 && it.trials.len() >= new.needed(*case)
    };
    let cases = request.cases.iter().enumerate();
    let ids: Vec<_> = (cases.filter_map(|(at, it)| Some((at, old.case(&it.id)?))))
        .filter(is_current)
        .flat_map(|(case, it)| (0..it.trials.len() as u32).map(move |number| trial(case, number)))
        .collect();
    let replays = Replays::new(recordings::by_number(old.clone(), &request.cases), |_| false);
    let mut replayed = AsideTrials::run(runner, replays, ids.iter().copied())?;
    let mut unchanged: HashSet<_> = ids.iter().map(|id| id.case).collect();
    for id in ids {
        if replayed.get(id)?.and_then(|trial| trial.replay) != Some(ReplayResult::Same) {
            unchanged.remove(&id.case);
        }
    }
    Ok(unchanged)
}
