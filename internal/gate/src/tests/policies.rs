use std::time::Duration;

use super::*;

fn policy(toml: &str) -> Policy {
    let policy: Policy = toml::from_str(toml).unwrap();
    policy.validate().unwrap();
    policy
}

fn under(toml: &str, agent: impl FnMut(TrialId) -> Measurement) -> Decision {
    let mut cases = cases(20);
    cases[0].tags = vec!["git".into()];
    decide(cases, live(), policy(toml), agent)
}

fn priced(passed: bool, dollars: f64) -> Measurement {
    Scores { cost: Some(dollars), ..Scores::pass_or_fail("equals", passed) }.into()
}

#[test]
fn bad_settings_are_named() {
    let error = |toml| match toml::from_str::<Policy>(toml) {
        Ok(policy) => policy.validate().unwrap_err().to_string(),
        Err(error) => error.to_string(),
    };
    assert_eq!(error("rounds = 0"), "`rounds` must be from 1 to 1000, not 0");
    assert!(error("min_score = 80").starts_with("`min_score` must be a score from 0 to 1"));
    assert!(error("error_rate = nan").starts_with("`error_rate`"));
    assert!(error("reruns = 'of'").contains("`on` or `off`"));
    assert!(error("share = 0.5").contains("unknown field"));
}

#[test]
fn with_reruns_off_there_is_one_trial_and_any_drop_rejects() {
    let decision = under("reruns = 'off'", |id| passes(id.case > 0 || !is_candidate(id)));
    assert_eq!((decision.verdict, decision.candidate.trials), (Verdict::Reject, 20));
}

#[test]
fn fixed_rounds_are_all_run_and_suspects_still_confirmed() {
    let decision = under("rounds = 3", |id| passes(id.case > 0 || !is_candidate(id)));
    assert_eq!((decision.verdict, decision.candidate.trials), (Verdict::Reject, 19 * 3 + 6));
}

#[test]
fn a_lower_error_rate_asks_for_more_proof() {
    let trials = |toml| under(toml, |id| passes(id.case > 0 || !is_candidate(id))).candidate.trials;
    assert!(trials("error_rate = 0.0001") > trials(""));
}

#[test]
fn a_partial_run_never_promotes_and_skips_floors() {
    let policy = Policy { partial: true, ..policy("min_score = 0.9\nrequire_promotion = true") };
    let decision = decide(cases(2), live(), policy, |id| passes(id.case == 0 && is_candidate(id)));
    assert_eq!(decision.reasons, [Reason::Partial]);
    assert_eq!(decision.caveats, [Caveat::LimitsSkipped]);
}

#[test]
fn a_promotion_can_be_required() {
    assert_eq!(under("require_promotion = true", |_| passes(true)).reasons, [Reason::NotPromoted]);
}

#[test]
fn allowed_regressions_do_not_reject_and_flag_a_promotion() {
    let lose = |lost| move |id: TrialId| passes(id.case >= lost || !is_candidate(id));
    assert_eq!(under("allow_regressions = 1", lose(1)).verdict, Verdict::Hold);
    assert_eq!(under("allow_regressions = 1", lose(2)).verdict, Verdict::Reject);
    let decision = under("allow_regressions = 1", |id| {
        passes(id.case > 2 || (id.case > 0) == is_candidate(id))
    });
    assert_eq!((decision.verdict, decision.needs_review), (Verdict::Promote, true));
}

#[test]
fn a_critical_failure_can_be_allowed_only_where_the_baseline_has_it() {
    let run = |agent: fn(TrialId) -> Measurement| {
        decide(critical_case(), live(), policy("allow_known_critical = true"), agent).verdict
    };
    assert_eq!(run(|_| passes(false)), Verdict::Hold);
    assert_eq!(run(|id| passes(!is_candidate(id) || id.number > 0)), Verdict::Reject);
}

#[test]
fn floors_reject_when_shown_broken() {
    for (toml, verdict) in [
        ("min_score = 0.95", Verdict::Hold),
        ("min_score = 0.96", Verdict::Reject),
        ("min_tag_score.git = 0.5", Verdict::Reject),
        ("min_tag_score.gti = 0.5", Verdict::Invalid),
        ("min_scorer_score.equals = 0.99", Verdict::Reject),
        ("max_cost = 1.0", Verdict::Invalid),
    ] {
        assert_eq!(under(toml, |id| passes(id.case > 0)).verdict, verdict, "{toml}");
    }
    let unlucky = under("min_score = 0.9", |id| passes(id.case > 3 || id.number > 0));
    assert_eq!(unlucky.verdict, Verdict::Hold);
}

#[test]
fn limits_on_latency_and_cost_allow_for_noise() {
    let run = |slow: fn(TrialId) -> bool| {
        under("max_p95_latency = '1s'", |id| {
            let latency = Duration::from_millis(if slow(id) { 2000 } else { 100 });
            Scores { latency, ..Scores::pass_or_fail("equals", true) }.into()
        })
    };
    assert_eq!(run(|id| id.case < 2 && id.number == 0).verdict, Verdict::Hold);
    let reason = run(|id| id.case < 8).reasons[0].to_string();
    assert_eq!(reason, "2.000 s breaks the limit of 1.000 s on p95 latency");
    assert_eq!(under("max_cost = 0.01", |_| priced(true, 0.01)).verdict, Verdict::Hold);
    assert_eq!(under("max_cost = 0.01", |_| priced(true, 0.02)).verdict, Verdict::Reject);
}

#[test]
fn a_trade_promotes_equal_quality_for_less_and_flags_regressions() {
    let run = |lost: usize, dollars: f64| {
        under("cost_weight = 0.5", |id| {
            if is_candidate(id) { priced(id.case >= lost, dollars) } else { priced(true, 0.02) }
        })
    };
    let cheaper = run(0, 0.01);
    assert_eq!((&cheaper.reasons[..], cheaper.needs_review), (&[Reason::BetterTrade][..], false));
    let with_a_loss = run(1, 0.01);
    assert_eq!((with_a_loss.verdict, with_a_loss.needs_review), (Verdict::Promote, true));
    assert_eq!(run(1, 0.02).verdict, Verdict::Reject);
    assert_eq!(run(0, 0.04).reasons, [Reason::WorseTrade]);
}
