//! Reads a question that is a JSON list of messages, as in the datasets of OpenAI's evals.

use forge_harness_agent::Recorded;
use forge_harness_core::{Message, json};
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct ListedMessage {
    role: String,
    #[serde(default)]
    content: Value,
}

impl ListedMessage {
    fn is_from(&self, roles: &[&str]) -> bool {
        roles.iter().any(|role| self.role.trim().eq_ignore_ascii_case(role))
    }

    fn instructions(&self) -> Option<Message> {
        let text = self.content.as_str().filter(|_| self.is_from(&["system", "developer"]))?;
        Some(Message::System { text: text.into() })
    }

    fn has_attachment(&self) -> bool {
        let mut kinds =
            self.content.as_array().into_iter().flatten().flat_map(|it| it["type"].as_str());
        kinds.any(|kind| ["image", "audio", "file", "document"].iter().any(|it| kind.contains(it)))
    }
}

/// Splits `input` into a history and a question, if it is a list of messages that ends in one.
///
/// System messages are kept, since such rows state their task in them. If there are only system
/// messages, the last one is the question.
pub fn parse(input: &str) -> Result<Option<(Vec<Message>, String)>, String> {
    let list =
        input.trim_start().starts_with('[').then(|| json::from_str::<Vec<ListedMessage>>(input));
    let Some(Ok(listed)) = list else { return Ok(None) };
    let asks =
        |it: &ListedMessage| it.is_from(&["user", "system", "developer"]) && !it.content.is_null();
    if !listed.last().is_some_and(asks) {
        return Ok(None);
    }
    let unusable =
        |why: &dyn std::fmt::Display| format!("the list of messages can't be asked: {why}");
    if listed.iter().any(ListedMessage::has_attachment) {
        return Err(unusable(&"it has an image or a file; add that with `.attach`"));
    }
    let mut messages = match listed.iter().map(ListedMessage::instructions).collect() {
        Some(instructions) => instructions,
        None => with_instructions(&json::from_str(input).map_err(|error| unusable(&error))?),
    };
    match messages.pop() {
        Some(Message::User { text, .. } | Message::System { text }) => Ok(Some((messages, text))),
        _ => Err(unusable(&"it does not end with a question")),
    }
}

fn with_instructions(log: &Recorded) -> Vec<Message> {
    let system = (!log.system().is_empty()).then(|| Message::System { text: log.system().into() });
    system.into_iter().chain(log.messages().iter().cloned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_of_messages_that_ends_in_a_question_is_split() {
        let alone = r#"[{"role": "system", "content": "Add 2 and 2."}]"#;
        assert_eq!(parse(alone), Ok(Some((vec![], "Add 2 and 2.".into()))));
        for input in [
            "[]",
            "[1, 2]",
            "[see below] Add 2 and 2.",
            r#"[{"role": "admin", "content": "Ada"}]"#,
            r#"[{"role": "user", "name": "Ada"}]"#,
            r#"[{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]"#,
        ] {
            assert_eq!(parse(input), Ok(None), "{input}");
        }
    }

    #[test]
    fn a_conversation_that_would_lose_a_part_is_an_error() {
        for input in [
            r#"[{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a"}}]}]"#,
            r#"[{"role": "narrator", "content": "Later."}, {"role": "user", "content": "2+2?"}]"#,
        ] {
            assert!(parse(input).is_err(), "{input}");
        }
    }
}
