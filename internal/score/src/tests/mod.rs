mod combine;
mod contract;
mod json;
mod properties;
mod text;

use forge_harness_agent::Reply;

use super::*;

fn all(scorer: impl Scorer, reply: &Reply) -> Vec<Result<Check, ScoreError>> {
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    let wait = |checking| match checking {
        Checking::Ready(result) => result,
        Checking::Pending(pending) => runtime().block_on(pending),
    };
    checks(scorer, reply).into_iter().map(wait).collect()
}

#[track_caller]
pub(super) fn only(scorer: impl Scorer, reply: &Reply) -> Result<Check, ScoreError> {
    let [result] = all(scorer, reply).try_into().expect("one check");
    result
}

#[track_caller]
fn check(scorer: impl Scorer, text: &str) -> Check {
    only(scorer, &Reply::new(text)).unwrap()
}

#[track_caller]
fn passes(scorer: impl Scorer, text: &str) -> bool {
    check(scorer, text).passed
}

#[track_caller]
fn error(scorer: impl Scorer) -> ScoreError {
    only(scorer, &Reply::new("a")).unwrap_err()
}

fn category(check: &Check) -> Option<Category> {
    check.diagnosis.as_ref().map(|diagnosis| diagnosis.category)
}
