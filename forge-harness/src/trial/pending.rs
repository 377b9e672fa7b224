//! The checks whose scorers take time, such as judges. They run together once the task has ended.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    pin::Pin,
    task::Poll,
};

use forge_harness_agent::{__private::CallPurpose, calls::Scope};

use super::context::TrialContext;
use crate::{score::PendingCheck, user_code::catch};

#[derive(Default)]
pub struct PendingChecks {
    /// Each check, after its slot in the log.
    checks: RefCell<Vec<(usize, PendingCheck)>>,
    any_critical: Cell<bool>,
}

impl PendingChecks {
    pub fn push(&self, slot: usize, check: PendingCheck) {
        self.any_critical.update(|any| any || check.is_critical());
        self.checks.borrow_mut().push((slot, check));
    }

    /// Runs the scorers and logs their checks, unless the trial has already ended in an error.
    pub async fn finish(&self, context: &TrialContext) {
        let mut checks = self.checks.take();
        if checks.is_empty() || context.log().has_error() {
            return;
        }
        let all = poll_fn(|cx| {
            checks.retain_mut(|(slot, check)| {
                match catch(|| Pin::new(check).poll(cx)) {
                    Ok(Poll::Pending) => return true,
                    Ok(Poll::Ready(Ok(check))) => context.log().close_check(*slot, check),
                    Ok(Poll::Ready(Err(error))) => context.log().scorer_failed(&error),
                    Err(panic) => context.log().scorer_panicked(&panic),
                }
                false
            });
            if checks.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        });
        let scoring = async {
            all.await;
            if !context.reruns && context.log().has_failed_check() {
                Scope::current().discard_cached();
            }
        };
        // A judge can be wrong once, and the cache would repeat that for days. So a check that can
        // decide the verdict is scored live, and a failure that no rerun will test is not cached.
        let decides = !context.screens || self.any_critical.get();
        let earlier = context.log().other_calls.len();
        context
            .run_auxiliary(if decides { CallPurpose::Live } else { CallPurpose::Judge }, scoring)
            .await;
        let mut log = context.log();
        log.scored_from_cache = log.other_calls.iter().skip(earlier).any(|call| call.cached);
    }
}
