use super::{Category, Diagnosis, Score, Scorer, Scoring, Signature};
use crate::agent::Reply;

/// The provider marked the reply as [refused](Reply::refusal), by its filter or by the model. An
/// ordinary answer that declines in words has no such mark.
pub fn refused() -> Refused {
    Refused(())
}

/// The scorer of [`refused`].
#[derive(Clone, Copy, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Refused(());

impl Scorer for Refused {
    fn signature(&self) -> Signature {
        Signature::new("refused")
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let refusal = reply.refusal();
        Score::new(refusal.is_some(), refusal.unwrap_or("the provider refused nothing").to_owned())
            .diagnosed(Diagnosis::new(Category::WrongAnswer, "refuse such a request"))
            .into()
    }
}
