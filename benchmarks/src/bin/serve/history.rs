//! A made-up history of one suite: a commit a run, and a loop and a job for every ten.

use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use forge_harness_core::{Digest, Spend};
use forge_harness_gate::Verdict;
use forge_harness_store::report::{Checkout, Report};
use forge_harness_team::{
    database::Database,
    fleet::{JobQueue, JobRequest},
    upload::{LoopUpload, RunKind, RunPage, RunUpload, Upload, UploadBody},
};
use serde_json::{Value, json};

const REPO: &str = "example.com/acme/bot";
/// The start of 2026, in milliseconds since 1970.
const START: i64 = 1_767_225_600_000;
const BETWEEN_RUNS: i64 = 4 * 3_600_000;
const WORDS: &str = "the order was shipped on Monday and a refund takes five days unless it is \
    damaged please send your invoice number so that we can check which address your parcel went to";

pub async fn fill(db: &Database, numbers: Range<u32>, cases: u32) -> Result<()> {
    let repo = "bot".parse().map_err(anyhow::Error::msg)?;
    let queue = JobQueue::open(db).await?;
    for number in numbers {
        db.add(run("support", number, cases)?).await?;
        if number % 10 == 0 {
            db.add(improve_loop(number)?).await?;
            queue.add(&repo, &JobRequest::default()).await?;
        }
    }
    Ok(())
}

pub fn case_id(case: u32) -> String {
    format!("questions::row_{case:05}")
}

/// A baseline and a candidate on each case, with transcripts of about 700 bytes. One case in nine is
/// flaky, and one run in ten promotes.
pub fn run(suite: &str, number: u32, cases: u32) -> Result<Upload> {
    let (mut rng, words) = (Rng::with_seed(number.into()), Vec::from_iter(WORDS.split(' ')));
    let mut report = Report::invalid(suite, "not shown to be better or worse".into());
    let mut trials = Vec::new();
    for case in 0..cases {
        let (id, question) = (case_id(case), sentence(&mut rng, &words, 15));
        let is_flaky = case % 9 == 0;
        let count = if is_flaky { 3 } else { 1 };
        let [baseline, candidate] = ["baseline", "candidate"].map(|side| {
            let mut passes = 0;
            for trial in 0..count {
                let passed = if is_flaky { rng.bool() } else { case % 7 != 0 };
                passes += u32::from(passed);
                let score = f64::from(passed);
                let line = json!({
                    "case": id, "side": side, "number": trial, "purpose": "screen", "score": score,
                    "outcome": if passed { "pass" } else { "fail" },
                    "checks": [[1, {"name": "contains", "label": "contains(\"refund\")",
                        "digest": "2c0c0a8e10e6", "score": score, "passed": passed, "why": "looked"}]],
                    "transcript": {"latency_us": rng.u32(400_000..2_000_000), "messages": [
                        {"role": "user", "text": question},
                        {"role": "assistant", "text": sentence(&mut rng, &words, 50)},
                    ]},
                });
                trials.push((case as usize, format!("{line}\n")));
            }
            let score = f64::from(passes) / f64::from(count);
            json!({"passed": passes, "trials": count, "errors": 0, "score": score})
        });
        let kind = if candidate["score"].as_f64() > Some(0.5) { "passed" } else { "known_failure" };
        report.cases.push(serde_json::from_value(json!({
            "id": id, "finding": {"kind": kind}, "red": false, "baseline": baseline,
            "candidate": candidate, "place": format!("tests/questions.jsonl:{case}"),
            "latency_us": [rng.u32(..2_000_000), rng.u32(..2_000_000)], "cost": [0.002, 0.0021],
        }))?);
    }
    let code = Digest::of(number.to_string());
    let branch =
        if number.is_multiple_of(3) { format!("change-{}", number / 12) } else { "main".into() };
    report.checkout =
        Some(Checkout { commit: code.to_string(), branch: Some(branch), ..Checkout::default() });
    (report.package, report.run) = ("bot".into(), Some(format!("run-{number}")));
    report.verdict = if number % 10 == 5 { Verdict::Promote } else { Verdict::Hold };
    report.spend = Some(spend(trials.len() as u64));
    let summary = &mut report.candidate.summary;
    (summary.cases, summary.score) = (cases as usize, Some(0.8 + rng.f64() / 50.0));
    (summary.p95_latency, summary.cost) = (Some(1.8 + rng.f64() / 5.0), Some(0.0021));
    let started = START + i64::from(number) * BETWEEN_RUNS;
    let (committed, subject) = (Some(started), Some(sentence(&mut rng, &words, 6)));
    let page = RunPage { report, trials };
    let run = RunUpload { started, kind: RunKind::Whole, code, committed, subject, page };
    Ok(Upload { repo: REPO.into(), content: UploadBody::Run(Box::new(run)) })
}

/// Twenty iterations, of which every fifth is committed.
fn improve_loop(number: u32) -> Result<Upload> {
    let scores = json!({"visible": 0.8, "held_out": 0.8});
    let iteration = |index: u32| {
        let commit = Digest::of(format!("{number} {index}")).to_string();
        let fate = match index % 5 {
            0 => {
                json!({"kind": "committed", "commit": commit, "scores": scores, "needs_review": index == 5})
            }
            _ => json!({"kind": "discarded", "reason": "it did not help"}),
        };
        let diff = format!("@@ -1,4 +1,8 @@\n{}", format!(" {WORDS}\n+{WORDS}\n").repeat(4));
        json!({"aims": [case_id(0)], "diff": diff, "fate": fate})
    };
    let history = serde_json::from_value(json!({
        "id": format!("20260101T120000.000-{number}"), "package": "bot", "suite": "support",
        "branch": format!("forge/improve-{number}"), "start": "0", "start_scores": scores,
        "iterations": (0..20).map(iteration).collect::<Value>(), "held": 16, "limits": {}, "spent": [],
    }))?;
    let improve = LoopUpload { history, spend: spend(500) };
    Ok(Upload { repo: REPO.into(), content: UploadBody::Loop(Box::new(improve)) })
}

fn sentence(rng: &mut Rng, words: &[&str], length: usize) -> String {
    Vec::from_iter((0..length).map(|_| words[rng.usize(..words.len())])).join(" ")
}

fn spend(calls: u64) -> Spend {
    let mut spend = Spend::default();
    (spend.calls, spend.tokens, spend.dollars) = (calls, calls * 500, calls as f64 * 0.002);
    spend
}
