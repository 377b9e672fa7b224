//! What the command line and `FORGE_SHARD` ask of a run.

use std::{env, num::NonZeroUsize, sync::Arc};

use forge_harness_core::Digest;
use forge_harness_gate::{Shard, ShardError};

use crate::{
    capture::CaptureMode,
    suite::{Invalid, SuiteCase},
};

/// The cases to run, and how.
pub struct RunRequest {
    pub cases: Vec<Arc<SuiteCase>>,
    /// Whether the command line chose other cases than the default ones.
    pub partial: bool,
    /// The shard that the cases were cut down to.
    pub slice: Option<Slice>,
    /// The suite's other cases.
    pub skipped: Vec<Arc<SuiteCase>>,
    /// Whether it asks for certain cases only, and so does not mind removed ones.
    pub names_cases: bool,
    pub test_threads: Option<NonZeroUsize>,
    /// The seed of the order in which to run the cases.
    pub shuffle: Option<u64>,
    pub output: CaptureMode,
}

impl RunRequest {
    /// A digest of the cases' ids, unless they are the whole suite.
    pub(super) fn selection(&self) -> Option<Digest> {
        let ids = || self.cases.iter().fold(Digest::default(), |all, case| all.and(&*case.id));
        (self.partial || self.slice.is_some()).then(ids)
    }
}

/// The part of a suite that `FORGE_SHARD` asks for.
pub struct Slice {
    pub shard: Shard,
    /// Where in the whole suite each of its cases is.
    pub(super) positions: Vec<usize>,
    /// How many cases the whole suite has.
    pub suite_cases: usize,
    /// Covers all of them, with their marks.
    pub(super) suite_digest: Digest,
}

impl Slice {
    pub fn from_env() -> Result<Option<Self>, Invalid> {
        let Some(text) = env::var_os("FORGE_SHARD").filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let shard = text.to_string_lossy().parse();
        let shard = shard.map_err(|error: ShardError| Invalid(format!("FORGE_SHARD: {error}")))?;
        let (positions, suite_cases, suite_digest) = Default::default();
        Ok(Some(Self { shard, positions, suite_cases, suite_digest }))
    }

    /// Takes note of the suite's next case, and says whether it is in the slice.
    pub fn admit(&mut self, case: &Arc<SuiteCase>) -> bool {
        let (digest, marks) = (&mut self.suite_digest, case.for_gate());
        *digest = digest.and(&*case.id).join(case.digest()).and([u8::from(marks.held_out)]);
        *digest = marks.tags.iter().fold(*digest, |digest, tag| digest.and(&**tag));
        let held = self.shard.holds(&case.id);
        self.positions.extend(held.then_some(self.suite_cases));
        self.suite_cases += 1;
        held
    }
}
