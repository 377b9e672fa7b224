//! Reads OpenAI's chat completions, as the many servers that imitate them write them.

use forge_harness_core::{ToolCall, json};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use super::{DecodeStage, ProtocolReader, parse};
use crate::{
    ProviderError, ProviderErrorKind,
    wire::{Completion, completion::MODEL_REFUSED, errors, usage::UsageReport},
};

/// A whole reply, or one chunk of a stream.
#[derive(Deserialize)]
struct ChatChunk {
    model: Option<String>,
    choices: Option<Vec<ChatChoice>>,
    usage: Option<UsageReport>,
    x_groq: Option<GroqExtension>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct GroqExtension {
    usage: Option<UsageReport>,
}

#[derive(Deserialize)]
struct ChatChoice {
    index: Option<u64>,
    message: Option<ChatDelta>,
    delta: Option<ChatDelta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct ChatDelta {
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<FunctionDelta>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct FunctionDelta {
    name: Option<String>,
    /// JSON, or the text of JSON.
    arguments: Option<Box<RawValue>>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Value>,
}

impl PartialCall {
    /// Whether `next` is a further fragment of this call. The index alone does not tell: some
    /// servers give every call index 0 or none, and some give no id.
    fn goes_on_with(&self, next: &Self) -> bool {
        if !next.id.is_empty() && !self.id.is_empty() && !next.name.is_empty() {
            return next.id == self.id;
        }
        let is_whole = || serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        next.name.is_empty() || self.name.is_empty() || next.name == self.name && !is_whole()
    }
}

#[derive(Default)]
pub(super) struct ChatReader {
    calls: Vec<PartialCall>,
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<Value>,
}

impl ProtocolReader for ChatReader {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        let chunk: ChatChunk = parse(json)?;
        errors::check_embedded(chunk.error.as_ref())?;
        if let Some(model) = chunk.model.filter(|model| !model.is_empty()) {
            into.call.model = model;
        }
        into.add_usage(chunk.usage.or(chunk.x_groq.and_then(|groq| groq.usage)));
        let mut choices = chunk.choices.into_iter().flatten();
        let Some(choice) = choices.find(|choice| choice.index.unwrap_or(0) == 0) else {
            return Ok(DecodeStage::Empty);
        };
        errors::check_embedded(choice.error.as_ref())?;
        let stage = match choice.finish_reason.as_deref() {
            None | Some("") if choice.delta.is_none() && choice.message.is_none() => {
                DecodeStage::Empty
            }
            None | Some("") => DecodeStage::Started,
            Some(reason) => {
                into.set_stop_reason(reason)?;
                DecodeStage::Finished
            }
        };
        if let Some(mut delta) = choice.delta {
            delta.tool_calls.take().into_iter().flatten().for_each(|call| self.merge(call.into()));
            self.add(delta, into)?;
        } else if let Some(mut message) = choice.message {
            self.calls
                .extend(message.tool_calls.take().into_iter().flatten().map(PartialCall::from));
            self.add(message, into)?;
        }
        Ok(stage)
    }

    fn finish(&mut self, into: &mut Completion) {
        for call in self.calls.drain(..) {
            into.tool_calls.push(ToolCall::new(call.id, call.name, &call.arguments));
            into.provider_state.tool_calls.push(call.extra_content);
        }
        let fields = &mut into.provider_state.fields;
        if !self.reasoning_details.is_empty() {
            fields.insert("reasoning_details".into(), self.reasoning_details.drain(..).collect());
        }
        if let Some(field) = self.reasoning_field {
            fields.insert(field.into(), into.reasoning.clone().unwrap_or_default().into());
        }
    }
}

impl ChatReader {
    fn add(&mut self, delta: ChatDelta, into: &mut Completion) -> Result<(), ProviderError> {
        match delta.content {
            None => {}
            Some(Value::String(text)) => into.text += &text,
            // Mistral sends a list of text parts and thinking parts, and the latter hold parts
            // again.
            Some(Value::Array(parts)) => {
                for part in &parts {
                    into.text += text_of(part);
                    let thoughts = part["thinking"].as_array().into_iter().flatten();
                    thoughts.for_each(|thought| into.add_reasoning(text_of(thought)));
                }
            }
            Some(_) => {
                let message = "can't read the reply: choices[0].message.content is not text";
                return Err(ProviderError::new(ProviderErrorKind::Malformed, message));
            }
        }
        if let Some(refusal) = delta.refusal.filter(|refusal| !refusal.is_empty()) {
            into.text += &refusal;
            into.refuse(MODEL_REFUSED);
        }
        let reasoning = delta.reasoning_content.map(|text| ("reasoning_content", text));
        if let Some((field, text)) = reasoning.or(delta.reasoning.map(|text| ("reasoning", text))) {
            self.reasoning_field = Some(field);
            into.add_reasoning(&text);
        }
        delta.reasoning_details.into_iter().flatten().for_each(|detail| self.add_detail(detail));
        Ok(())
    }

    /// Adds a piece of `reasoning_details`. OpenRouter streams a signed thought in pieces, and
    /// needs it back whole.
    fn add_detail(&mut self, detail: Value) {
        let same = |last: &&mut Value| {
            detail["type"] == "reasoning.text"
                && ["type", "index"].iter().all(|key| last[key] == detail[key])
        };
        let (Some(Value::Object(last)), Value::Object(more)) =
            (self.reasoning_details.last_mut().filter(same), &detail)
        else {
            return self.reasoning_details.push(detail);
        };
        for (key, value) in more.iter().filter(|(_, value)| !value.is_null() && *value != "") {
            match (last.get_mut(key), value) {
                (Some(Value::String(text)), Value::String(more)) if key == "text" => *text += more,
                _ => drop(last.insert(key.clone(), value.clone())),
            }
        }
    }

    fn merge(&mut self, next: PartialCall) {
        let in_place = |call: &PartialCall| next.index.is_none() || call.index == next.index;
        let has_id = |call: &PartialCall| !call.id.is_empty() && call.id == next.id;
        let by_id = self.calls.iter().rposition(|call| in_place(call) && has_id(call));
        let place = by_id.or_else(|| self.calls.iter().rposition(in_place));
        let Some(call) =
            place.map(|place| &mut self.calls[place]).filter(|call| call.goes_on_with(&next))
        else {
            return self.calls.push(next);
        };
        for (known, new) in [(&mut call.id, next.id), (&mut call.name, next.name)] {
            if known.is_empty() {
                *known = new;
            }
        }
        call.arguments += &next.arguments;
        call.extra_content = next.extra_content.or(call.extra_content.take());
    }
}

impl From<CallDelta> for PartialCall {
    fn from(delta: CallDelta) -> Self {
        let function = delta.function.unwrap_or_default();
        let written = function.arguments.as_deref().map_or("", RawValue::get);
        let arguments = json::from_str(written).unwrap_or_else(|_| written.to_owned());
        Self {
            index: delta.index,
            id: delta.id.unwrap_or_default(),
            name: function.name.unwrap_or_default(),
            arguments,
            extra_content: delta.extra_content,
        }
    }
}

fn text_of(part: &Value) -> &str {
    part["text"].as_str().unwrap_or_default()
}
