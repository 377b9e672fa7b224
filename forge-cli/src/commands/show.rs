use std::{
    collections::BTreeSet,
    io::{self, Write},
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::{Arguments, Message, review::Review};
use forge_harness_store::{
    escape,
    journal::{Divergence, Journal, Outcome, RequestParts, Stop, TrialRecord},
    report::{Evidence, TrialExcerpt},
    run::FoundRun,
};

use crate::exit::{self, Exit};

/// Print one case's trials, with their checks and whole transcripts
#[derive(clap::Args)]
pub struct Args {
    /// The case's id, or a part that only it has
    case: String,
    /// The run: an id, `last`, or the path of its folder or report.json
    #[arg(long, default_value = "last")]
    run: String,
    /// Print each request that a trial sent to a model
    #[arg(long)]
    requests: bool,
    /// Print each trial as a line of JSON, as the journal holds it
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let run = FoundRun::find(&args.run)?;
    let folder = run.folder.path().display();
    let journal = run.journal_path()?;
    let mut journal =
        Journal::open(&journal.with_context(|| {
            format!("{folder} has no journal.jsonl, which holds the transcripts")
        })?)?;
    let mut found = Vec::new();
    while let Some((offset, trial)) = journal.next_of(|case| case.contains(&args.case))? {
        found.push((trial.case, (trial.variant, trial.side as u8, trial.number), offset));
    }
    ensure!(
        !(found.is_empty() && run.folder.is_pruned()),
        "{folder} has no trial of `{}`; it was pruned, which empties a long journal",
        args.case
    );
    let id = choose(&args.case, found.iter().map(|(id, ..)| &**id).collect())?.to_owned();
    found.retain(|(case, ..)| **case == id);
    let report = run.folder.read_report().ok();
    found.sort_by(|a, b| a.1.cmp(&b.1));
    exit::print(|out| {
        if !args.json {
            writeln!(out, "case {}", escape::line(&id))?;
            let case = report.iter().flat_map(|it| &it.cases).find(|case| *case.result.id == id);
            case.and_then(|case| case.evidence.as_ref())
                .map_or(Ok(()), |it| write_evidence(out, it))?;
        }
        for (.., offset) in found {
            let trial = journal.trial(offset)?;
            match args.json {
                true => writeln!(out, "{}", escape::json(&serde_json::to_string(&trial)?))?,
                false => write_trial(out, &trial, args.requests)?,
            }
        }
        Ok(())
    })?;
    Ok(Exit::Done)
}

/// Which of the matching case `ids` the user means: the one that equals `name`, or else the only one
/// that ends in `::name`, or else the only one at all.
pub fn choose<'a>(name: &str, ids: BTreeSet<&'a str>) -> Result<&'a str> {
    let end = format!("::{name}");
    let ending: Vec<_> = ids.iter().copied().filter(|id| id.ends_with(&end)).collect();
    let all: Vec<_> = ids.iter().copied().collect();
    match (ids.get(name), &ending[..], &all[..]) {
        (Some(id), ..) | (_, [id], _) | (.., [id]) => Ok(id),
        (.., []) => bail!("no case has `{name}` in its id"),
        _ => bail!("`{name}` fits {} cases:\n{}", all.len(), all[..all.len().min(10)].join("\n")),
    }
}

/// The two answers, what the candidate sent, and where that first differs from the baseline's.
fn write_evidence(out: &mut dyn Write, evidence: &Evidence) -> io::Result<()> {
    let answer = |trial: &Option<TrialExcerpt>| trial.as_ref()?.answer.clone();
    let fields = [
        ("baseline", answer(&evidence.baseline)),
        ("candidate", answer(&evidence.candidate)),
        ("sent", evidence.sent.clone()),
    ];
    for (label, text) in fields {
        text.iter().try_for_each(|text| field(out, label, text))?;
    }
    evidence.divergence.iter().try_for_each(|it| write_divergence(out, it))
}

fn write_divergence(out: &mut dyn Write, divergence: &Divergence) -> io::Result<()> {
    field(out, "change", &divergence.with_diff())
}

fn write_trial(out: &mut dyn Write, trial: &TrialRecord, with_requests: bool) -> io::Result<()> {
    let agent = trial.variant.as_ref().map_or(trial.side.to_string(), |it| format!("variant {it}"));
    let outcome = match trial.outcome {
        Outcome::Pass => "pass",
        Outcome::Fail => "fail",
        Outcome::Error => "error",
    };
    let transcript = &trial.transcript;
    let mut facts = vec![outcome.to_owned()];
    facts.extend(trial.score.map(|score| format!("score {score:.2}")));
    facts.push(format!("{:.1?}", transcript.latency));
    facts.extend(transcript.usage().map(|usage| format!("{} tokens", usage.total())));
    facts.extend(transcript.cost().map(|cost| format!("${cost:.6}")));
    facts.extend(trial.replay.as_ref().map(|_| "replayed".into()));
    let (agent, number) = (escape::line(&agent), trial.number + 1);
    writeln!(out, "\n---- {agent}, trial {number}: {} ----", facts.join(", "))?;

    trial.divergence().into_iter().try_for_each(|it| write_divergence(out, it))?;
    for exchange in trial.exchanges.iter().filter(|_| with_requests) {
        let label = if exchange.auxiliary { "other sent" } else { "sent" };
        field(out, label, &RequestParts::of(&exchange.address, &exchange.request).to_string())?;
    }
    let (mut answers, mut reviews) = (0, transcript.reviews.iter().peekable());
    for message in &transcript.messages {
        if let Message::Assistant { .. } = message {
            while let Some(review) = reviews.next_if(|review| review.after <= answers) {
                write_review(out, review)?;
            }
            answers += 1;
        }
        write_message(out, message)?;
    }
    reviews.try_for_each(|review| write_review(out, review))?;
    for (_, check) in &trial.checks {
        let why = if check.why.is_empty() { "" } else { ": " };
        let label = if check.passed { "passed" } else { "FAILED" };
        field(out, label, &format!("{}{why}{}", check.label, check.why))?;
    }
    match &trial.stop {
        Some(Stop::Failed { why, .. }) => field(out, "stopped", why),
        Some(Stop::Error { why, .. }) => field(out, "error", why),
        None => Ok(()),
    }
}

fn write_message(out: &mut dyn Write, message: &Message) -> io::Result<()> {
    match message {
        Message::System { text } => field(out, "system", text),
        Message::User { text, attachments } => {
            field(out, "user", text)?;
            attachments.iter().try_for_each(|file| field(out, "attached", file.name()))
        }
        Message::Assistant { text, tool_calls, reasoning } => {
            reasoning.iter().try_for_each(|text| field(out, "reasoning", text))?;
            if !text.is_empty() || tool_calls.is_empty() {
                field(out, "agent", text)?;
            }
            tool_calls.iter().try_for_each(|call| match &call.arguments {
                Arguments::Json(json) => field(out, "call", &format!("{} {json}", call.name)),
                Arguments::Malformed(text) => field(out, "call", &format!("{} {text}", call.name)),
            })
        }
        Message::Tool { text, failed: false, .. } => field(out, "tool", text),
        Message::Tool { text, failed: true, .. } => field(out, "tool error", text),
    }
}

fn write_review(out: &mut dyn Write, review: &Review) -> io::Result<()> {
    if review.withheld() {
        field(out, "guard", "withheld the next message")?;
        write_message(out, &review.message)?;
    }
    review.objections.iter().try_for_each(|objection| field(out, "objection", &objection.why))?;
    review.opinions.iter().try_for_each(|opinion| {
        let finding = match &opinion.finding {
            Ok(finding) => serde_json::to_string(finding)?,
            Err(error) => format!("error: {error}"),
        };
        field(out, "verifier", &format!("{}: {finding}", opinion.verifier))
    })
}

fn field(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    writeln!(out, "{label:>10} | {}", escape::block(text, 11))
}
