//! A row's input that is a list of messages, as in OpenAI's evals.

use serde::Deserialize;

use crate::agent::{Message, Recorded, json};

/// The earlier messages and the question, if `input` is a JSON list of messages that ends in one.
///
/// Instructions are kept, since such rows state their task in them. Where there is nothing but
/// instructions, the last of them is the question.
pub(crate) fn conversation(input: &str) -> Option<(Vec<Message>, String)> {
    if !input.trim_start().starts_with('[') {
        return None;
    }
    let mut messages = recorded(input).or_else(|| instructions(input))?;
    match messages.pop()? {
        Message::User { text, .. } | Message::System { text } => Some((messages, text)),
        Message::Assistant { .. } | Message::Tool { .. } => None,
    }
}

fn recorded(input: &str) -> Option<Vec<Message>> {
    let log: Recorded = json::from_str(input).ok()?;
    let system = (!log.system().is_empty()).then(|| Message::System { text: log.system().into() });
    Some(system.into_iter().chain(log.messages().iter().cloned()).collect())
}

fn instructions(input: &str) -> Option<Vec<Message>> {
    #[derive(Deserialize)]
    struct Written {
        role: String,
        content: String,
    }
    let read = |Written { role, content }| {
        matches!(&*role, "system" | "developer").then_some(Message::System { text: content })
    };
    json::from_str::<Vec<Written>>(input).ok()?.into_iter().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_of_messages_that_ends_in_a_question_is_a_conversation() {
        let alone = r#"[{"role": "system", "content": "Add 2 and 2."}]"#;
        assert_eq!(conversation(alone), Some((vec![], "Add 2 and 2.".into())));
        for input in [
            "[]",
            "[1, 2]",
            "[see below] Add 2 and 2.",
            r#"[{"role": "admin", "content": "Ada"}]"#,
            r#"[{"role": "user", "content": "2+2?"}, {"role": "assistant", "content": "4"}]"#,
        ] {
            assert_eq!(conversation(input), None, "{input}");
        }
    }
}
