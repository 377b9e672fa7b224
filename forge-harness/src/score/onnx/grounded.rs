use forge_harness_agent::Reply;
use forge_harness_core::Message;
use forge_harness_verifier::{Claim, Entailment, Source};

use super::{score_later, with_model};
use crate::score::{
    Category, Diagnosis, Score, Scorer, Scoring, Signature,
    excerpt::{listed, quoted},
    normalize::not_empty,
};

const UNSUPPORTED: Diagnosis =
    Diagnosis::new(Category::WrongAnswer, "say only what the context or the tools' results show");

/// Every sentence of the reply, questions aside, follows from this text. The score is the share of
/// sentences that do.
pub fn grounded_in(context: impl AsRef<str>) -> Grounded {
    Grounded { context: Some(context.as_ref().into()), ..grounded_in_tools() }
}

/// Like [`grounded_in`], against what the tools answered on the way to this reply.
pub fn grounded_in_tools() -> Grounded {
    Grounded { context: None, model: Source::nli_deberta() }
}

/// The scorer of [`grounded_in`] and [`grounded_in_tools`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Grounded {
    /// `None` for the tools' results.
    context: Option<String>,
    model: Source,
}

impl Grounded {
    /// Uses this classifier, which has the label `entailment`, in place of nli-deberta-v3-small.
    pub fn model(self, model: Source) -> Self {
        Self { model, ..self }
    }
}

impl Scorer for Grounded {
    fn signature(&self) -> Signature {
        let signature = match &self.context {
            Some(context) => Signature::new("grounded_in").text(context),
            None => Signature::new("grounded_in_tools"),
        };
        with_model(signature, self.model.fingerprint())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let context: Vec<String> = match self.context.as_deref().map(str::trim).map(not_empty) {
            Some(Ok(context)) => vec![context.into()],
            Some(Err(error)) => return error.into(),
            None => (reply.transcript.messages.iter())
                .filter(|message| matches!(message, Message::Tool { .. }))
                .map(|result| result.text().into())
                .collect(),
        };
        let (model, answer) = (self.model.clone(), reply.text.clone());
        score_later(async move {
            let claims = Entailment::load(&model).await?.claims(&context, &answer).await?;
            let score = match claims.as_slice() {
                [] => Score::fail("the reply states nothing"),
                _ if context.is_empty() => Score::fail("no tool answered"),
                claims => share_supported(claims),
            };
            Ok(score.diagnosed(UNSUPPORTED))
        })
    }
}

fn share_supported(claims: &[Claim]) -> Score {
    let unsupported: Vec<_> = claims.iter().filter(|claim| !claim.is_supported()).collect();
    let (supported, all) = (claims.len() - unsupported.len(), claims.len());
    let mut why = format!("{supported} of {all} sentences supported");
    if !unsupported.is_empty() {
        let shown = |claim: &&Claim| format!("{} ({:.2})", quoted(&claim.text), claim.entailment);
        why += &format!("; not {}", listed(unsupported.iter().map(shown)));
    }
    Score::graded(supported as f64 / all as f64, why).pass_mark(1.0)
}
