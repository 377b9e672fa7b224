//! What OpenAI and Anthropic refuse in a request, in their words.

use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Received, received::list};
use crate::wire::Protocol;

/// The most tokens that a model writes.
const MOST_TOKENS: u64 = 128_000;

/// The fields of a chat that Responses does not know.
const CHAT_ONLY: [&str; 6] =
    ["messages", "max_tokens", "seed", "stop", "response_format", "reasoning_effort"];

/// The message with which the provider would refuse the request, if it would.
pub(super) fn refusal(request: &Received) -> Option<String> {
    match request.protocol()? {
        Protocol::Chat => chat(request.json()).err(),
        Protocol::Responses => responses(request.json()).err(),
        Protocol::Messages => messages(request.json()).err(),
        _ => None,
    }
}

/// The signature of a thought, which covers the instructions, the tools and the messages before it.
pub(super) fn signature(request: &Value, before: usize, thought: &str) -> String {
    // Ignore what clients may change: `cache_control` markers, and earlier thoughts.
    let blocks = |content: &Value| -> Value {
        let text = content.as_str().map(|text| json!({"type": "text", "text": text}));
        let kept = list(content).filter(|block| block["type"] != "thinking").cloned();
        let unmarked = |mut block: Value| {
            if let Some(fields) = block.as_object_mut() {
                fields.retain(|name, value| name != "cache_control" && !value.is_null());
            }
            block
        };
        text.into_iter().chain(kept).map(unmarked).collect()
    };
    let said: Vec<_> =
        list(&request["messages"]).take(before).map(|it| blocks(&it["content"])).collect();
    let mut signed = json!([blocks(&request["system"]), blocks(&request["tools"]), said, thought]);
    signed.sort_all_objects();
    format!("{:016x}", xxh3_64(signed.to_string().as_bytes()))
}

fn refuse(refused: bool, message: impl Into<String>) -> Result<(), String> {
    if refused { Err(message.into()) } else { Ok(()) }
}

fn chat(body: &Value) -> Result<(), String> {
    refuse(
        !body["tools"][0].is_null() && body["reasoning_effort"] != "none",
        "Function tools with reasoning_effort are not supported for this model in \
         /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort \
         to 'none'.",
    )?;
    refuse(
        !body["max_tokens"].is_null(),
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    )?;
    openai_format(&body["response_format"]["json_schema"])
}

fn responses(body: &Value) -> Result<(), String> {
    for field in CHAT_ONLY {
        refuse(!body[field].is_null(), format!("Unknown parameter: '{field}'."))?;
    }
    let mut reasoned = false;
    for item in list(&body["input"]) {
        let id = item["id"].as_str();
        match item["type"].as_str() {
            Some("reasoning") => {
                let lost = body["store"] == false && item["encrypted_content"].is_null();
                refuse(lost, "Item not found. Items are not persisted when `store` is false.")?;
                reasoned = true;
            }
            Some("function_call") => refuse(
                !reasoned && id.is_some_and(|id| id.starts_with("fc_reasoned")),
                "Item of type 'function_call' was provided without its required 'reasoning' item.",
            )?,
            _ => reasoned &= item["role"] == "assistant",
        }
    }
    for tool in list(&body["tools"]).filter(|tool| tool["type"] == "function") {
        refuse(tool["name"].is_null(), "Missing required parameter: 'tools[0].name'.")?;
        each(&tool["parameters"], &|schema| openai_schema(schema, tool["strict"] == true))
            .map_err(|why| format!("Invalid schema for function {}: {why}", tool["name"]))?;
    }
    openai_format(&body["text"]["format"])
}

fn openai_format(format: &Value) -> Result<(), String> {
    let Some(schema) = format.get("schema") else { return Ok(()) };
    refuse(schema["type"] != "object", "schema must be a JSON Schema of 'type: \"object\"'.")
        .and_then(|()| each(schema, &|it| openai_schema(it, format["strict"] == true)))
        .map_err(|why| format!("Invalid schema for response_format {}: {why}", format["name"]))
}

fn openai_schema(schema: &Value, strict: bool) -> Result<(), String> {
    refuse(is(schema, "array") && !schema["items"].is_object(), "array schema missing items.")?;
    if !strict {
        return Ok(());
    }
    typed_and_closed(schema)?;
    let optional = |name: &String| !list(&schema["required"]).any(|it| it == name);
    refuse(
        schema["properties"].as_object().is_some_and(|all| all.keys().any(optional)),
        "'required' is required to be an array including every key in properties.",
    )?;
    let beside = schema.as_object().is_some_and(|it| it.contains_key("$ref") && it.len() > 1);
    refuse(beside, "$ref cannot have keywords.")?;
    refuse(schema["format"] == "uri", "'uri' is not a valid format.")?;
    without(schema, &["uniqueItems", "prefixItems", "oneOf", "allOf", "patternProperties"])
}

fn messages(body: &Value) -> Result<(), String> {
    let limit = body["max_tokens"].as_u64().ok_or("max_tokens: Field required")?;
    refuse(
        limit > MOST_TOKENS,
        format!(
            "max_tokens: {limit} > {MOST_TOKENS}, which is the maximum allowed number of output tokens"
        ),
    )?;
    for (place, message) in list(&body["messages"]).enumerate() {
        for (index, block) in list(&message["content"]).enumerate() {
            let forged = |thought| block["signature"] != signature(body, place, thought);
            refuse(
                block["thinking"].as_str().is_some_and(forged),
                format!(
                    "messages.{place}.content.{index}: Invalid `signature` in `thinking` block. \
                     The block is bound to a different conversation."
                ),
            )?;
        }
    }
    let Some(root) = body["output_config"]["format"].get("schema") else { return Ok(()) };
    let checked = each(root, &|schema| {
        typed_and_closed(schema)?;
        let nullable_enum = schema["type"].is_array() && schema["enum"].is_array();
        refuse(nullable_enum, "Enum value does not match declared type")?;
        refuse(schema["$ref"] == "#", "Circular reference detected in schema definitions")?;
        without(schema, &["minimum", "maximum", "maxItems", "uniqueItems", "prefixItems", "oneOf"])
    });
    checked.map_err(|why| format!("output_config.format.schema: Invalid schema: {why}"))
}

fn typed_and_closed(schema: &Value) -> Result<(), String> {
    let typed = ["type", "anyOf", "allOf", "$ref", "enum", "const"];
    refuse(typed.iter().all(|it| schema.get(it).is_none()), "schema must have a 'type' key.")?;
    refuse(
        is(schema, "object") && schema["additionalProperties"] != false,
        "'additionalProperties' is required to be supplied and to be false.",
    )
}

fn without(schema: &Value, keywords: &[&str]) -> Result<(), String> {
    keywords
        .iter()
        .try_for_each(|it| refuse(schema.get(it).is_some(), format!("'{it}' is not permitted.")))
}

fn is(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || list(&schema["type"]).any(|it| it == kind)
}

/// Checks a schema and all schemas inside it.
fn each(schema: &Value, check: &impl Fn(&Value) -> Result<(), String>) -> Result<(), String> {
    check(schema)?;
    let named = ["properties", "$defs"].into_iter().filter_map(|it| schema[it].as_object());
    let mut inside =
        named.flat_map(|it| it.values()).chain(list(&schema["anyOf"])).chain(schema.get("items"));
    inside.try_for_each(|schema| each(schema, check))
}
