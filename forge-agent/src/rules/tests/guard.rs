use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use super::*;
use crate::{
    Result,
    rules::{Rulebook, *},
};

fn review(watch: &mut GuardedTurn, conversation: &[Message], next: &Message) -> Result<Decision> {
    match pin!(watch.review(conversation, next)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(decision) => decision,
        Poll::Pending => panic!("nothing here waits"),
    }
}

/// The decisions on some messages, a letter each.
fn decisions(watch: &mut GuardedTurn, messages: &[&Message]) -> String {
    let letter = |next: &&Message| match review(watch, &[], next) {
        Ok(Decision::LetThrough) => 'L',
        Ok(Decision::Withhold(_)) => 'W',
        Ok(Decision::OutOfRetries(_)) => 'O',
        Err(_) => 'E',
    };
    messages.iter().map(letter).collect()
}

/// Objects to everything with this confidence.
struct Doubter(f32);

impl Verifier for Doubter {
    fn name(&self) -> &str {
        "doubter"
    }

    fn verify<'a>(&'a self, _: &'a Situation<'a>) -> Verifying<'a> {
        let objects = Some(Thresholds { advisory: 0.5, enforce: 0.9 });
        let finding = Finding { label: "tool_not_needed".into(), confidence: self.0, objects };
        Box::pin(async { Ok(Some(finding)) })
    }

    fn authorize(&self, _: Mode) -> Result<()> {
        Ok(())
    }
}

fn doubting(confidence: f32, mode: Mode) -> GuardedTurn {
    Guard::new(desk()).retries(1).verifier(Doubter(confidence), mode).watch(tools()).unwrap()
}

#[test]
fn retries_run_out_only_in_a_row() {
    let (good, bad) = (&call("find", 1), &call("refund", 1));
    let mut watch = Guard::new(desk()).retries(2).watch(tools()).unwrap();
    assert_eq!(decisions(&mut watch, &[bad, bad, good, bad, bad, bad]), "WWLWWO");
    let steps: Vec<_> = watch.reviews().iter().map(|review| review.after).collect();
    assert_eq!(steps, [0, 0, 1, 1, 1]);
    assert!(watch.reviews().iter().all(|review| review.withheld() && review.message == *bad));
}

#[test]
fn a_withheld_batch_gets_a_failed_result_for_every_call() {
    let mut watch = Guard::new(desk()).watch(tools()).unwrap();
    let batch = calls([("find", json!({"id": 1})), ("refund", json!({"id": 1}))]);
    let Ok(Decision::Withhold(nudge)) = review(&mut watch, &[], &batch) else { panic!() };
    assert!(nudge[0].text().contains("one made with it was refused"));
    assert!(nudge[1].text().contains("`find` must succeed with id = 1 before `refund`"));
    // The `find` that was withheld has not run.
    let conversation = [vec![batch], nudge].concat();
    let again = review(&mut watch, &conversation, &call("refund", 1));
    assert!(matches!(again, Ok(Decision::Withhold(_))));
}

#[test]
fn a_verifier_has_the_authority_of_its_mode_and_thresholds() {
    for (confidence, mode, expected) in [
        (1.0, Mode::Shadow, "LLL"),
        (1.0, Mode::Advisory, "WLW"),
        (0.4, Mode::Advisory, "LLL"),
        (0.6, Mode::Enforce, "WLW"),
        (0.9, Mode::Enforce, "WOO"),
        (f32::NAN, Mode::Advisory, "LLL"),
    ] {
        let mut watch = doubting(confidence, mode);
        assert_eq!(
            decisions(&mut watch, &[&call("find", 1); 3]),
            expected,
            "{confidence} {mode:?}"
        );
        assert_eq!(watch.reviews().iter().flat_map(|review| &review.opinions).count(), 3);
    }
    assert_eq!(decisions(&mut doubting(f32::NAN, Mode::Enforce), &[&call("find", 1)]), "E");
}

#[test]
fn no_verifier_is_asked_about_a_message_that_breaks_a_rule() {
    let mut watch = doubting(0.0, Mode::Enforce);
    assert_eq!(decisions(&mut watch, &[&call("refund", 1)]), "W");
    assert_eq!(watch.reviews()[0].opinions, []);
}

#[test]
fn enforcing_is_refused_without_a_proof() {
    struct Unproven;
    impl Verifier for Unproven {
        fn name(&self) -> &str {
            "unproven"
        }
        fn verify<'a>(&'a self, _: &'a Situation<'a>) -> Verifying<'a> {
            Box::pin(async { Ok(None) })
        }
    }
    let watch = |mode| Guard::new(desk()).verifier(Unproven, mode).watch(tools());
    assert!(watch(Mode::Advisory).is_ok());
    assert!(matches!(watch(Mode::Enforce), Err(RulesError::Unauthorized { .. })));
}

#[test]
fn a_nudge_is_not_taken_for_the_users_request() {
    let mut conversation = vec![Message::user("Refund 7")];
    let mut watch = Guard::new(desk()).watch(tools()).unwrap();
    let early = review(&mut watch, &conversation, &Message::assistant("Done"));
    let Ok(Decision::Withhold(nudge)) = early else { panic!() };
    conversation.extend(nudge);
    let rulebook = Rulebook::new(desk(), tools()).unwrap();
    let situation = rulebook.situation(&conversation, Subject::Answer("Done"));
    assert_eq!((situation.request, situation.errors.len()), ("Refund 7", 1));
    assert_eq!(situation.pending_steps, ["find"]);
}
