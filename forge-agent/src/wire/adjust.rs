//! Servers disagree about some fields, and a model's name does not tell which it wants. So a request
//! that is refused for one of them is adjusted, and the run remembers.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

use crate::{ProviderError, ProviderErrorKind, model::chat, schema};

pub(super) struct Adjustment {
    /// The word that the refusal names.
    field: &'static str,
    pub note: &'static str,
    /// Says whether there was anything to change.
    apply: fn(&mut Map<String, Value>) -> bool,
}

/// The adjustments of a chat, a bit each.
pub(crate) const CHAT: u8 = 0b1111;
/// Those of a request for a response.
pub(crate) const RESPONSES: u8 = 1 << 4;
/// Those that lower a token limit that the user did not set.
pub(crate) const DEFAULT_LIMIT: u8 = 0b11 << 5;
/// The bit of the one that leaves out `stream_options`.
#[cfg(feature = "proxy")]
pub(crate) const STREAM_OPTIONS: u8 = 1 << 1;

/// None of these changes what the user asked for. A refused temperature is an error for that reason.
const ALL: [Adjustment; 7] = [
    Adjustment {
        field: "max_tokens",
        note: "sent `max_completion_tokens`, as the server refused `max_tokens`",
        apply: |body| {
            let limit = body.remove("max_tokens");
            limit.map(|limit| body.insert("max_completion_tokens".into(), limit)).is_some()
        },
    },
    Adjustment {
        field: "stream_options",
        note: "left out `stream_options`, which the server refused",
        apply: |body| body.remove("stream_options").is_some(),
    },
    Adjustment {
        field: "reasoning",
        note: "left out the model's earlier reasoning, which the server refused",
        apply: |body| {
            let messages = body.get_mut("messages").and_then(Value::as_array_mut);
            let mut changed = false;
            for message in messages.into_iter().flatten().filter_map(Value::as_object_mut) {
                let fields = message.len();
                message.retain(|field, _| !field.starts_with("reasoning"));
                changed |= message.len() < fields;
            }
            changed
        },
    },
    Adjustment {
        field: "response_format",
        note: "put the schema in the instructions, as the server wants an object at its top",
        apply: |body| instruct(body).is_some(),
    },
    Adjustment {
        field: "encrypted",
        note: "did not ask for encrypted reasoning, which the model does not have",
        apply: |body| body.remove("include").is_some(),
    },
    Adjustment {
        field: "max_tokens",
        note: "lowered `max_tokens` to 32,000, as the server refused more",
        apply: |body| lower(body, 32_000),
    },
    Adjustment {
        field: "max_tokens",
        note: "lowered `max_tokens` to 4,096, as the server refused more",
        apply: |body| lower(body, 4096),
    },
];

fn instruct(body: &mut Map<String, Value>) -> Option<()> {
    let schema = body.get("response_format")?.pointer("/json_schema/schema");
    let text = schema::instruction(&to_json(schema.filter(|it| it["type"] != "object")?));
    chat::instruct(body.get_mut("messages")?.as_array_mut()?, text);
    body.remove("response_format").map(drop)
}

fn lower(body: &mut Map<String, Value>, most: u64) -> bool {
    let limit = body.get_mut("max_tokens").filter(|limit| limit.as_u64() > Some(most));
    limit.map(|limit| *limit = most.into()).is_some()
}

/// The bit of the first of the `allowed` adjustments that `error` may be asking for, and that
/// changes `body`.
pub(super) fn asked_by(error: &ProviderError, body: &[u8], allowed: u8) -> Option<u8> {
    use ProviderErrorKind::{BadRequest, TooLong};
    let refused = matches!(error.kind(), BadRequest | TooLong);
    let words = error.message().to_lowercase();
    let named = ALL.iter().enumerate().filter(|(_, it)| refused && words.contains(it.field));
    named.map(|(bit, _)| 1 << bit).find(|bit| apply(body, bit & allowed).is_some())
}

/// The body with those adjustments, and the notes of all that changed it; `None` if none did.
pub(super) fn apply(body: &[u8], adjustments: u8) -> Option<(String, Vec<&'static str>)> {
    if adjustments == 0 {
        return None;
    }
    let mut body = serde_json::from_slice(body).ok()?;
    let chosen = ALL.iter().enumerate().filter(|(bit, _)| adjustments & 1 << bit != 0);
    let notes: Vec<_> =
        chosen.filter(|(_, it)| (it.apply)(&mut body)).map(|(_, it)| it.note).collect();
    (!notes.is_empty()).then(|| (to_json(&body.into()), notes))
}

/// Writes a request. A model fills in a schema's properties in their order, which serde_json does
/// not keep, so they are put in the order of `required`: a reason can come before its verdict.
pub(crate) fn to_json(body: &Value) -> String {
    serde_json::to_string(&Ordered { value: body, order: &[] }).expect("a value is valid JSON")
}

struct Ordered<'a> {
    value: &'a Value,
    order: &'a [Value],
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Array(items) => {
                serializer.collect_seq(items.iter().map(|value| Self { value, order: &[] }))
            }
            Value::Object(object) => {
                let mut fields: Vec<_> = object.iter().collect();
                if !self.order.is_empty() {
                    fields.sort_by_cached_key(|(name, _)| {
                        self.order.iter().take_while(|first| first != name).count()
                    });
                }
                serializer.collect_map(fields.into_iter().map(|(name, value)| {
                    let required =
                        (name == "properties").then(|| object.get("required")?.as_array());
                    (name, Self { value, order: required.flatten().map_or(&[], Vec::as_slice) })
                }))
            }
            plain => plain.serialize(serializer),
        }
    }
}
