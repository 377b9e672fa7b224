//! Reads both providers' messages. They never give one field two meanings, so there is nothing to
//! detect: a message is read for whatever it has.

use std::{fmt, mem};

use serde::{
    Deserialize, Deserializer,
    de::{
        self, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};
use serde_json::Value;

use super::{Recorded, is_question};
use crate::{Arguments, Message, ToolCall, rules::ToolDefinition};

#[derive(Default, Deserialize)]
struct Request {
    messages: Vec<Written>,
    system: Option<Value>,
    tools: Option<Vec<ToolDefinition>>,
}

#[derive(Deserialize)]
struct Written {
    role: Role,
    /// Text, null or a list of blocks.
    #[serde(default)]
    content: Value,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    tool_calls: Option<Vec<WrittenCall>>,
    tool_call_id: Option<String>,
    /// OpenAI's older form of a call, which its result names by `name`.
    function_call: Option<Function>,
    name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    #[serde(alias = "function")]
    Tool,
}

#[derive(Deserialize)]
struct WrittenCall {
    id: Option<String>,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    /// JSON text, which some servers log as the object itself.
    #[serde(default)]
    arguments: Value,
}

impl Function {
    fn into_call(self, id: String) -> ToolCall {
        let arguments = match self.arguments {
            Value::String(text) => Arguments::parse(&text),
            Value::Null => Arguments::parse(""),
            json => Arguments::Json(json),
        };
        ToolCall { id, name: self.name, arguments, exact_arguments: None }
    }
}

enum Block {
    Text(String),
    Thinking(String),
    Call(ToolCall),
    Result(Message),
}

fn blocks(content: Value) -> Result<Vec<Block>, String> {
    match content {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![Block::Text(text)]),
        Value::Array(blocks) => blocks.into_iter().map(block).collect(),
        _ => Err("`content` is neither text nor a list of blocks".into()),
    }
}

fn block(block: Value) -> Result<Block, String> {
    let Value::Object(mut block) = block else { return Err("a block is not an object".into()) };
    let (input, content) = (block.remove("input"), block.remove("content"));
    let failed = block.get("is_error") == Some(&Value::Bool(true));
    let mut text = |field: &str| match block.remove(field) {
        Some(Value::String(text)) => Ok(text),
        _ => Err(format!("a block lacks its `{field}`")),
    };
    Ok(match text("type")?.as_str() {
        "text" | "input_text" | "output_text" => Block::Text(text("text")?),
        "refusal" => Block::Text(text("refusal")?),
        "thinking" => Block::Thinking(text("thinking")?),
        "redacted_thinking" => Block::Thinking(String::new()),
        // Also `server_tool_use`, `web_search_tool_result` and their kin.
        kind if kind.ends_with("tool_use") => {
            let function = Function { name: text("name")?, arguments: input.unwrap_or_default() };
            Block::Call(function.into_call(text("id")?))
        }
        kind if kind.ends_with("tool_result") => {
            let call_id = text("tool_use_id")?;
            Block::Result(Message::Tool {
                call_id,
                text: text_of(content.unwrap_or_default()),
                failed,
            })
        }
        kind @ ("image" | "image_url" | "input_audio" | "file" | "document") => {
            Block::Text(format!("[{kind}]"))
        }
        // It might be a tool call, and dropping one would pass a check that it should fail.
        kind => return Err(format!("a block has the unknown type {kind:?}")),
    })
}

/// A tool's output or the instructions: the text of its blocks, or else its JSON.
fn text_of(content: Value) -> String {
    let Ok(blocks) = blocks(content.clone()) else { return content.to_string() };
    let texts =
        blocks.iter().map(|it| if let Block::Text(text) = it { Some(&**text) } else { None });
    texts.collect::<Option<Vec<_>>>().map_or_else(|| content.to_string(), |texts| texts.join("\n"))
}

/// The blocks of one speaker, up to a tool's result.
#[derive(Default)]
struct Speech {
    texts: Vec<String>,
    thoughts: Vec<String>,
    calls: Vec<ToolCall>,
}

impl Speech {
    fn into_message(self, role: &Role) -> Result<Option<Message>, String> {
        let Self { texts, thoughts, calls } = self;
        Ok(Some(match role {
            _ if texts.is_empty() && thoughts.is_empty() && calls.is_empty() => return Ok(None),
            Role::Assistant => Message::Assistant {
                // Anthropic cuts one sentence into several blocks where it cites a source.
                text: texts.concat(),
                tool_calls: calls,
                reasoning: Some(thoughts.join("\n")).filter(|text| !text.trim().is_empty()),
            },
            _ if calls.is_empty() => Message::user(texts.join("\n")),
            _ => return Err("only the assistant calls tools".into()),
        }))
    }
}

impl Written {
    fn read(self, system: &mut Vec<String>, messages: &mut Vec<Message>) -> Result<(), String> {
        match self.role {
            Role::System => system.push(text_of(self.content)),
            Role::Tool => {
                let call_id = self.tool_call_id.or(self.name).ok_or("missing `tool_call_id`")?;
                messages.push(Message::Tool {
                    call_id,
                    text: text_of(self.content),
                    failed: false,
                });
            }
            Role::User | Role::Assistant => {
                let mut speech = Speech::default();
                speech.thoughts.extend(self.reasoning_content);
                for block in blocks(self.content)? {
                    match block {
                        Block::Text(text) => speech.texts.push(text),
                        Block::Thinking(thought) => speech.thoughts.push(thought),
                        Block::Call(call) => speech.calls.push(call),
                        Block::Result(result) => {
                            // A user's words wait for the results, which must follow their calls.
                            if matches!(self.role, Role::Assistant) {
                                messages.extend(mem::take(&mut speech).into_message(&self.role)?);
                            }
                            messages.push(result);
                        }
                    }
                }
                speech.texts.extend(self.refusal);
                let older = self.function_call.map(|function| WrittenCall { id: None, function });
                for WrittenCall { id, function } in
                    self.tool_calls.into_iter().flatten().chain(older)
                {
                    let id = id.unwrap_or_else(|| function.name.clone());
                    speech.calls.push(function.into_call(id));
                }
                messages.extend(speech.into_message(&self.role)?);
            }
        }
        Ok(())
    }
}

impl Request {
    fn read<E: de::Error>(self) -> Result<Recorded, E> {
        let mut system = Vec::from_iter(self.system.map(text_of));
        let mut messages = Vec::with_capacity(self.messages.len());
        for (index, message) in self.messages.into_iter().enumerate() {
            let read = message.read(&mut system, &mut messages);
            read.map_err(|why| E::custom(format!("message [{index}]: {why}")))?;
        }
        if !messages.iter().any(is_question) {
            return Err(E::custom("the conversation has no message from the user"));
        }
        Ok(Recorded {
            system: system.join("\n\n"),
            messages,
            tools: self.tools.unwrap_or_default(),
        })
    }
}

impl<'de> Deserialize<'de> for Recorded {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListOrRequest)
    }
}

struct ListOrRequest;

impl<'de> Visitor<'de> for ListOrRequest {
    type Value = Recorded;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of messages, or an object with `messages`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Recorded, A::Error> {
        let messages = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        Request { messages, ..Request::default() }.read()
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Recorded, A::Error> {
        Request::deserialize(MapAccessDeserializer::new(map))?.read()
    }

    /// A CSV cell, or a log's column, holds the JSON as text.
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Recorded, E> {
        if !text.trim_start().starts_with(['[', '{']) {
            return Err(E::invalid_type(de::Unexpected::Str(text), &self));
        }
        serde_json::from_str(text).map_err(E::custom)
    }
}
