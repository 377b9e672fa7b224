mod log;
mod message;
#[cfg(test)]
mod tests;

use crate::{Reply, Turn, rules::ToolDefinition};
use forge_harness_core::Message;

/// A conversation from a log, in the format of OpenAI's Chat Completions or Responses, of
/// Anthropic's Messages, or of ShareGPT.
///
/// It deserializes from a list of messages, or from an object that has them in `messages`,
/// `conversations`, or `input` and `output`. So it can be a dataset's row, or one field of it.
///
/// ```
/// use forge_harness_agent::Recorded;
///
/// let log: Recorded = serde_json::from_str(r#"[
///     {"role": "user", "content": "Weather in Oslo?"},
///     {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "weather", "input": {}}]},
///     {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "rain"}]},
///     {"role": "assistant", "content": "It rains."}
/// ]"#)?;
/// assert_eq!(log.reply().text, "It rains.");
/// assert_eq!(log.reply().transcript.tool_calls().count(), 1);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    system: String,
    /// At least one is a user message, and none is a system message.
    messages: Vec<Message>,
    tools: Vec<ToolDefinition>,
}

impl Recorded {
    /// The instructions that the model had; empty if the log has none.
    pub fn system(&self) -> &str {
        &self.system
    }

    /// The messages, without the instructions. An image or a file is its kind in square brackets.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tools that were offered, if the log says.
    pub fn tools(&self) -> &[ToolDefinition] {
        &self.tools
    }

    /// The whole conversation as one reply to score: the agent's last answer, with all that came
    /// before as its transcript. The text is empty if the agent's last act was a tool call.
    pub fn reply(&self) -> Reply {
        let end = self.messages.iter().rposition(|message| !is_question(message));
        reply_of(&self.messages[..end.map_or(0, |last| last + 1)])
    }

    /// The turns, in order. Of several user messages in a row, the last is the question.
    pub fn turns(&self) -> impl DoubleEndedIterator<Item = RecordedTurn<'_>> {
        (0..self.messages.len()).filter_map(|at| {
            let (history, [question, rest @ ..]) = self.messages.split_at(at) else { return None };
            if !is_question(question) || rest.first().is_some_and(is_question) {
                return None;
            }
            let answer = rest.split(is_question).next().unwrap_or_default();
            Some(RecordedTurn { history, question: question.text(), answer })
        })
    }
}

/// One turn of a [`Recorded`] conversation, to score as it was or to put to a live agent.
#[derive(Clone, Copy, Debug)]
pub struct RecordedTurn<'a> {
    /// The conversation before the question.
    pub history: &'a [Message],
    /// What the user said.
    pub question: &'a str,
    answer: &'a [Message],
}

impl RecordedTurn<'_> {
    /// What the agent did and said then, or `None` if the log ends with the question.
    pub fn reply(&self) -> Option<Reply> {
        let conversation = [self.history, &[Message::user(self.question)]].concat();
        (!self.answer.is_empty()).then(|| Reply { conversation, ..reply_of(self.answer) })
    }
}

/// The question with its history, and nothing of the recorded answer.
impl From<RecordedTurn<'_>> for Turn {
    fn from(turn: RecordedTurn<'_>) -> Self {
        Self { history: turn.history.to_vec(), ..Self::new(turn.question) }
    }
}

fn is_question(message: &Message) -> bool {
    matches!(message, Message::User { .. })
}

fn reply_of(messages: &[Message]) -> Reply {
    let (text, before) = match messages {
        [before @ .., Message::Assistant { text, tool_calls, .. }] if tool_calls.is_empty() => {
            (text.as_str(), before)
        }
        unfinished => ("", unfinished),
    };
    let mut reply = Reply::new(text);
    reply.transcript.messages = before.to_vec();
    reply
}
