//! Reasoning that a model writes into its text, as `<think>Maybe Lima? No.</think>Quito`.

use serde::de::IgnoredAny;

/// The tags that open and close reasoning.
pub const TAGS: [(&str, &str); 8] = [
    (THINK, END_THINK),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
];
pub(crate) const THINK: &str = "<think>";
pub(crate) const END_THINK: &str = "</think>";
/// Words that, right after an opening tag, show that a sentence is about the tag.
const ABOUT_A_TAG: [&str; 7] =
    [" tag", " block", " token", " is ", " opens ", " starts ", " marks "];

/// Takes the reasoning off the start of `text`, which leaves the answer. Reasoning that is never
/// closed leaves none. Tags further on are part of the answer.
pub fn take(text: &mut String) -> Option<String> {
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

/// What follows the blocks of reasoning that `text` starts with.
pub(crate) fn after_blocks(mut text: &str) -> &str {
    while let Some((_, after)) = block(text) {
        text = after;
    }
    text
}

/// If `text` starts with an opening tag: the tag that closes it, and what follows.
pub fn opened(text: &str) -> Option<(&'static str, &str)> {
    TAGS.iter().find_map(|(open, close)| Some((*close, text.trim_start().strip_prefix(open)?)))
}

/// The reasoning between the tags that `text` starts with, and what follows. A sentence may also
/// start with a tag, as `<think> tags hold…` and `<think> and </think> wrap…` do.
fn block(text: &str) -> Option<(&str, &str)> {
    let (close, inside) = opened(text)?;
    let closed = inside.split_once(close);
    let is_mention = match closed {
        Some((between, after)) => {
            ["and", "...", "…"].contains(&between.trim()) && after.starts_with(' ')
        }
        None => ABOUT_A_TAG.iter().any(|words| inside.starts_with(words)),
    };
    (!is_mention).then(|| closed.unwrap_or((inside, "")))
}

/// The reasoning before a lone closing tag, and what follows. Some chat templates write the opening
/// tag into the prompt, so the reply lacks it.
fn unopened(text: &str) -> Option<(&str, &str)> {
    let (before, after) = text.split_once(END_THINK)?;
    let is_mention = before.contains(THINK)
        || is_in_sentence(before, after)
        || is_quoted(before, after)
        || serde_json::from_str::<IgnoredAny>(text).is_ok();
    (!is_mention).then_some((before, after))
}

/// Whether a tag between these texts is a word of a sentence.
fn is_in_sentence(before: &str, after: &str) -> bool {
    let follows_word = before.strip_suffix(' ').is_some_and(|words| {
        words.ends_with(|c: char| c.is_alphabetic() || matches!(c, ',' | ':'))
    });
    let is_punctuation = after.starts_with([',', ';', ')', '。', '，'])
        || after.strip_prefix('.').is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
    (follows_word && !after.starts_with("\n\n")) || is_punctuation
}

/// Whether a tag between these texts is in quotes, emphasis, code or a table's cell.
fn is_quoted(before: &str, after: &str) -> bool {
    const PAIRS: [(&str, &str); 8] = [
        ("`", "`"),
        ("'", "'"),
        ("‘", "’"),
        ("“", "”"),
        ("*", "*"),
        ("/", "/"),
        ("|", "|"),
        ("<code>", "</code>"),
    ];
    let (left, right) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
    let line = before.rsplit('\n').next().unwrap_or_default().replace("\\\"", "");
    let is_open = |mark: char| {
        line.matches(mark).count() % 2 == 1
            && after.lines().next().is_some_and(|rest| rest.contains(mark))
    };
    PAIRS.iter().any(|(open, close)| left.ends_with(open) && right.starts_with(close))
        || is_open('"')
        || is_open('`')
        || before.matches("```").count() % 2 == 1
}
