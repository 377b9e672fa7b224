//! A row's input that is a list of messages, as in OpenAI's evals.

use forge_harness_core::{Message, json};
use serde::Deserialize;
use serde_json::Value;

use crate::agent::Recorded;

#[derive(Deserialize)]
struct Written {
    role: String,
    #[serde(default)]
    content: Value,
}

impl Written {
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

/// The earlier messages and the question, if `input` is a JSON list of messages that ends in one.
///
/// Instructions are kept, since such rows state their task in them. Where there is nothing but
/// instructions, the last of them is the question.
pub(crate) fn conversation(input: &str) -> Result<Option<(Vec<Message>, String)>, String> {
    let list = input.trim_start().starts_with('[').then(|| json::from_str::<Vec<Written>>(input));
    let Some(Ok(written)) = list else { return Ok(None) };
    let asks = |it: &Written| it.is_from(&["user", "system", "developer"]) && !it.content.is_null();
    if !written.last().is_some_and(asks) {
        return Ok(None);
    }
    let unusable =
        |why: &dyn std::fmt::Display| format!("the list of messages can't be asked: {why}");
    if written.iter().any(Written::has_attachment) {
        return Err(unusable(&"it has an image or a file; add that with `.attach`"));
    }
    let mut messages = match written.iter().map(Written::instructions).collect() {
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
    fn only_a_list_of_messages_that_ends_in_a_question_is_a_conversation() {
        let alone = r#"[{"role": "system", "content": "Add 2 and 2."}]"#;
        assert_eq!(conversation(alone), Ok(Some((vec![], "Add 2 and 2.".into()))));
        for input in [
            "[]",
            "[1, 2]",
            "[see below] Add 2 and 2.",
            r#"[{"role": "admin", "content": "Ada"}]"#,
            r#"[{"role": "user", "name": "Ada"}]"#,
            r#"[{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]"#,
        ] {
            assert_eq!(conversation(input), Ok(None), "{input}");
        }
    }

    #[test]
    fn a_conversation_that_would_lose_a_part_is_an_error() {
        for input in [
            r#"[{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a"}}]}]"#,
            r#"[{"role": "narrator", "content": "Later."}, {"role": "user", "content": "2+2?"}]"#,
        ] {
            assert!(conversation(input).is_err(), "{input}");
        }
    }
}
