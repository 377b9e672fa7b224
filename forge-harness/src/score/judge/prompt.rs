//! Asks a model for a JSON answer, and asks again if that answer can't be used.

use forge_harness_agent::{Completion, Error, Model, Prompt, ProviderError, ProviderErrorKind};
use forge_harness_core::{Digest, Message, redact};
use serde_json::{Map, Value, json};

use super::{FinalAnswer, JudgeInput, final_answer::visible, input::HOW_TO_READ};
use crate::score::{ScoreError, ScoreErrorKind, excerpt::quoted};

const ATTEMPTS: usize = 3;

/// What a model is told to do, and the fields of the JSON object that it is to answer with.
#[derive(Clone, Debug)]
pub struct JudgePrompt {
    system: String,
    schema: Value,
}

impl JudgePrompt {
    /// Each field is a name, a schema and a description. The model writes the fields in this order.
    pub fn new(instructions: &str, fields: &[(&str, Value, &str)]) -> Self {
        // Not every server shows the model the schema, or enforces it.
        let mut system = format!(
            "{}\n\n{HOW_TO_READ}\n\nReply with one JSON object and nothing else. Its fields:",
            instructions.replace("\r\n", "\n")
        );
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, schema, meaning) in fields {
            system += &format!("\n- \"{name}\": {meaning}");
            properties.insert((*name).into(), schema.clone());
            required.push(name);
        }
        let schema = json!({
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": false,
        });
        Self { system, schema }
    }

    /// Covers the system message: the instructions and the description of each field.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.system)
    }

    /// Asks `model` about `input`. `read` parses the answer, or says what is wrong with it, which
    /// the model is told before its next attempt.
    pub async fn ask<T>(
        &self,
        model: &Model,
        input: &JudgeInput,
        read: impl Fn(FinalAnswer<'_>) -> Result<T, String>,
    ) -> Result<T, ScoreError> {
        let mut replies = Vec::new();
        let answer = self.attempts(model, &input.to_string(), read, &mut replies).await;
        // Keep failed exchanges out of the cache. Bad replies that led to a good one stay, so that
        // a replay finds every step.
        if answer.is_err() {
            replies.iter().for_each(Completion::discard);
        }
        answer
    }

    async fn attempts<T>(
        &self,
        model: &Model,
        material: &str,
        read: impl Fn(FinalAnswer<'_>) -> Result<T, String>,
        replies: &mut Vec<Completion>,
    ) -> Result<T, ScoreError> {
        let system = Message::System { text: self.system.clone() };
        let mut prompt = Prompt::new([system, Message::user(material)]).schema(self.schema.clone());
        let mut problem = String::new();
        for _ in 0..ATTEMPTS {
            let reply = match model.complete(&prompt).await {
                Ok(reply) => reply,
                Err(error) if kind_of(&error) == Some(ProviderErrorKind::Generation) => {
                    problem = "the server refused what it wrote".into();
                    continue;
                }
                Err(error) => return Err(no_reply(error)),
            };
            let text = visible(&redact(reply.whole_text().map_err(no_reply)?));
            let why = match FinalAnswer::of(&text, material).and_then(&read) {
                Ok(answer) => return Ok(answer),
                Err(why) => why,
            };
            problem = format!("{why}, in {}", quoted(&text));
            // Providers refuse an empty message.
            prompt.push(Message::assistant(if text.trim().is_empty() { "…" } else { &text }));
            prompt.push(Message::user(format!(
                "That can't be used: {why}. Reply with the JSON object alone, in your own words."
            )));
            replies.push(reply);
        }
        let name = model.name();
        let message = format!("{name} gave no usable answer in {ATTEMPTS} attempts: {problem}");
        Err(ScoreError::new(ScoreErrorKind::Other, message))
    }
}

fn kind_of(error: &Error) -> Option<ProviderErrorKind> {
    ProviderError::find(error.as_std()).map(ProviderError::kind)
}

fn no_reply(error: Error) -> ScoreError {
    match kind_of(&error) {
        Some(kind) if kind.is_retryable() => ScoreError::unavailable(error),
        _ => ScoreError::new(ScoreErrorKind::Other, error),
    }
}

/// Covers the model's name and parameters, but not its address or key, which vary by machine.
pub fn model_digest(model: &Model) -> Digest {
    let mut parameters = Value::Object(model.parameters().clone());
    parameters.sort_all_objects();
    Digest::of(model.name()).and(parameters.to_string())
}
