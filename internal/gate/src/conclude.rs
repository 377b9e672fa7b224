//! The last word on a run: what its scores show, together with all else that can fail it.

use crate::{Reason, Verdict};

/// What a run knows besides its scores. The default changes no verdict.
#[derive(Clone, Debug, Default)]
pub struct Circumstances {
    /// Why the run stopped early, or each of its shards that did.
    pub stops: Vec<String>,
    /// What the harness failed to read or write.
    pub errors: Vec<String>,
    /// Whether no agent and no snapshot passes a case that an error message would fail.
    pub passes_nothing: bool,
    /// One of the candidate's answers, to quote if nothing passes.
    pub sample_answer: Option<String>,
    /// How many of the snapshot's cases the suite no longer has.
    pub removed: usize,
    /// How many of them it has in another form.
    pub edited: usize,
    /// Whether the user asked for a snapshot to be recorded.
    pub recording_requested: bool,
    /// What became of the snapshot that the run made.
    pub new_snapshot: NewSnapshot,
    /// Whether it ran in CI, where nobody sees what a recording lets through.
    pub ci: bool,
}

/// What became of the snapshot that a run made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewSnapshot {
    /// It made none.
    #[default]
    None,
    /// It was thrown away, because it passes nothing.
    PassesNothing,
    /// It was written, as accepted or as pending.
    Written,
}

/// The reasons for a run's verdict, the gravest first, given those of its
/// [`Decision`](crate::Decision). [`Verdict::of`] them is the verdict.
///
/// The result can be concluded again, when the harness meets another error.
pub fn conclude(mut reasons: Vec<Reason>, run: Circumstances) -> Vec<Reason> {
    for why in run.stops {
        reasons.retain(|reason| *reason != Reason::Interrupted);
        reasons.insert(0, Reason::Stopped { why });
    }
    // A missing baseline is worth naming only if recording one would make the run pass.
    let of_trials = reasons.iter().filter(|it| !matches!(it, Reason::HarnessError { .. }));
    let only_lacks_baseline = of_trials.eq([&Reason::NoBaseline]);
    let recorded = run.recording_requested && run.new_snapshot == NewSnapshot::Written;
    let refused = run.new_snapshot == NewSnapshot::PassesNothing
        && (run.recording_requested || only_lacks_baseline);
    if !only_lacks_baseline || recorded || refused {
        reasons.retain(|reason| *reason != Reason::NoBaseline);
    }

    if refused || (run.passes_nothing && !only_lacks_baseline && Verdict::of(&reasons).passes()) {
        reasons.insert(0, Reason::NoPasses { answer: run.sample_answer });
    } else if only_lacks_baseline && recorded {
        reasons.push(Reason::FirstSnapshot);
    }
    if run.removed + run.edited > 0 && (!recorded || run.ci) {
        reasons.insert(0, Reason::OutOfDate { removed: run.removed, edited: run.edited });
    }
    reasons.splice(..0, run.errors.into_iter().map(|why| Reason::HarnessError { why }));

    if !Verdict::of(&reasons).passes() {
        reasons.retain(|reason| !reason.verdict().passes());
    }
    reasons.sort_by_key(|reason| reason.verdict() != Verdict::Reject);
    reasons
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::subsequence, test_runner::RngSeed};

    use super::{Reason::*, *};

    const REGRESSION: Reason = Regressions { cases: 1, allowed: 0 };
    const OUT_OF_DATE: Reason = OutOfDate { removed: 0, edited: 1 };
    const NO_PASSES: Reason = NoPasses { answer: None };

    fn recording(new_snapshot: NewSnapshot) -> Circumstances {
        Circumstances { recording_requested: true, new_snapshot, ..Circumstances::default() }
    }

    #[test]
    fn a_first_snapshot_passes_only_if_it_was_asked_for_and_passes_something() {
        let first = |run| conclude(vec![NoBaseline], run);
        assert_eq!(first(recording(NewSnapshot::Written)), [FirstSnapshot]);
        assert_eq!(first(recording(NewSnapshot::None)), [NoBaseline]);
        assert_eq!(first(recording(NewSnapshot::PassesNothing)), [NO_PASSES]);
        let unasked = |made| first(Circumstances { recording_requested: false, ..recording(made) });
        assert_eq!(unasked(NewSnapshot::Written), [NoBaseline]);
        assert_eq!(unasked(NewSnapshot::PassesNothing), [NO_PASSES]);
    }

    #[test]
    fn a_first_snapshot_does_not_hide_an_error() {
        let run = Circumstances { errors: vec!["full".into()], ..recording(NewSnapshot::Written) };
        assert_eq!(conclude(vec![NoBaseline], run), [HarnessError { why: "full".into() }]);
    }

    #[test]
    fn a_stop_is_named_in_place_of_its_consequences_and_after_a_proven_reject() {
        let run = Circumstances { stops: vec!["budget".into()], ..Circumstances::default() };
        let reasons = conclude(vec![REGRESSION, NoBaseline, Interrupted], run);
        assert_eq!(reasons, [REGRESSION, Stopped { why: "budget".into() }]);
    }

    #[test]
    fn an_edited_case_needs_a_recording_that_somebody_sees() {
        let edited = |run| conclude(vec![HigherScore], Circumstances { edited: 1, ..run });
        assert_eq!(edited(Circumstances::default()), [OUT_OF_DATE]);
        assert_eq!(edited(recording(NewSnapshot::None)), [OUT_OF_DATE]);
        assert_eq!(edited(recording(NewSnapshot::Written)), [HigherScore]);
        let in_ci = Circumstances { ci: true, ..recording(NewSnapshot::Written) };
        assert_eq!(edited(in_ci), [OUT_OF_DATE]);
    }

    #[test]
    fn passing_nothing_is_named_only_where_the_run_would_pass() {
        let run = || Circumstances { passes_nothing: true, ..Circumstances::default() };
        assert_eq!(conclude(vec![NoChangeShown], run()), [NO_PASSES]);
        assert_eq!(conclude(vec![REGRESSION], run()), [REGRESSION]);
        assert_eq!(conclude(vec![NoBaseline], run()), [NoBaseline]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_reject_stands_and_only_a_first_snapshot_makes_a_failed_run_pass(
            failures in subsequence(vec![REGRESSION, NoBaseline, Interrupted, NoCases], 1..=4),
            (stops, errors, edited) in (0..2usize, 0..2usize, 0..2usize),
            (passes_nothing, recording_requested, ci) in any::<(bool, bool, bool)>(),
            made in 0..3usize,
        ) {
            let made = [NewSnapshot::None, NewSnapshot::PassesNothing, NewSnapshot::Written][made];
            let (stops, errors) = (vec![String::new(); stops], vec![String::new(); errors]);
            // Without a snapshot, no case can differ from it.
            let edited = if failures.contains(&NoBaseline) { 0 } else { edited };
            let run = Circumstances {
                stops, errors, edited, passes_nothing, recording_requested, ci, ..recording(made)
            };
            let reasons = conclude(failures.clone(), run);
            let verdict = Verdict::of(&reasons);
            prop_assert_eq!(verdict == Verdict::Reject, failures.contains(&REGRESSION));
            prop_assert!(!verdict.passes() || (failures == [NoBaseline] && reasons == [FirstSnapshot]));
            prop_assert_eq!(conclude(reasons.clone(), Circumstances::default()), reasons);
        }
    }
}
