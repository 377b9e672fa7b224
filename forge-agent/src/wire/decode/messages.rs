//! Reads Anthropic's messages.

use std::collections::BTreeMap;

use forge_harness_core::{ToolCall, json};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{DecodeStage, ProtocolReader, parse};
use crate::{
    ProviderError,
    wire::{Completion, errors, usage::UsageReport},
};

/// A content block stays JSON, since it is sent back unchanged and Anthropic keeps adding kinds.
type ContentBlock = Map<String, Value>;

#[derive(Deserialize)]
struct MessageBody {
    model: Option<String>,
    content: Option<Vec<ContentBlock>>,
    stop_reason: Option<String>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

/// The tools' inputs in a message as they were written, since a `Value` rounds long integers.
#[derive(Deserialize)]
struct RawToolInputs {
    content: Vec<RawToolInput>,
}

#[derive(Deserialize)]
struct RawToolInput {
    input: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct MessagesEvent {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    index: usize,
    message: Option<MessageBody>,
    content_block: Option<ContentBlock>,
    delta: Option<BlockDelta>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct BlockDelta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Default)]
pub(super) struct MessagesReader {
    /// Each block, with the input of a tool as far as it was streamed.
    blocks: BTreeMap<usize, (ContentBlock, String)>,
}

impl ProtocolReader for MessagesReader {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        let stage = self.start(parse(json)?, into)?;
        if !self.blocks.values().any(|(block, _)| block.contains_key("input")) {
            return Ok(stage);
        }
        let RawToolInputs { content } = parse(json)?;
        for ((_, input), written) in self.blocks.values_mut().zip(content) {
            input.extend(written.input.as_deref().map(RawValue::get));
        }
        Ok(stage)
    }

    fn event(&mut self, data: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        let event: MessagesEvent = parse(data)?;
        errors::check_embedded(event.error.as_ref())?;
        into.add_usage(event.usage);
        if let Some(message) = event.message {
            return self.start(message, into);
        }
        if let Some(block) = event.content_block {
            self.open(event.index, block, into);
        }
        let Some(delta) = event.delta else {
            let is_last = event.kind == "message_stop";
            return Ok(if is_last { DecodeStage::Closed } else { DecodeStage::Empty });
        };
        if let Some(reason) = delta.stop_reason {
            into.set_stop_reason(&reason)?;
            return Ok(DecodeStage::Finished);
        }
        into.text += delta.text.as_deref().unwrap_or_default();
        let (block, input) = self.blocks.entry(event.index).or_default();
        input.extend(delta.partial_json);
        for (field, more) in
            [("text", delta.text), ("thinking", delta.thinking), ("signature", delta.signature)]
        {
            match (block.get_mut(field), more) {
                (Some(Value::String(text)), Some(more)) => *text += &more,
                (_, Some(more)) => drop(block.insert(field.into(), more.into())),
                (_, None) => {}
            }
        }
        Ok(DecodeStage::Started)
    }

    fn finish(&mut self, into: &mut Completion) {
        for (mut block, mut input) in std::mem::take(&mut self.blocks).into_values() {
            if let Ok(streamed) = json::from_str(&input) {
                block.insert("input".into(), streamed);
            } else if input.is_empty() {
                input.extend(block.get("input").map(Value::to_string));
            }
            match text(&block, "type") {
                "tool_use" => {
                    let call = ToolCall::new(text(&block, "id"), text(&block, "name"), &input);
                    into.tool_calls.push(call);
                }
                "thinking" => into.add_reasoning(text(&block, "thinking")),
                // Anthropic sends empty text blocks, but refuses them in a request.
                "text" if text(&block, "text").trim().is_empty() => continue,
                "" => continue,
                _ => {}
            }
            into.provider_state.blocks.push(block.into());
        }
    }
}

impl MessagesReader {
    fn start(
        &mut self,
        message: MessageBody,
        into: &mut Completion,
    ) -> Result<DecodeStage, ProviderError> {
        errors::check_embedded(message.error.as_ref())?;
        into.call.model = message.model.unwrap_or_default();
        into.set_stop_reason(&message.stop_reason.unwrap_or_default())?;
        into.add_usage(message.usage);
        let Some(blocks) = message.content else { return Ok(DecodeStage::Empty) };
        blocks.into_iter().enumerate().for_each(|(index, block)| self.open(index, block, into));
        Ok(DecodeStage::Started)
    }

    fn open(&mut self, index: usize, block: ContentBlock, into: &mut Completion) {
        into.text += text(&block, "text");
        self.blocks.insert(index, (block, String::new()));
    }
}

fn text<'a>(block: &'a ContentBlock, field: &str) -> &'a str {
    block.get(field).and_then(Value::as_str).unwrap_or_default()
}
