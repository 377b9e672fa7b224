//! A guard's part in the loop.

use crate::{
    Completion, Prompt, Reply, Result, Token,
    calls::Scope,
    model::OnToken,
    rules::{Decision, GuardedTurn},
};

/// Whether the completion is withheld. If so, it and the nudge are in the prompt for the next step.
pub(super) async fn withholds(
    watch: &mut GuardedTurn,
    completion: &Completion,
    prompt: &mut Prompt,
    reply: &mut Reply,
    scope: &Scope,
) -> Result<bool> {
    let decision = watch.review(prompt.messages(), &completion.message()).await?;
    if let Some(review) = watch.reviews().get(reply.transcript.reviews.len()) {
        scope.record_review(review.clone());
        reply.transcript.reviews.push(review.clone());
    }
    match decision {
        Decision::LetThrough => Ok(false),
        Decision::Withhold(nudge) => {
            prompt.push_completion(completion);
            nudge.into_iter().for_each(|message| prompt.push(message));
            Ok(true)
        }
        Decision::OutOfRetries(failure) => Err(failure.into()),
    }
}

/// Streams a completion that was held back until the guard had let it through.
pub(super) fn pass_on(completion: &Completion, on_token: Option<&mut OnToken<'_>>) {
    if let Some(on_token) = on_token.filter(|_| !completion.text.is_empty()) {
        on_token(Token::Text(&completion.text));
    }
}
