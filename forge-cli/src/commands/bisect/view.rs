//! A search's result as text.

use std::io::{self, Write};

use forge_harness_core::Spend;
use forge_harness_store::{escape, view};

use super::{
    Bisected,
    history::Revision,
    search::{Evidence, Finding},
};

/// How many of a range's revisions are listed.
const SHOWN: usize = 20;

pub fn write(bisected: &Bisected, out: &mut dyn Write) -> io::Result<()> {
    let Bisected { case, finding, merges, tried, spend, .. } = bisected;
    let sides = |before: &Evidence, after: &Evidence| {
        [
            format!("  before  {}", with_results(before)),
            format!("  after   {}", with_results(after)),
        ]
    };
    let mut lines = Vec::new();
    match finding {
        Finding::Commit { before, after } => {
            lines.push(match after.revision.commit {
                Some(_) => format!("{case} fell at {}", named(&after.revision)),
                None => format!("{case} fell with your uncommitted edits"),
            });
            lines.extend(sides(before, after));
        }
        Finding::Range { before, after, suspects } => {
            let count = suspects.len();
            lines.push(format!("{case} fell at one of {count} revisions, not shown which"));
            lines.extend(sides(before, after));
            lines.extend(suspects.iter().take(SHOWN).map(|it| format!("  maybe   {}", named(it))));
            lines.extend((count > SHOWN).then(|| format!("  and {} later ones", count - SHOWN)));
        }
        Finding::NoFall { bad } if bad.scores.iter().all(|&score| score >= 1.0) => {
            lines.push(format!(
                "{case} has not fallen: it passed every trial at {}",
                bad.revision.short()
            ));
        }
        Finding::NoFall { bad } => {
            let bad = bad.revision.short();
            lines.push(format!("{case} is not shown to do worse at {bad} than it did earlier"));
            lines.push(
                "Every revision ran today's task and checks, with today's variables and models. \
                 If the case used to pass, look at those."
                    .into(),
            );
        }
        Finding::Unmeasured => lines.push(format!("too little of {case} was measured to tell")),
    }
    lines.extend(merges.iter().rev().map(|merge| format!("  merged  {}", named(merge))));
    lines.extend([String::new(), "tried, in this order:".into()]);
    lines.extend(tried.iter().map(|evidence| format!("  {}", with_results(evidence))));
    lines.extend((*spend != Spend::default()).then(|| format!("spent: {}", view::spend(spend))));
    lines.iter().try_for_each(|line| writeln!(out, "{}", escape::line(line)))
}

fn named(revision: &Revision) -> String {
    format!("{} ({})", revision.short(), escape::clip(&revision.subject, 60))
}

fn with_results(evidence: &Evidence) -> String {
    format!("{}: {}", named(&evidence.revision), evidence.summary())
}
