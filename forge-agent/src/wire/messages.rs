//! Reads Anthropic's messages.

use std::collections::BTreeMap;

use forge_harness_core::json;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{
    Completion,
    decoder::{Reader, Stage, parse},
    refusal,
    usage::UsageReport,
};
use crate::ProviderError;

/// A block stays JSON, as it goes back unchanged and new kinds keep coming.
type Block = Map<String, Value>;

#[derive(Deserialize)]
struct Message {
    model: Option<String>,
    content: Option<Vec<Block>>,
    stop_reason: Option<String>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

/// The tools' inputs in a message as they were written, since a `Value` rounds long integers.
#[derive(Deserialize)]
struct Inputs {
    content: Vec<Input>,
}

#[derive(Deserialize)]
struct Input {
    input: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct StreamEvent {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(default)]
    index: usize,
    message: Option<Message>,
    content_block: Option<Block>,
    delta: Option<Delta>,
    usage: Option<UsageReport>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Delta {
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

#[derive(Default)]
pub(super) struct Messages {
    /// Each block, with the input of a tool as far as it was streamed.
    blocks: BTreeMap<usize, (Block, String)>,
}

impl Reader for Messages {
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<Stage, ProviderError> {
        let stage = self.start(parse(json)?, into)?;
        if !self.blocks.values().any(|(block, _)| block.contains_key("input")) {
            return Ok(stage);
        }
        let Inputs { content } = parse(json)?;
        for ((_, input), written) in self.blocks.values_mut().zip(content) {
            input.extend(written.input.as_deref().map(RawValue::get));
        }
        Ok(stage)
    }

    fn event(&mut self, data: &str, into: &mut Completion) -> Result<Stage, ProviderError> {
        let event: StreamEvent = parse(data)?;
        refusal::inside(event.error.as_ref())?;
        into.count(event.usage);
        if let Some(message) = event.message {
            return self.start(message, into);
        }
        if let Some(block) = event.content_block {
            self.open(event.index, block, into);
        }
        let Some(delta) = event.delta else {
            return Ok(if event.kind == "message_stop" { Stage::Closed } else { Stage::Empty });
        };
        if let Some(reason) = delta.stop_reason {
            into.stop(&reason)?;
            return Ok(Stage::Finished);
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
        Ok(Stage::Started)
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
                    into.call_tool(text(&block, "id").into(), text(&block, "name").into(), &input)
                }
                "thinking" => into.think(text(&block, "thinking")),
                // Anthropic writes empty text, but does not take it back.
                "text" if text(&block, "text").trim().is_empty() => continue,
                "" => continue,
                _ => {}
            }
            into.echo.blocks.push(block.into());
        }
    }
}

impl Messages {
    fn start(&mut self, message: Message, into: &mut Completion) -> Result<Stage, ProviderError> {
        refusal::inside(message.error.as_ref())?;
        into.call.model = message.model.unwrap_or_default();
        into.stop(&message.stop_reason.unwrap_or_default())?;
        into.count(message.usage);
        let Some(blocks) = message.content else { return Ok(Stage::Empty) };
        blocks.into_iter().enumerate().for_each(|(index, block)| self.open(index, block, into));
        Ok(Stage::Started)
    }

    fn open(&mut self, index: usize, block: Block, into: &mut Completion) {
        into.text += text(&block, "text");
        self.blocks.insert(index, (block, String::new()));
    }
}

fn text<'a>(block: &'a Block, field: &str) -> &'a str {
    block.get(field).and_then(Value::as_str).unwrap_or_default()
}
