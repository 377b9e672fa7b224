//! A loop that runs for somebody else, who keeps its folder and may resume it on another machine.

use std::path::Path;

use anyhow::{Result, ensure};
use forge_harness::agent::calls::Budget;
use serde::{Deserialize, Serialize};

use super::{
    History, Limits, Options,
    climb::ITERATIONS,
    git::Git,
    history,
    lab::Limit,
    proposer::Proposer,
    site::Site,
    start::{Ready, locate},
};

/// The old name.
pub type Lasting = forge_harness_store::loops::PermanentError;

/// The old constructor.
#[allow(non_snake_case)]
pub fn Lasting(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Lasting {
    Lasting::new(cause)
}

/// A loop to begin or to resume, from `HEAD` of the current folder's repository.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assignment {
    /// Its [`History::id`].
    pub id: String,
    /// Its branch.
    pub branch: String,
    /// The suite, its build and the proposer. Their limits play no part.
    pub options: Options,
    /// The limits of whoever runs it. Those that are left out have the command's defaults.
    pub allowed: Limits,
    /// The limits of whoever asked for it, which can only lower those.
    pub asked: Limits,
}

impl Assignment {
    /// Fails if these options and the environment make no proposer.
    pub fn check_proposer(options: &Options) -> Result<()> {
        Proposer::choose(options).map(drop)
    }

    /// Runs the loop, and says why it stopped. It calls `checkpoint` before each batch of trials
    /// and after each decision, and goes on only if that succeeds.
    pub fn carry_out(self, checkpoint: fn() -> Result<()>) -> Result<String> {
        let proposer = Proposer::choose(&self.options)?;
        let (mut claim, suite) = locate(&self.options)?;
        claim.keeps_tree = true;
        let folder = History::folder(&claim.user, &self.id)?;
        let start = Git::at(&claim.user).resolve("HEAD")?;
        let site = Site::prepare(claim, &suite, &start, &self.options)?;
        let mut history = history::new(self.id, &suite, self.branch, start);
        if let Some(History { start_scores, iterations, held, spent, .. }) = History::read(&folder)?
        {
            history = History { start_scores, iterations, held, spent, ..history };
            refuse_other_changes(&site, &history).map_err(Lasting)?;
        }
        let iterations = lower(self.allowed.iterations.or(Some(ITERATIONS)), self.asked.iterations);
        let limits = Limits { iterations, ..self.allowed };
        let ready = Ready::new(site, proposer, limits).map_err(Lasting)?;
        history.limits = narrow(limits, self.asked, ready.settings.budget);
        let mut climb = ready.start(folder, history)?;
        climb.lab.checkpoint = checkpoint;
        climb.run().or_else(|error| Ok(error.downcast::<Limit>()?.reached().into()))
    }
}

/// The commits of an earlier start came from elsewhere, and will be published as this loop's.
fn refuse_other_changes(site: &Site, history: &History) -> Result<()> {
    let mut parent = &*history.start;
    for number in 1..=history.iterations.len() {
        let commit = history.after(number).0;
        if commit == parent {
            continue;
        }
        let foreign = || format!("the loop's history names a commit that no loop makes: {commit}");
        ensure!(site.git.resolve(commit)? == commit, foreign());
        let parents = site.git.run("rev-parse", &[&format!("{commit}^@")])?;
        let changed = site.git.run("diff-tree -r -z --name-only", &[&parent, &commit])?;
        let is_ours = |path| [&site.spec, &site.snapshot].iter().any(|it| *it == Path::new(path));
        ensure!(parents == parent && changed.split_terminator('\0').all(is_ours), foreign());
        parent = commit;
    }
    Ok(())
}

fn narrow(allowed: Limits, asked: Limits, suite: Budget) -> Limits {
    // Any limit on calls lifts the default one on remote calls.
    let calls = allowed.calls.or(suite.calls).or(asked.calls.and(Some(Budget::REMOTE_CALLS)));
    Limits {
        calls: lower(calls, asked.calls),
        dollars: lower(allowed.dollars.or(suite.dollars), asked.dollars),
        time: lower(allowed.time, asked.time),
        ..allowed
    }
}

fn lower<T: PartialOrd>(allowed: Option<T>, asked: Option<T>) -> Option<T> {
    match (allowed, asked) {
        (Some(allowed), Some(asked)) if asked < allowed => Some(asked),
        (allowed, asked) => allowed.or(asked),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_asked_for_lowers_a_budget_and_never_raises_it() {
        let calls = |allowed, suite, asked| {
            let limits = |calls| Limits { calls, ..Limits::default() };
            narrow(limits(allowed), limits(asked), Budget { calls: suite, ..Budget::default() })
                .calls
        };
        assert_eq!(calls(Some(50), Some(10), None), Some(50));
        assert_eq!(calls(Some(50), Some(10), Some(20)), Some(20));
        assert_eq!(calls(Some(50), None, Some(99)), Some(50));
        assert_eq!(calls(None, Some(10), Some(99)), Some(10));
        assert_eq!(calls(None, None, Some(u64::MAX)), Some(Budget::REMOTE_CALLS));
        assert_eq!(calls(None, None, None), None);
    }
}
