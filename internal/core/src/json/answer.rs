//! Tells the JSON that is meant as the answer from the reasoning and prose around it.

use super::is_json;
use crate::reasoning::{self, END_THINK, THINK};

const FENCE: &str = "```";

/// Words after which a number in brackets is a citation.
const CITING: [&str; 14] = [
    "see",
    "cf",
    "per",
    "source",
    "sources",
    "ref",
    "refs",
    "reference",
    "references",
    "citation",
    "citations",
    "document",
    "documents",
    "footnote",
];

/// Words after which a value is being given as the answer.
const ANNOUNCING: [&str; 11] = [
    "is", "are", "be", "equals", "get", "gives", "makes", "leaves", "yields", "returns", "becomes",
];

/// How likely a value is to be the answer, and not something like a `[1]` in a sentence.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AnswerRank {
    /// Could be a citation or an index, so it is the answer only if nothing else is.
    Doubtful,
    Plain,
    HasObject,
    Fenced,
}

/// The part of `text` that is meant as its JSON, well-formed or not.
///
/// Beyond the reasoning that the text starts with, it skips `<think>` tags anywhere outside a value.
/// [`reasoning::take`] leaves those in the answer, but a draft between them must not pass a check.
pub fn in_text(text: &str) -> &str {
    let text = reasoning::after_blocks(text);
    let mut best: Option<(AnswerRank, &str)> = None;
    let mut after_reasoning = text;
    // While in a fence, the length of the text from its body on.
    let mut fence: Option<usize> = None;
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'{' | b'[' | b'<' | b'`')) {
        rest = &rest[at..];
        let mut found = None;
        if rest.starts_with(THINK) {
            rest = rest.find(END_THINK).map_or("", |end| &rest[end..]);
        } else if let Some(after) = rest.strip_prefix(END_THINK) {
            (best, fence, after_reasoning, rest) = (None, None, after, after);
        } else if let Some(after) = rest.strip_prefix(FENCE) {
            rest = after.trim_start_matches('`');
            if fence.take().is_none() {
                rest = rest.trim_start_matches(|c: char| c.is_ascii_alphabetic()).trim_start();
                fence = Some(rest.len());
                let body = rest.split(FENCE).next().filter(|body| is_json(body));
                found = body.map(|body| match opens_value(body) {
                    true => (AnswerRank::Fenced, body),
                    false => (AnswerRank::Plain, body),
                });
                rest = &rest[body.map_or(0, str::len)..];
            }
        } else if opens_value(rest) {
            let value = &rest[..value_len(rest)];
            let (before, after) = (&text[..text.len() - rest.len()], &rest[value.len()..]);
            let rank = match value.contains('{') {
                _ if fence == Some(rest.len()) => Some(AnswerRank::Fenced),
                true => Some(AnswerRank::HasObject),
                false => rank_of_list(before, value, after),
            };
            (found, rest) = (rank.map(|rank| (rank, value)), after);
        } else {
            rest = &rest[1..];
        }
        if found.is_some_and(|(rank, _)| best.is_none_or(|(best, _)| rank >= best)) {
            best = found;
        }
    }
    match best {
        Some((_, value)) if !is_json(after_reasoning) => value,
        _ => after_reasoning,
    }
}

/// How surely a list in a sentence is the answer. `None` for a citation.
fn rank_of_list(before: &str, list: &str, after: &str) -> Option<AnswerRank> {
    let is_attached = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == ']' || c == '.');
    let inside = list.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or_default();
    if !inside.starts_with(|c| matches!(c, '1'..='9')) || inside.contains(['"', '[']) {
        return Some(if is_attached { AnswerRank::Doubtful } else { AnswerRank::Plain });
    }
    let lead = before.trim_end_matches([' ', '*', '`']);
    let words = lead.trim_end_matches([':', '.']);
    let word = words.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let is_cited = CITING.iter().any(|citing| word.eq_ignore_ascii_case(citing));
    if is_attached || after.starts_with('(') {
        return None;
    }
    if is_cited {
        // `Relevant documents: [3, 7]` answers a question about documents.
        return lead.ends_with(':').then_some(AnswerRank::Doubtful);
    }
    let ends_line = after.trim_start_matches([' ', '*', '`', '.', '\r']).chars().next();
    let is_alone = (lead.is_empty() || lead.ends_with('\n')) && ends_line.is_none_or(|c| c == '\n');
    let is_announced = is_alone || announces_answer(before);
    let is_several = inside.contains(',') && is_json(list);
    Some(if is_announced || is_several { AnswerRank::Plain } else { AnswerRank::Doubtful })
}

/// Whether `text` ends by introducing an answer, so that a `[2]` after it is no citation.
pub fn announces_answer(text: &str) -> bool {
    let lead = text.trim_end_matches([' ', '*', '`']);
    let word = lead.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    lead.ends_with([':', '=', '→']) || lead.ends_with("->") || ANNOUNCING.contains(&word)
}

/// Whether an attempt at an object or a list starts here, unlike in `{name}` or `[see below]`.
fn opens_value(text: &str) -> bool {
    if let Some(inside) = text.strip_prefix('{').map(str::trim_start) {
        let after_word = inside.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        return inside.is_empty()
            || inside.starts_with(['"', '\'', '}', '/'])
            || after_word.starts_with(':');
    }
    text.strip_prefix('[').map(str::trim_start).is_some_and(|inside| {
        inside.starts_with(|c| matches!(c, '{' | '[' | ']' | '"' | '\'' | '-' | '0'..='9'))
            || ["true", "false", "null"].iter().any(|word| inside.starts_with(word))
    })
}

/// How far the value at the start of `text` goes: to its closing bracket, or to where it was cut.
fn value_len(text: &str) -> usize {
    let bytes = text.as_bytes();
    let (mut depth, mut in_string, mut at) = (0_usize, false, 0);
    while at < bytes.len() {
        match (in_string, bytes[at]) {
            (true, b'\\') => at += 1,
            (true, b'"' | b'\n') => in_string = false,
            (false, b'"') => in_string = true,
            (false, b'{' | b'[') => depth += 1,
            (false, b'}' | b']') if depth == 1 => return at + 1,
            (false, b'}' | b']') => depth -= 1,
            // An interval, such as [0, 1).
            (false, b')') if depth == 1 && bytes[0] == b'[' => return at + 1,
            (false, b'`') if text[at..].starts_with(FENCE) => return at,
            (false, b'<') if text[at..].starts_with(END_THINK) => return at,
            _ => {}
        }
        at += 1;
    }
    bytes.len()
}

#[cfg(test)]
mod tests {
    use serde_json::value::RawValue;

    use crate::json::{find, parse};

    fn found(text: &str) -> Option<&str> {
        find(text).ok().map(RawValue::get)
    }

    #[test]
    fn reasoning_is_not_the_answer() {
        for text in [
            "<think>maybe {\"n\":1}</think>\n```json\n{\"n\":2}\n```",
            "maybe {\"n\":1}</think>\n```json\n{\"n\":2}\n```",
            "maybe ```json\n{\"n\":1}\n```</think>{\"n\":2}",
            "maybe {\"n\": </think> So: {\"n\":2}",
            "<think>{\"n</think>{\"n\":2}",
            "[THINK]```json\n{\"n\":1}\n```[/THINK]{\"n\":2}",
        ] {
            assert_eq!(found(text), Some("{\"n\":2}"), "{text}");
        }
        assert_eq!(found("<think>{\"n\":1}</think> 42"), Some("42"));
        assert_eq!(found("<think>{\"n\":1}</think> I can't say."), None);
        assert_eq!(found("<think>maybe {\"n\":1}"), None);
    }

    #[test]
    fn tags_and_fences_in_a_string_stay_intact() {
        let json = r#"{"s":"a,] <think>b</think> ``` \" }"}"#;
        for text in [json.into(), format!("Sure: {json}."), format!("```json\r\n{json}\r\n```")] {
            assert_eq!(found(&text), Some(json), "{text}");
        }
    }

    #[test]
    fn brackets_in_prose_are_passed_over() {
        for text in [
            "For {name} [see below], {\"n\":2} as in [1].",
            "In [0, 1) it is {\"n\":2}",
            "Not {\"n\":1} but {\"n\":2}",
            "```\n{\"n\":2}\n```\nAn empty one is {}.",
        ] {
            assert_eq!(found(text), Some("{\"n\":2}"), "{text}");
        }
        assert_eq!(found("The ids: [1, 2]."), Some("[1, 2]"));
        assert_eq!(found("```json\n\"yes\"\n```"), Some("\"yes\""));
    }

    #[test]
    fn nothing_stands_in_for_a_malformed_answer() {
        for text in [
            "",
            "{\"a\": {\"n\":1}, \"b\": ",
            "[{\"n\":1}, {\"n\":2},]",
            "{'a': [1, 2]}",
            "{a: {\"n\":1}}",
            "It said {\"pass\":true}, but {\"pass\":fal",
        ] {
            assert_eq!(found(text), None, "{text}");
        }
    }

    #[test]
    fn a_typed_answer_is_unwrapped_and_a_wrong_type_is_a_failure() {
        assert_eq!(parse::<Vec<u8>>("```json\n[1, 2]\n```").unwrap(), [1, 2]);
        assert!(parse::<Vec<u8>>("\"[1, 2]\"").is_err());
    }
}
