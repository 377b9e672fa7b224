//! Uploads of the suite `support`, made without running anything.

use forge_harness::agent::{Message, Transcript};
use forge_harness_core::{Digest, Spend};
use forge_harness_gate::Verdict;
use forge_harness_store::report::{Checkout, Report};
use forge_harness_team::upload::{LoopUpload, RunKind, RunPage, RunUpload, Upload, UploadBody};
use serde_json::{Value, json};

pub const REPO: &str = "example.com/acme/bot";
/// The start of 2027, in milliseconds since 1970.
pub const START: i64 = 1_798_761_600_000;

/// A whole run that holds, started `minute` minutes into 2027, of a clean `commit` on main. `cases`
/// has each one's passes and trials, as in `a=3/3 b=0/1`.
pub fn run(minute: i64, commit: &str, cases: &str) -> RunUpload {
    let mut report = Report::invalid("support", "no change".into());
    report.package = "bot".into();
    report.run = Some(format!("run-{minute}"));
    report.verdict = Verdict::Hold;
    let branch = Some("main".into());
    report.checkout = Some(Checkout { commit: commit.into(), branch, ..Checkout::default() });
    let (summary, mut sum) = (&mut report.candidate.summary, 0.0);
    for case in cases.split(' ') {
        let (id, counts) = case.rsplit_once('=').unwrap();
        let (passed, trials) = counts.split_once('/').unwrap();
        let [passed, trials]: [u32; 2] = [passed, trials].map(|count| count.parse().unwrap());
        let score = f64::from(passed) / f64::from(trials);
        let kind = if passed * 2 > trials { "passed" } else { "known_failure" };
        let case = json!({
            "id": id, "finding": {"kind": kind}, "red": false, "place": "", "latency_us": [null, null],
            "candidate": {"passed": passed, "trials": trials, "errors": 0, "score": score},
        });
        report.cases.push(serde_json::from_value(case).unwrap());
        summary.cases += 1;
        summary.passed += usize::from(kind == "passed");
        sum += score;
    }
    summary.score = Some(sum / summary.cases as f64);
    RunUpload {
        started: START + minute * 60_000,
        kind: RunKind::Whole,
        code: Digest::of(commit),
        committed: None,
        subject: None,
        page: RunPage { report, trials: Vec::new() },
    }
}

/// The same run on another branch.
pub fn on(branch: &str, mut run: RunUpload) -> RunUpload {
    run.page.report.checkout.as_mut().unwrap().branch = Some(branch.into());
    run
}

/// These calls, at a hundred tokens and a cent each.
pub fn spend(calls: u64) -> Spend {
    let mut spend = Spend::default();
    (spend.calls, spend.tokens, spend.dollars) = (calls, calls * 100, calls as f64 / 100.0);
    spend
}

/// A loop with an iteration for each word: `committed`, `flagged`, `reverted`, `discarded` or
/// `refused`. Its start and each iteration take ten calls, and iteration 2 makes `commit-2`.
pub fn improve_loop(fates: &str) -> LoopUpload {
    let iteration = |(kind, number): (&str, u32)| {
        let fate = json!({
            "kind": if kind == "flagged" { "committed" } else { kind },
            "commit": format!("commit-{number}"),
            "scores": {"visible": 0.5 + f64::from(number) / 16.0, "held_out": 0.5},
            "needs_review": kind == "flagged",
            "reason": "it fixed nothing",
        });
        json!({"aims": ["a"], "diff": format!("@@ -1 +1 @@\n-Old.\n+Rule {number}.\n"), "fate": fate})
    };
    let iterations: Vec<Value> = fates.split_whitespace().zip(1..).map(iteration).collect();
    let held = iterations.iter().rposition(|it| it["fate"]["kind"] == "committed");
    let spent: Vec<_> = (1..=iterations.len() as u64 + 1).map(|step| spend(step * 10)).collect();
    let history = json!({
        "id": "20270101T120000.000", "package": "bot", "suite": "support", "branch": "forge/improve",
        "start": "commit-0", "start_scores": {"visible": 0.5, "held_out": 0.5}, "limits": {},
        "iterations": iterations, "held": held.map_or(0, |index| index + 1), "spent": spent,
    });
    LoopUpload { history: serde_json::from_value(history).unwrap(), spend: spent[spent.len() - 1] }
}

pub fn of_run(run: RunUpload) -> Upload {
    Upload { repo: REPO.into(), content: UploadBody::Run(Box::new(run)) }
}

pub fn of_loop(improve: LoopUpload) -> Upload {
    Upload { repo: REPO.into(), content: UploadBody::Loop(Box::new(improve)) }
}

/// A case's id, its question, the answer, and whether that passed.
pub type Trial<'a> = (&'a str, &'a str, &'a str, bool);

/// A [`run`] with one trial a case.
pub fn with_trials(minute: i64, commit: &str, trials: &[Trial]) -> RunUpload {
    let cases: Vec<_> = trials.iter().map(|it| format!("{}={}/1", it.0, u8::from(it.3))).collect();
    let mut run = run(minute, commit, &cases.join(" "));
    run.page.trials = trials.iter().map(journal_line).enumerate().collect();
    run
}

fn journal_line(&(case, question, answer, passed): &Trial) -> String {
    let mut transcript = Transcript::default();
    transcript.messages.extend([Message::user(question), Message::assistant(answer)]);
    let (outcome, score) = if passed { ("pass", 1.0) } else { ("fail", 0.0) };
    let check = json!({
        "name": "contains", "label": "contains(\"the expected words\")", "digest": Digest::of(case),
        "score": score, "passed": passed, "why": "not found",
    });
    let trial = json!({
        "case": case, "side": "candidate", "number": 0, "purpose": "screen", "outcome": outcome,
        "score": score, "checks": [[1, check]], "transcript": transcript,
    });
    format!("{trial}\n")
}
