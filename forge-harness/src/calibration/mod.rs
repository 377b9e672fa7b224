//! Measures a scorer against answers that are labelled good or bad.
//!
//! ```no_run
//! use forge_harness::{calibration::{Labelled, Sample, calibrate}, score::number};
//!
//! let calibration = calibrate("tests/data/graded.jsonl", |row: Labelled| {
//!     Sample::new(number(&row.expected), &row.reply(), row.good)
//! })?;
//! assert!(calibration.kappa() >= 0.9, "{calibration}");
//! # Ok::<(), forge_harness::dataset::DatasetError>(())
//! ```

mod figures;
#[cfg(test)]
mod tests;
mod view;

use std::{env, fmt, panic, path::PathBuf, pin::Pin};

pub use figures::{Calibration, FalseObjections, Mistake};
use forge_harness_agent::Reply;
use forge_harness_core::Digest;
use forge_harness_dataset::DatasetError;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{
    runtime,
    task::{JoinSet, LocalSet},
};

use crate::score::{Scorer, checks};

/// How many samples are scored concurrently.
const IN_FLIGHT: usize = 16;

/// The usual row of a labelled file.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Labelled {
    /// What the agent was asked. Empty where the row has none.
    #[serde(default)]
    pub input: String,
    /// What it answered.
    pub output: String,
    /// What the scorer compares that with. Empty where the row has none.
    #[serde(default)]
    pub expected: String,
    /// Whether the answer should pass.
    pub good: bool,
}

impl Labelled {
    /// The output as a reply to score, with the input as its question.
    pub fn reply(&self) -> Reply {
        let reply = Reply::new(&*self.output);
        if self.input.is_empty() { reply } else { reply.answering(&*self.input) }
    }
}

/// Makes a [`Sample`] of every row of a file or glob, which is read as a task's `cases` are.
///
/// # Errors
///
/// When the rows can't be loaded. A scorer's error only counts as a wrong prediction.
///
/// # Panics
///
/// Within an async runtime, where [`calibrate_async`] is the one to call.
pub fn calibrate<T: DeserializeOwned>(
    pattern: &str,
    sample: impl FnMut(T) -> Sample,
) -> Result<Calibration, DatasetError> {
    let runtime = runtime::Builder::new_current_thread().enable_all().build();
    runtime
        .expect("the system refused to start a runtime")
        .block_on(calibrate_async(pattern, sample))
}

/// Like [`calibrate`], within a tokio runtime.
pub async fn calibrate_async<T: DeserializeOwned>(
    pattern: &str,
    mut sample: impl FnMut(T) -> Sample,
) -> Result<Calibration, DatasetError> {
    let package = env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| ".".into(), PathBuf::from);
    let rows = forge_harness_dataset::load::<T>(&package, pattern, None)?;
    let (local, mut waiting, mut predictions) = (LocalSet::new(), JoinSet::new(), Vec::new());
    let mut unstarted = rows.iter().enumerate();
    loop {
        for (index, row) in unstarted.by_ref().take(IN_FLIGHT - waiting.len()) {
            let sample = sample(row.parse()?);
            waiting.spawn_local_on(async move { (index, sample.0.await) }, &local);
        }
        match local.run_until(waiting.join_next()).await {
            Some(Ok(one)) => predictions.push(one),
            Some(Err(error)) => panic::resume_unwind(error.into_panic()),
            None => break,
        }
    }
    predictions.sort_unstable_by_key(|(index, _)| *index);
    let mut calibration = Calibration::default();
    for (row, (_, prediction)) in rows.iter().zip(predictions) {
        calibration.count(row.place().to_string(), prediction);
    }
    Ok(calibration)
}

/// The label of a good answer. Any other label is an objection.
const GOOD: &str = "good";
const BAD: &str = "bad";

/// A labelled answer, with the scorer's pending prediction for it.
#[must_use]
pub struct Sample(Pin<Box<dyn Future<Output = Predicted>>>);

struct Predicted {
    label: String,
    /// `None` if the scorer broke.
    predicted: Option<String>,
    /// The scorer's reason, or its error.
    why: String,
    digest: Digest,
}

impl Sample {
    /// The scorer should pass the reply if it is `good`. One that makes several checks passes it
    /// when all do.
    pub fn new(scorer: impl Scorer, reply: &Reply, good: bool) -> Self {
        let checks = checks(scorer, reply);
        let label = |good| if good { GOOD } else { BAD }.to_owned();
        Self(Box::pin(async move {
            let (mut made, mut digest) = (Vec::new(), Digest::default());
            for check in checks {
                match check.await {
                    Ok(check) => {
                        digest = digest.join(check.digest);
                        made.push(check);
                    }
                    Err(error) => {
                        let why = error.to_string();
                        return Predicted { label: label(good), predicted: None, why, digest };
                    }
                }
            }
            let deciding = made.into_iter().min_by_key(|check| check.passed);
            let predicted = deciding.as_ref().map(|check| label(check.passed));
            let why = deciding.map(|check| check.why.into_owned()).unwrap_or_default();
            Predicted { label: label(good), predicted, why, digest }
        }))
    }

    /// For a classifier that tells faults apart: it should predict `label`. Both `label` and the
    /// prediction are `good_label` for an answer with no fault.
    pub fn classified(
        predicted: impl Future<Output = forge_harness_agent::Result<String>> + 'static,
        label: &str,
        good_label: &str,
    ) -> Self {
        let good_label = good_label.to_owned();
        let plain = move |label: String| if label == good_label { GOOD.into() } else { label };
        let label = plain(label.into());
        Self(Box::pin(async move {
            let (predicted, why) = match predicted.await {
                Ok(predicted) => (Some(plain(predicted)), String::new()),
                Err(error) => (None, error.to_string()),
            };
            Predicted { label, predicted, why, digest: Digest::default() }
        }))
    }
}

impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample").finish_non_exhaustive()
    }
}
