//! `forge-harness bisect`.

mod history;
mod search;
mod view;

use anyhow::{Context, Result, bail, ensure};
use forge_harness_gate::bisect::Bisection;
use history::{History, Revision};
use search::{Finding, Search};
use serde::Serialize;

use crate::{
    driver::{Sampler, SuiteArgs},
    exit::{self, Exit, say},
    output::to_json,
};

/// Find the commit at which a case's score fell, allowing for noise
#[derive(clap::Args)]
pub struct Args {
    /// The case's id, or a part that no other id has
    case: String,
    /// A revision at which the case did better [default: one is looked for]
    #[arg(long, value_name = "REV")]
    good: Option<String>,
    /// A revision at which it does worse [default: your files as they are]
    #[arg(long, value_name = "REV")]
    bad: Option<String>,
    #[command(flatten)]
    suite: SuiteArgs,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Bisected {
    case: String,
    #[serde(flatten)]
    finding: Finding,
    /// The merges that brought the change in, the innermost last.
    merges: Vec<Revision>,
    /// Whether the search was cut short, as by the budget.
    stopped: bool,
    /// Every revision that was tried.
    tried: Vec<search::Evidence>,
    spend: forge_harness_core::Spend,
}

pub fn run(args: Args) -> Result<Exit> {
    let target = args.suite.choose()?;
    let history = History::open(&target)?;
    let line = history.line(args.good.as_deref(), args.bad.as_deref())?;
    let mut sampler = Sampler::build(target, &args.suite)?;
    let (position, case) = find_case(&sampler, &args.case)?;
    let mut bisection = Bisection::from_oldest(line.len());
    if args.good.is_none() {
        let hint = history.last_recorded(&line, &sampler.description.snapshot, &case);
        bisection = Bisection::stepping_back(line.len(), hint);
    }

    let mut search = Search::new(&mut sampler, position);
    let (mut finding, mut merges) = (search.through(&line, bisection)?, Vec::new());
    // If no branch of a merge has the fall by itself, the merge made it.
    'deeper: while let Finding::Commit { before, after } = &finding {
        for branch in history.merged_branches(&before.revision, &after.revision)? {
            if search.is_stopped() {
                break 'deeper;
            }
            say(&format!("{} is a merge, so its branch is next", after.revision.short()));
            let inner = search.through(&branch, Bisection::from_oldest(branch.len()))?;
            if matches!(inner, Finding::Commit { .. } | Finding::Range { .. }) {
                merges.push(after.revision.clone());
                finding = inner;
                continue 'deeper;
            }
        }
        break;
    }
    let (stopped, tried) = (search.is_stopped(), search.into_evidence());
    let bisected = Bisected { case, finding, merges, stopped, tried, spend: sampler.spent };
    let json = args.json.then(|| to_json(&bisected)).transpose()?;
    exit::print(|out| match json {
        Some(json) => writeln!(out, "{json}"),
        None => view::write(&bisected, out),
    })?;
    ensure!(!stopped, "the search stopped early");
    match bisected.finding {
        Finding::Unmeasured if history.is_shallow() => {
            bail!("no two revisions could be compared; this clone is shallow, so fetch its history")
        }
        Finding::Unmeasured => bail!("no two revisions could be compared"),
        _ => Ok(Exit::Done),
    }
}

/// The position and id of the one case that `words` name.
fn find_case(sampler: &Sampler, words: &str) -> Result<(usize, String)> {
    const SHOWN: usize = 10;
    let ids = || sampler.description.cases.iter().map(|case| &*case.id).enumerate();
    let mut found: Vec<_> = ids().filter(|(_, id)| *id == words).collect();
    if found.is_empty() {
        found.extend(ids().filter(|(_, id)| id.contains(words)));
    }
    let shown: Vec<_> = found.iter().take(SHOWN).map(|(_, id)| *id).collect();
    ensure!(found.len() < 2, "{} cases match; choose one:\n{}", found.len(), shown.join("\n"));
    let found = found.pop().map(|(position, id)| (position, id.into()));
    found.with_context(|| format!("no case matches `{words}`; the suite's `--list` names them"))
}
