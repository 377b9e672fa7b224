//! Reasoning that a model writes into its text, as `<think>Maybe Lima? No.</think>Quito`.

use serde::de::IgnoredAny;

/// The tags that open and close reasoning.
pub(crate) const TAGS: [(&str, &str); 5] = [
    ("<think>", END_THINK),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
];
const END_THINK: &str = "</think>";

/// Takes the reasoning off the start of `text`, which leaves the answer. Reasoning that is never
/// closed leaves none. Tags further on are part of the answer.
pub(crate) fn take(text: &mut String) -> Option<String> {
    let (mut thoughts, mut rest) = (Vec::new(), text.as_str());
    while let Some((thought, after)) =
        block(rest).or_else(|| unopened(rest).filter(|_| thoughts.is_empty()))
    {
        thoughts.push(thought.trim());
        rest = after.trim_start();
    }
    thoughts.first()?;
    thoughts.retain(|thought| !thought.is_empty());
    let (reasoning, answer) = (thoughts.join("\n\n"), rest.to_owned());
    *text = answer;
    Some(reasoning)
}

/// If `text` starts with an opening tag: the tag that closes it, and what follows.
pub(crate) fn opened(text: &str) -> Option<(&'static str, &str)> {
    TAGS.iter().find_map(|(open, close)| Some((*close, text.trim_start().strip_prefix(open)?)))
}

fn block(text: &str) -> Option<(&str, &str)> {
    let (close, inside) = opened(text)?;
    Some(inside.split_once(close).unwrap_or((inside, "")))
}

/// Some chat templates write the opening tag themselves, so that the text has only the closing one.
fn unopened(text: &str) -> Option<(&str, &str)> {
    let (before, after) = text.split_once(END_THINK)?;
    let in_sentence = before.ends_with([' ', '`', '"', '\'']) && !after.starts_with(['\n', '\r']);
    let line = before.rsplit('\n').next().unwrap_or_default().replace("\\\"", "");
    let in_string = line.matches('"').count() % 2 == 1
        && after.lines().next().is_some_and(|rest| rest.contains('"'));
    let mentioned = in_sentence
        || in_string
        || before.contains("<think>")
        || before.matches("```").count() % 2 == 1
        || serde_json::from_str::<IgnoredAny>(text).is_ok();
    (!mentioned).then_some((before, after))
}
