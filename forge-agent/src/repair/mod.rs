//! Repairs the wrong fields of a structured answer, and leaves the others alone.

mod dates;
mod document;
mod inspection;
mod request;

use std::{collections::HashMap, sync::Arc};

use document::Document;
use forge_harness_core::{Message, json};
use inspection::AnswerChecks;
use request::{RepairRequest, lacks_field};
use serde_json::{Value, value::RawValue};

use crate::{
    Agent, Failure, Finish, Model, Reply, Result, Turn, calls::Scope, rules::CompiledSchema,
};

/// An agent that checks the JSON answer of another, and asks a model for the fields that are wrong.
///
/// It makes at most one call a turn, and none when nothing is wrong. A new value is taken only if
/// it passes the checks. The rest of the answer stays as it was, byte for byte.
///
/// ```
/// use forge_harness_agent::{LlmAgent, Repair};
/// use serde_json::json;
///
/// let agent = Repair::new(LlmAgent::new("llama3.2:1b"), "llama3.1:8b")
///     .schema(json!({"properties": {"number": {"type": "string"}, "total": {"type": "number"}}}))
///     .filled(["number"])
///     .in_document(["number", "total"]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Repair<A> {
    agent: A,
    model: Model,
    instructions: Vec<String>,
    schema: Option<Arc<Value>>,
    filled: Vec<String>,
    in_document: Vec<String>,
    max_fields: usize,
}

impl<A: Agent> Repair<A> {
    /// Wraps `agent`. `model` is asked for the fields that it gets wrong.
    pub fn new(agent: A, model: impl Into<Model>) -> Self {
        Self {
            agent,
            model: model.into(),
            instructions: Vec::new(),
            schema: None,
            filled: Vec::new(),
            in_document: Vec::new(),
            max_fields: 16,
        }
    }

    /// Checks the answer against the schema of a `T`.
    #[cfg(feature = "tools")]
    pub fn output<T: schemars::JsonSchema + 'static>(self) -> Self {
        self.schema(crate::schema::of_output::<T>())
    }

    /// Checks the answer against a JSON Schema.
    pub fn schema(self, schema: impl Into<Arc<Value>>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }

    /// Requires these fields to be present and neither null nor empty, whatever the schema allows.
    /// `lines.price` is the `price` in `lines`, or in each of its items.
    pub fn filled(mut self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        self.filled.extend(fields.into_iter().map(Into::into));
        self
    }

    /// Requires the text, numbers and dates in these fields to appear in the document, in any
    /// spelling. Leave out fields that are derived from it, such as a sum, a category or a
    /// converted unit.
    pub fn in_document(mut self, fields: impl IntoIterator<Item: Into<String>>) -> Self {
        self.in_document.extend(fields.into_iter().map(Into::into));
        self
    }

    /// Tells the model about the task, in place of the spec that comes with the turn.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.instructions.push(text.into());
        self
    }

    /// Limits the fields that are asked for in a turn, by default to 16. Any others stay wrong.
    pub fn max_fields(self, max_fields: usize) -> Self {
        Self { max_fields, ..self }
    }

    /// Refuses a mistaken setup, which would otherwise pass every answer or cost a call for each.
    fn checks(&self) -> Result<AnswerChecks<'_>> {
        let mut names = self.filled.iter().chain(&self.in_document).peekable();
        let compiled = self.schema.as_deref().map(CompiledSchema::compile).transpose()?;
        if let Some(schema) = &self.schema {
            if let Some(name) = names.find(|name| lacks_field(schema, name)) {
                return Err(format!("`Repair` checks `{name}`, which is not in its schema").into());
            }
        } else if names.peek().is_none() {
            return Err("`Repair` has nothing to check: give it a schema, or name fields".into());
        }
        Ok(AnswerChecks { schema: compiled, filled: &self.filled, in_document: &self.in_document })
    }

    async fn repair(&self, turn: &Turn, reply: &mut Reply) -> Result<()> {
        if reply.refusal().is_some() {
            return Ok(());
        }
        let checks = self.checks()?;
        let document = Document::of(turn, &reply.transcript.messages);
        let Some(inspection) = checks.inspect(&reply.text, &document) else { return Ok(()) };
        let request = RepairRequest::new(&inspection, self.max_fields);
        if request.is_empty() {
            return Ok(());
        }
        let task = match &turn.spec {
            Some(spec) if self.instructions.is_empty() => spec.text().into(),
            _ => self.instructions.join("\n\n"),
        };
        let prompt = request.prompt(&task, &document, self.schema.as_deref());
        let completion = match self.model.complete(&prompt).await {
            // Some servers refuse a malformed answer instead of passing it on.
            Err(error) if Failure::find(error.as_std()).is_some() => return Ok(()),
            answered => answered?,
        };
        let values = json::parse::<HashMap<String, &RawValue>>(&completion.text).ok();
        let repaired = values
            .filter(|_| completion.finish == Finish::Stop)
            .and_then(|values| checks.improve(&inspection, request.edits(&values), &document));

        reply.transcript.messages.extend([Message::assistant(&reply.text), completion.message()]);
        reply.transcript.calls.push(completion.call);
        if let Some(text) = repaired {
            reply.text = text;
        }
        Ok(())
    }
}

impl<A: Agent> Agent for Repair<A> {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        // Fail on a mistaken setup before paying for the wrapped agent's calls.
        self.checks()?;
        let scope = Scope::current();
        let (before, stopwatch) = (scope.log().mark(), scope.stopwatch());
        let mut reply = scope.enter(self.agent.respond(turn)).await?;
        reply.fill_in(scope.log().since(before));
        reply.transcript.latency = reply.transcript.latency.max(stopwatch.elapsed());

        let stopwatch = scope.stopwatch();
        scope.enter(self.repair(turn, &mut reply)).await?;
        reply.transcript.latency += stopwatch.elapsed();
        Ok(reply)
    }
}
