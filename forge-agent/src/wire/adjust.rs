//! Servers disagree about some fields, and a model's name does not tell which form its server takes.
//! So a request that is refused for such a field is adjusted and sent again.

use serde_json::{Map, Value, json};

use crate::{
    ProviderError, ProviderErrorKind,
    schema::{self, to_json},
};

/// A change to a request's body. None changes what the user asked for, which is why a refused
/// temperature is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Adjustment {
    RenameTokenLimit,
    DropStreamOptions,
    DropReasoning,
    MoveSchemaToInstructions,
    DropEncryptedReasoning,
    LowerTokenLimit,
    LowerTokenLimitAgain,
}

use Adjustment::*;

pub(crate) const CHAT: &[Adjustment] =
    &[RenameTokenLimit, DropStreamOptions, DropReasoning, MoveSchemaToInstructions];
pub(crate) const RESPONSES: &[Adjustment] = &[DropEncryptedReasoning];
/// For a token limit that the user did not set.
pub(crate) const DEFAULT_LIMIT: &[Adjustment] = &[LowerTokenLimit, LowerTokenLimitAgain];

impl Adjustment {
    /// Whether `error` may be asking for it, and it would change `body`.
    pub(super) fn answers(self, error: &ProviderError, body: &[u8]) -> bool {
        let word = match self {
            RenameTokenLimit | LowerTokenLimit | LowerTokenLimitAgain => "max_tokens",
            DropStreamOptions => "stream_options",
            DropReasoning => "reasoning",
            MoveSchemaToInstructions => "response_format",
            DropEncryptedReasoning => "encrypted",
        };
        matches!(error.kind(), ProviderErrorKind::BadRequest | ProviderErrorKind::TooLong)
            && error.message().to_lowercase().contains(word)
            && apply(body, [self]).is_some()
    }

    /// Changes `body` and returns a note for the user, or `None` if there is nothing to change.
    fn apply(self, body: &mut Map<String, Value>) -> Option<&'static str> {
        Some(match self {
            RenameTokenLimit => {
                let limit = body.remove("max_tokens")?;
                body.insert("max_completion_tokens".into(), limit);
                "sent `max_completion_tokens`, as the server refused `max_tokens`"
            }
            DropStreamOptions => {
                body.remove("stream_options")?;
                "left out `stream_options`, which the server refused"
            }
            DropReasoning => {
                let mut changed = false;
                let messages = body.get_mut("messages")?.as_array_mut()?;
                for message in messages.iter_mut().filter_map(Value::as_object_mut) {
                    let fields = message.len();
                    message.retain(|field, _| !field.starts_with("reasoning"));
                    changed |= message.len() < fields;
                }
                changed
                    .then_some("left out the model's earlier reasoning, which the server refused")?
            }
            MoveSchemaToInstructions => {
                let schema = body.get("response_format")?.pointer("/json_schema/schema");
                let text =
                    schema::instruction(&to_json(schema.filter(|it| it["type"] != "object")?));
                add_instruction(body.get_mut("messages")?.as_array_mut()?, text);
                body.remove("response_format");
                "put the schema in the instructions, as the server wants an object at its top"
            }
            DropEncryptedReasoning => {
                body.remove("include")?;
                "did not ask for encrypted reasoning, which the model does not have"
            }
            LowerTokenLimit => {
                *body.get_mut("max_tokens").filter(|it| it.as_u64() > Some(32_000))? =
                    json!(32_000);
                "lowered `max_tokens` to 32,000, as the server refused more"
            }
            LowerTokenLimitAgain => {
                *body.get_mut("max_tokens").filter(|it| it.as_u64() > Some(4096))? = json!(4096);
                "lowered `max_tokens` to 4,096, as the server refused more"
            }
        })
    }
}

/// The adjusted body, with a note of each change, or `None` if nothing changed.
pub(super) fn apply(
    body: &[u8],
    adjustments: impl IntoIterator<Item = Adjustment>,
) -> Option<(String, Vec<&'static str>)> {
    let mut adjustments = adjustments.into_iter().peekable();
    adjustments.peek()?;
    let mut body = serde_json::from_slice(body).ok()?;
    let notes: Vec<_> = adjustments.filter_map(|it| it.apply(&mut body)).collect();
    (!notes.is_empty()).then(|| (to_json(&body.into()), notes))
}

/// Appends to a chat's first system message, since many chat templates take only one.
pub(crate) fn add_instruction(messages: &mut Vec<Value>, text: String) {
    let first = messages.first_mut().filter(|first| first["role"] == "system");
    match first.map(|first| &mut first["content"]) {
        Some(Value::String(system)) => system.extend(["\n\n", &text]),
        _ => messages.insert(0, json!({"role": "system", "content": text})),
    }
}
