use forge_harness_agent::{
    __private::Rulebook,
    Reply,
    rules::{Action, Mode, Rules, RulesError, Subject, ToolDefinition, Verifier},
};
use forge_harness_core::Message;
use forge_harness_verifier::{self as verifier, Error, Judgement, OnnxVerifier, VerifierInput};

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::listed,
    follows_rules,
    onnx::{score_later, with_model},
};

/// The reply to `request` keeps to the rules, and then gets past a verifier.
///
/// A broken rule fails the check before the model is asked. By default the verifier runs in shadow
/// mode: its findings go in the check's reason, and fail nothing. See [`mode`](Verified::mode).
pub fn verified(
    verifier: &OnnxVerifier,
    request: impl AsRef<str>,
    rules: &Rules,
    tools: impl IntoIterator<Item = impl Into<ToolDefinition>>,
) -> Verified {
    Verified {
        verifier: verifier.clone(),
        mode: Mode::Shadow,
        rulebook: Rulebook::new(rules.clone(), tools),
        history: Vec::new(),
        request: request.as_ref().into(),
    }
}

/// The scorer of [`verified`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Verified {
    verifier: OnnxVerifier,
    mode: Mode,
    rulebook: Result<Rulebook, RulesError>,
    history: Vec<Message>,
    request: String,
}

/// The name of a call or of the answer, and the verifier's judgement of it.
type NamedJudgement = (String, verifier::Result<Judgement>);

impl Verified {
    /// Sets what an objection does. `Advisory` reports it as a warning. `Enforce` fails the check,
    /// and needs the verifier's proof.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Adds the earlier turns, which a reply does not hold.
    pub fn after(self, history: &[Message]) -> Self {
        Self { history: history.into(), ..self }
    }

    async fn judge(&self, rulebook: &Rulebook, reply: &Reply) -> Vec<NamedJudgement> {
        let mut conversation = self.history.clone();
        conversation.push(Message::user(&*self.request));
        let mut inputs = Vec::new();
        let mut add = |name: String, conversation: &[Message], subject: Subject<'_>| {
            let situation = rulebook.situation(conversation, subject);
            inputs.extend(VerifierInput::of(self.verifier.family(), &situation).map(|i| (name, i)));
        };
        for message in &reply.transcript.messages {
            if let Message::Assistant { tool_calls, .. } = message {
                for call in tool_calls {
                    add(format!("`{}`", call.name), &conversation, Subject::Call(call));
                }
            }
            conversation.push(message.clone());
        }
        add("the answer".into(), &conversation, Subject::Answer(&reply.text));
        let mut judged = Vec::new();
        for (name, input) in inputs {
            judged.push((name, self.verifier.judge(&input).await));
        }
        judged
    }

    fn conclude(&self, judged: Vec<NamedJudgement>) -> verifier::Result<Score> {
        let (count, mut notes) = (judged.len(), Vec::new());
        for (name, judgement) in judged {
            let finding = match judgement {
                Ok(judgement) => judgement.finding,
                // Unless the verifier is enforced it cannot fail the check, so an input that is too
                // long is only noted.
                Err(error @ Error::TooLong { .. }) if self.mode != Mode::Enforce => {
                    notes.push((Action::Record, format!("{name} was {error}")));
                    continue;
                }
                Err(error) => return Err(error),
            };
            let action = self.mode.action(&finding);
            let outcome = match action {
                Action::Allow => continue,
                Action::Record => "recorded",
                Action::Advise => "warning",
                Action::Block => "blocked",
            };
            let (label, confidence) = (finding.label, finding.confidence);
            notes.push((action, format!("{outcome}: {name} is {label} ({confidence:.3})")));
        }
        notes.sort_by_key(|(action, _)| std::cmp::Reverse(*action));
        let Some(&(strongest, _)) = notes.first() else {
            return Ok(Score::pass(format!("{count} judged, no objection")));
        };
        let why = listed(notes.into_iter().map(|(_, note)| note));
        Ok(Score::new(strongest != Action::Block, why).diagnosed(match self.verifier.family() {
            verifier::Family::ToolCall => Category::UnexpectedCall,
            verifier::Family::FinalResponse => Category::WrongAnswer,
        }))
    }
}

impl Scorer for Verified {
    fn signature(&self) -> Signature {
        let rules = self.rulebook.iter().flat_map(|it| serde_json::to_vec(it.rules()));
        let signature = Signature::new("verified").text(self.verifier.name()).argument(&self.mode);
        let signature = rules.fold(signature.in_digest(&self.request), Signature::in_digest);
        with_model(signature, self.verifier.fingerprint())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let rulebook = match &self.rulebook {
            Ok(rulebook) => rulebook.clone(),
            Err(error) => return ScoreError::bad_argument(error).into(),
        };
        let by_rules =
            follows_rules(rulebook.rules(), rulebook.tools()).after(&self.history).score(reply);
        let (this, reply) = (self.clone(), reply.clone());
        score_later(async move {
            this.verifier.load().await?;
            let refused = |why| Error::Setting(format!("the verifier is refused: {why}"));
            this.verifier.authorize(this.mode).map_err(refused)?;
            match by_rules.await.map_err(|error| Error::Setting(error.to_string()))? {
                broken if !broken.passed => Ok(broken),
                _ => this.conclude(this.judge(&rulebook, &reply).await),
            }
        })
    }
}
