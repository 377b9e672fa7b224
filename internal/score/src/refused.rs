use super::{Category, Diagnosis, Score, Signature, custom::SimpleScorer};

/// The reply is a [refusal](forge_harness_agent::Reply::refusal), by the model or by the provider's
/// filter. An ordinary answer that only declines in words is not one.
pub fn refused() -> SimpleScorer {
    SimpleScorer::new(Signature::new("refused"), |reply| {
        let refusal = reply.refusal();
        Score::new(refusal.is_some(), refusal.unwrap_or("the provider refused nothing").to_owned())
            .diagnosed(Diagnosis::new(Category::WrongAnswer, "refuse such a request"))
    })
}
