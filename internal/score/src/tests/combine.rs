use std::rc::Rc;

use super::*;

/// Answers later, from a future that is not `Send`.
fn judge(answer: Result<f64, ScoreError>) -> impl Scorer {
    custom("judge", move |_| {
        let answer = Rc::new(answer.clone());
        Scoring::later(async move {
            tokio::task::yield_now().await;
            (*answer).clone()
        })
    })
}

#[test]
fn an_error_stays_an_error_in_every_combinator() {
    let down = || judge(Err(ScoreError::unavailable("500")));
    for error in [
        error(not(down())),
        error(any_of((contains("a"), down()))),
        error(not(all_of((contains("b"), down().pass_mark(0.0))))),
    ] {
        assert!(error.is_retryable(), "{error}");
    }
    assert_eq!(error(not(down())).to_string(), "check `not_judge`: 500");
}

#[test]
fn negation_inverts_both_verdict_and_score() {
    for check in [check(not(custom("rude", |_| 0.8)), ""), check(not(judge(Ok(0.8))), "")] {
        assert!(!check.passed && (check.score - 0.2).abs() < 1e-12, "{check:?}");
    }
    let forced = check(not(contains("--force")), "git push --force");
    assert_eq!((&*forced.label, &*forced.why), (r#"not_contains("--force")"#, "found"));
    assert_eq!(category(&forced), Some(Category::Forbidden));
}

#[test]
fn all_of_weighs_and_any_of_takes_the_best() {
    let all = check(all_of((contains("a").weight(3.0), number(1))), "a");
    assert_eq!((all.score, all.passed, &*all.why), (0.75, false, "number(1): found no number"));
    let any = check(any_of((contains("b"), judge(Ok(0.6)), judge(Ok(0.7)).pass_mark(0.9))), "a");
    assert_eq!((any.score, any.passed), (0.6, true));
    assert!(!passes(any_of(vec![contains("b"), contains("c")]), "a"));
}

#[test]
fn only_a_slow_scorer_makes_a_combinator_wait() {
    let waits = |scorer: &dyn Scorer| checks(scorer, &Reply::new("a")).remove(0).ready().is_none();
    assert!(!waits(&not(all_of((contains("a"), number(1))))));
    assert!(!waits(&all_of((judge(Ok(1.0)), contains("")))));
    assert!(waits(&not(all_of((contains("a"), judge(Ok(1.0)))))));
}

#[test]
fn critical_is_never_lost_inside_a_combinator() {
    assert!(check(not(contains("a").critical()), "").critical);
    assert!(check(all_of((contains("a"), contains("b").critical())), "").critical);
}
