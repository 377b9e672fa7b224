//! A suite split over machines that can't talk to one another.
//!
//! What a shard plans depends on its own cases alone. The gate of the merged run tests each case at
//! the same level as its shard did, so it asks for no trial that the shards did not run.

use std::{fmt, num::NonZeroU16, str::FromStr};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// One slice of a suite, written `2/8`. Which slice a case is in depends on its id alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    count: NonZeroU16,
    index: u16,
}

/// Text that names no shard.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a shard such as 2/8, counting from 1, not `{0}`")]
pub struct ShardError(String);

impl Shard {
    /// Every shard of a suite that is split `count` ways.
    pub fn all(count: NonZeroU16) -> impl Iterator<Item = Self> {
        (0..count.get()).map(move |index| Self { count, index })
    }

    /// How many shards there are.
    pub fn count(self) -> NonZeroU16 {
        self.count
    }

    /// Whether the case with this id is in it.
    pub fn holds(self, id: &str) -> bool {
        index_of(id, self.count) == self.index
    }
}

fn index_of(id: &str, count: NonZeroU16) -> u16 {
    (xxh3_64(id.as_bytes()) % u64::from(count.get())) as u16
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let parse = || {
            let (number, count) = text.trim().split_once('/')?;
            let (number, count): (NonZeroU16, _) = (number.parse().ok()?, count.parse().ok()?);
            (number <= count).then(|| Self { count, index: number.get() - 1 })
        };
        parse().ok_or_else(|| ShardError(text.into()))
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index + 1, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

/// A gate's part in a sharded run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharding {
    /// The run is not sharded.
    #[default]
    Off,
    /// The gate has one shard's cases. It rejects only what the merged run is sure to reject, and
    /// does not test the suite's score.
    Slice(Shard),
    /// The gate has the cases of this many shards, and is given their trials.
    Merged(NonZeroU16),
}

impl Sharding {
    /// How many shards split the error rate of single cases.
    pub(crate) fn count(self) -> u16 {
        match self {
            Self::Off => 1,
            Self::Slice(shard) => shard.count.get(),
            Self::Merged(count) => count.get(),
        }
    }

    pub(crate) fn is_slice(self) -> bool {
        matches!(self, Self::Slice(_))
    }

    /// The index of a case's family: the cases whose tests share one part of the error rate. That
    /// is all of them, except that in a merged run each shard's cases are a family.
    pub(crate) fn family(self, id: &str) -> usize {
        if let Self::Merged(count) = self { index_of(id, count).into() } else { 0 }
    }
}
