use forge_harness_core::Message;

use super::Objection;

/// Opens the nudge for an answer, which has to be sent in the user's role.
const ANSWER_WITHHELD: &str = "Your answer was not passed on: ";

/// The messages that tell the model why its message was withheld. Providers require a result for
/// every call, even for those that broke no rule.
pub(super) fn nudge(withheld: &Message, objections: &[Objection]) -> Vec<Message> {
    let reasons = |call| {
        let own = objections.iter().filter(|objection| objection.call == call);
        own.map(|objection| objection.why.as_str()).collect::<Vec<_>>().join("; ")
    };
    let calls = match withheld {
        Message::Assistant { tool_calls, .. } if !tool_calls.is_empty() => tool_calls,
        _ => return vec![Message::user(format!("{ANSWER_WITHHELD}{}. Try again.", reasons(None)))],
    };
    let results = calls.iter().enumerate().map(|(index, call)| {
        let text = match reasons(Some(index)).as_str() {
            "" => "This call was not run, because one made with it was refused. Repeat it.".into(),
            reasons => format!("This call was not run: {reasons}. Try again."),
        };
        Message::Tool { call_id: call.id.clone(), text, failed: true }
    });
    results.collect()
}

/// Whether this is a nudge in the user's role, and not the user's own message.
pub(super) fn is_nudge(message: &Message) -> bool {
    matches!(message, Message::User { text, .. } if text.starts_with(ANSWER_WITHHELD))
}
