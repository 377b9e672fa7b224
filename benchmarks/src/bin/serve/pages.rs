//! What is timed: each page as the requests that a browser makes for it, and each call alone.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{User, history};

/// Requests, in steps. Those of a step are made at once, when the step before has ended.
pub struct Timed {
    pub name: String,
    pub steps: Vec<Vec<String>>,
}

/// Each page's steps after the first, which is always the page itself.
const PAGES: &[(&str, &[&[&str]])] = &[
    ("suites", &[&["/api/suites", "/api/runs?limit=8"]]),
    (
        "a suite",
        &[
            &["/api/suites/{suite}"],
            &[
                "/api/suites/{suite}/trend?limit=100",
                "/api/suites/{suite}/cases",
                "/api/suites/{suite}/flaky?limit=6",
                "/api/runs?suite=support&limit=8",
                "/api/loops?suite=support&limit=8",
                "/api/spend?suite=support",
            ],
        ],
    ),
    ("a case", &[&["/api/suites/{suite}", "/api/suites/{suite}/case?id={case}"]]),
    ("runs", &[&["/api/runs"]]),
    ("the oldest runs", &[&["/api/runs?after={early}"]]),
    ("a run", &[&["/api/runs/{run}"], &["/api/runs/{run}/report.html", "/api/runs/{run}/review"]]),
    ("loops", &[&["/api/loops"]]),
    ("a loop", &[&["/api/loops/{loop}", "/api/loops/{loop}/iterations"]]),
    (
        "an iteration",
        &[
            &["/api/loops/{loop}", "/api/loops/{loop}/iterations/1"],
            &["/api/loops/{loop}/iterations/1/review"],
        ],
    ),
    ("the review queue", &[&["/api/queue"]]),
    ("decisions", &[&["/api/reviews"]]),
    ("jobs", &[&["/api/jobs", "/api/workers"]]),
];
/// The count beside "Reviews", which every page asks for.
const WAITING: &str = "/api/queue?limit=1";
/// The calls that no page makes.
const OTHERS: [&str; 3] = ["/api/health", "/api/runs?limit=1000", "/api/runs/{run}/report.json"];

pub async fn all(user: &User) -> Result<Vec<Timed>> {
    let runs = user.json("/api/runs?suite=support&limit=1000").await?;
    let runs = runs["items"].as_array().context("no runs are listed")?;
    let promoted = runs.iter().find(|run| run["verdict"] == "promote").context("none promoted")?;
    let names = [
        ("{suite}", promoted["suite"]["key"].to_string()),
        ("{run}", promoted["key"].to_string()),
        ("{early}", runs[runs.len().saturating_sub(51)]["key"].to_string()),
        ("{loop}", user.json("/api/loops").await?["items"][0]["key"].to_string()),
        ("{case}", history::case_id(0)),
    ];
    let fill =
        |path: &&str| names.iter().fold(path.to_string(), |it, (name, key)| it.replace(name, key));

    let (mut timed, mut calls) = (Vec::new(), Vec::from(OTHERS));
    for (name, later) in PAGES {
        let mut steps = vec![vec!["/".to_owned()]];
        steps.extend(later.iter().map(|step| step.iter().map(fill).collect()));
        steps[1].push(WAITING.into());
        timed.push(Timed { name: format!("page: {name}"), steps });
        calls.extend(later.concat());
    }
    calls.sort();
    calls.dedup();
    let alone = |path| Timed { name: format!("`{path}`"), steps: vec![vec![fill(&path)]] };
    timed.extend(calls.into_iter().map(alone));
    Ok(timed)
}

/// The path of what a promotion is of.
pub fn path_of(subject: &Value) -> String {
    match &subject["number"] {
        Value::Null => format!("/api/runs/{}", subject["key"]),
        number => format!("/api/loops/{}/iterations/{number}", subject["key"]),
    }
}
