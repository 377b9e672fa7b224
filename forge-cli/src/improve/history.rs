//! What a loop has tried and decided.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use forge_harness_core::{Spend, version, whole_file};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    binary::Suite,
    git::Git,
    ledger::{LEDGER, Ledger},
    site,
};

const FORMAT: u32 = 1;
const LOOPS: &str = "loops";
pub(super) const FILE: &str = "history.json";

/// One loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    /// When it started, which is also the name of its folder.
    pub id: String,
    /// The suite's package.
    pub package: String,
    /// The suite's name.
    pub suite: String,
    /// The branch that holds its commits.
    pub branch: String,
    /// The commit that it started from.
    pub start: String,
    /// The scores there, once they are recorded.
    pub start_scores: Option<Scores>,
    /// The finished iterations. The first has the number 1.
    pub iterations: Vec<Iteration>,
    /// The number of the last iteration whose commit is on the branch, or 0. Only a loop of 0.1.0
    /// can have later commits, which wait for their held-out check.
    pub held: usize,
    /// What it had spent once the start was recorded, and then after each iteration.
    pub spent: Vec<Spend>,
    pub(super) limits: Limits,
}

/// The limits of a whole loop, as far as they were given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Proposals.
    pub iterations: Option<usize>,
    /// Model calls.
    pub calls: Option<u64>,
    /// Dollars.
    pub dollars: Option<f64>,
    /// Written as in `30m`.
    #[serde(with = "spoken")]
    pub time: Option<Duration>,
    /// Characters added to the spec.
    pub growth: Option<usize>,
}

/// A time as people write it.
pub(crate) mod spoken {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    pub fn serialize<S: Serializer>(time: &Option<Duration>, to: S) -> Result<S::Ok, S::Error> {
        time.map(|time| humantime::format_duration(time).to_string()).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
        let parse = |text: String| humantime::parse_duration(&text).map_err(D::Error::custom);
        Option::deserialize(from)?.map(parse).transpose()
    }
}

/// A spec's recorded scores.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    /// Of the visible cases.
    pub visible: f64,
    /// Of the held-out ones, if there are any.
    pub held_out: Option<f64>,
}

/// One proposal, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Iteration {
    /// The ids of the cases that it aimed at.
    pub aims: Vec<String>,
    /// Its edit as a unified diff. A malformed proposal has none.
    pub diff: Option<String>,
    /// The share of the error rate that its gate spent, if it came that far.
    pub share: Option<f64>,
    /// What came of it.
    pub fate: Fate,
}

/// What came of a proposal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fate {
    /// It is on the branch.
    Committed {
        /// The commit.
        commit: String,
        /// Its recorded scores.
        scores: Scores,
        /// Whether it was promoted with regressions, which a person should look at.
        needs_review: bool,
    },
    /// A loop of 0.1.0 committed it, and took it back when the held-out cases got worse.
    Reverted {
        /// The commit, which is on no branch now.
        commit: String,
    },
    /// It was malformed or lost on its scores.
    Discarded {
        /// Why.
        reason: String,
    },
    /// It broke a rule and was never run. Its diff may hold an answer, so no proposer sees that.
    Refused {
        /// Why.
        reason: String,
    },
}

impl History {
    pub(super) fn new(id: String, suite: &Suite, branch: String, start: String) -> Self {
        Self {
            id,
            package: suite.package.clone(),
            suite: suite.name_in_runs.clone(),
            branch,
            start,
            start_scores: None,
            iterations: Vec::new(),
            held: 0,
            spent: Vec::new(),
            limits: Limits::default(),
        }
    }

    /// The id of a loop that starts at this time.
    pub fn id_at(time: SystemTime) -> String {
        humantime::format_rfc3339_millis(time).to_string().replace(['-', ':', 'Z'], "")
    }

    /// Where the repository at `root` keeps the loop with this id.
    pub fn folder(root: &Path, id: &str) -> Result<PathBuf> {
        Ok(site::home(&Git::at(root))?.join(LOOPS).join(id))
    }

    /// Every loop of the repository that `folder` is in, oldest first, each after its own folder.
    pub fn all(folder: &Path) -> Result<Vec<(PathBuf, Self)>> {
        let mut all = Vec::new();
        for folder in Self::folders(folder)? {
            all.extend(Self::read(&folder)?.map(|history| (folder, history)));
        }
        Ok(all)
    }

    /// The folders of those loops, unread.
    pub fn folders(folder: &Path) -> Result<Vec<PathBuf>> {
        let loops = fs::read_dir(site::home(&Git::at(folder))?.join(LOOPS));
        let folders = loops.into_iter().flatten().flatten().map(|entry| entry.path());
        let mut folders: Vec<_> = folders.filter(|folder| folder.join(FILE).exists()).collect();
        folders.sort();
        Ok(folders)
    }

    /// The files that [`read`](Self::read) and [`spend`](Self::spend) read.
    pub(crate) const FILES: [&str; 2] = [FILE, LEDGER];

    /// What the loop that has this folder has spent in all.
    pub fn spend(folder: &Path) -> Result<Spend> {
        Ok(Ledger::read(folder)?.spend)
    }

    /// The one in a loop's folder, if it has begun.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        load(&folder.join(FILE))
    }

    pub(super) fn save(&self, folder: &Path) -> Result<()> {
        save(&folder.join(FILE), self)
    }

    /// The number of the last iteration that stands committed, or 0.
    pub fn head(&self) -> usize {
        let committed = |it: &Iteration| matches!(it.fate, Fate::Committed { .. });
        self.iterations.iter().rposition(committed).map_or(0, |index| index + 1)
    }

    /// The commit and scores that stood after this many iterations.
    pub fn after(&self, iterations: usize) -> (&str, Option<Scores>) {
        let last = self.iterations.iter().take(iterations).rev().find_map(|it| match &it.fate {
            Fate::Committed { commit, scores, .. } => Some((commit.as_str(), Some(*scores))),
            _ => None,
        });
        last.unwrap_or((&self.start, self.start_scores))
    }

    pub(super) fn made(&self, id: &str) -> bool {
        self.iterations.iter().any(|it| {
            matches!(&it.fate, Fate::Committed { commit, .. } | Fate::Reverted { commit } if commit == id)
        })
    }

    /// Adds a finished iteration, after which the loop has spent `spent` in all.
    pub(super) fn push(&mut self, iteration: Iteration, spent: Spend) {
        self.iterations.push(iteration);
        self.spent.push(spent);
        self.held = self.head();
    }

    /// Goes back to before the first commit that waits for its held-out check. The loop then
    /// decides on those proposals again, from the trials that it has.
    pub(super) fn reopen_unchecked(&mut self) {
        while self.head() > self.held {
            self.spent.truncate(self.head());
            self.iterations.truncate(self.head() - 1);
        }
    }
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

pub(super) fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(&Versioned { format: FORMAT, content })?;
    (fs::create_dir_all(path.with_file_name("")))
        .and_then(|()| whole_file::write(path, json))
        .with_context(|| format!("can't write {}", path.display()))
}

pub(super) fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || {
        let json = match fs::read_to_string(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        version::check(&json, FORMAT)?;
        anyhow::Ok(Some(serde_json::from_str(&json)?))
    };
    read().with_context(|| format!("can't read {}", path.display()))
}
