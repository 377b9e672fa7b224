//! The material that the agent was given, and a search for values in it.

use std::{collections::HashSet, iter, sync::OnceLock};

use forge_harness_core::{Attachment, Message};
use forge_harness_core::{
    json_tree,
    number::{Decimal, possible_numbers},
};
use serde_json::{Value, value::RawValue};

use super::dates::Dates;
use crate::Turn;

/// Words are sorted by this many bytes from their start, which bounds the cost of repetitive text.
const SORT_KEY_BYTES: usize = 32;

pub struct Document {
    /// What the user and the tools said, in this turn and before.
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// Built on first use. `None` if some part can't be searched, such as an image.
    index: OnceLock<Option<DocumentIndex>>,
}

impl Document {
    pub fn of(turn: &Turn, steps: &[Message]) -> Self {
        let question =
            Message::User { text: turn.text().into(), attachments: turn.attachments.clone() };
        let (mut parts, mut attachments) = (Vec::new(), Vec::new());
        for message in turn.history.iter().chain([&question]).chain(steps) {
            match message {
                Message::User { text, attachments: files } => {
                    parts.push(text.as_str());
                    attachments.extend_from_slice(files);
                }
                Message::Tool { text, failed: false, .. } => parts.push(text),
                _ => {}
            }
        }
        Self { text: parts.join("\n\n"), attachments, index: OnceLock::new() }
    }

    /// Whether `value` is a string or a number that the document certainly does not state.
    pub fn lacks(&self, value: &RawValue) -> bool {
        let index =
            || self.index.get_or_init(|| self.searchable().map(DocumentIndex::new)).as_ref();
        let is_number = value.get().starts_with(|c: char| c == '-' || c.is_ascii_digit());
        match json_tree::string(value.get()) {
            Ok(Some(text)) => index().is_some_and(|index| !index.has_text(text.trim())),
            _ => is_number && index().is_some_and(|index| !index.has_number(value.get())),
        }
    }

    fn searchable(&self) -> Option<String> {
        let files = self.attachments.iter().map(|file| {
            let seen = ["image/", "application/pdf"].map(|it| file.media_type().starts_with(it));
            str::from_utf8(file.bytes()).ok().filter(|_| !seen.contains(&true))
        });
        let mut all = String::new();
        for part in self.text.split("\n\n").map(Some).chain(files) {
            all.extend([part?, "\n"]);
            // A part that is JSON is also added unescaped, since escapes would hide its words.
            let mut pending = Vec::from_iter(serde_json::from_str(part?).ok());
            while let Some(value) = pending.pop() {
                match value {
                    Value::String(text) => all.extend([&text, "\n"]),
                    Value::Array(items) => pending.extend(items),
                    Value::Object(fields) => pending.extend(fields.into_values()),
                    _ => {}
                }
            }
        }
        Some(all)
    }
}

struct DocumentIndex {
    lowercase: String,
    /// The words with nothing between them, so that `INV 1001` is found in `inv-1001`.
    joined: String,
    /// Where the words start in `joined`, in order, and where the last one ends.
    bounds: Vec<usize>,
    /// The same offsets, sorted by the text that follows them: a suffix array over words.
    sorted: Vec<usize>,
    numbers: HashSet<Decimal>,
    dates: Dates,
}

impl DocumentIndex {
    fn new(text: String) -> Self {
        let lowercase = text.to_lowercase();
        let words: Vec<_> = words(&lowercase).collect();
        let (mut joined, mut bounds) = (String::new(), vec![0]);
        for word in &words {
            joined.push_str(word);
            bounds.push(joined.len());
        }
        let mut sorted = bounds.clone();
        sorted.sort_unstable_by_key(|&at| sort_key(&joined[at..]));
        let (numbers, dates) = (possible_numbers(&lowercase, &words), Dates::among(&words));
        Self { lowercase, joined, bounds, sorted, numbers, dates }
    }

    fn has_number(&self, json: &str) -> bool {
        Decimal::parse(json).is_some_and(|number| self.numbers.contains(&number.abs()))
    }

    fn has_text(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        // `0010` is an id, whose zeros count. `12.50` is an amount, and must not match `1250`.
        let padded = text.starts_with('0') && !text.starts_with("0.");
        let is_number = !padded && !text.contains('e') && Decimal::parse(&text).is_some();
        if is_number && text.contains('.') {
            return self.has_number(&text);
        }
        self.has_words(&text) || self.dates.has(&text) || is_number && self.has_grouped(&text)
    }

    /// Whether `1200` is there as `1,200.00`.
    fn has_grouped(&self, whole: &str) -> bool {
        self.has_words(&format!("{whole}.00")) && self.has_number(whole)
    }

    fn has_words(&self, text: &str) -> bool {
        let wanted: String = words(text).collect();
        if wanted.is_empty() {
            return self.lowercase.contains(text);
        }
        let first =
            self.sorted.partition_point(|&at| sort_key(&self.joined[at..]) < sort_key(&wanted));
        self.sorted[first..]
            .iter()
            .take_while(|&&at| sort_key(&self.joined[at..]).starts_with(sort_key(&wanted)))
            .filter(|&&at| self.joined[at..].starts_with(&wanted))
            .any(|at| self.bounds.binary_search(&(at + wanted.len())).is_ok())
    }
}

fn sort_key(text: &str) -> &[u8] {
    &text.as_bytes()[..text.len().min(SORT_KEY_BYTES)]
}

/// Splits a text into runs of digits and runs of letters. Scripts without case may have no spaces
/// either, so each of their letters is a word.
fn words(mut lowercase: &str) -> impl Iterator<Item = &str> {
    iter::from_fn(move || {
        lowercase = lowercase.trim_start_matches(|c: char| !c.is_alphanumeric());
        let rest = match lowercase.chars().next()? {
            '0'..='9' => lowercase.trim_start_matches(|c: char| c.is_ascii_digit()),
            c if c.is_alphabetic() && c.is_lowercase() => {
                lowercase.trim_start_matches(char::is_lowercase)
            }
            c => &lowercase[c.len_utf8()..],
        };
        let word = &lowercase[..lowercase.len() - rest.len()];
        lowercase = rest;
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(document: &str, stated: &str, not_stated: &str) {
        let document = Document::of(&Turn::new(document), &[]);
        for (values, lacking) in [(stated, false), (not_stated, true)] {
            let list = format!("[{values}]");
            for value in json_tree::items(&list).unwrap() {
                assert_eq!(document.lacks(value), lacking, "{value} in {}", document.text);
            }
        }
    }

    #[test]
    fn numbers_are_found_in_any_spelling_but_not_inside_others() {
        for written in
            ["$1,234.50", "1.234,5 €", "1'234.50", "1 234,50", "1\u{202f}234.5", "(1234.5)"]
        {
            check(written, r#"1234.5, -1234.50, 1.2345e3, "1234.50""#, "1234, 12345, 123.45, 5");
        }
        check("1,234 or 12,34,567.", "1234, 1.234, 1234567", "234, 1, 12");
        check("2 x 130.00, .5 l, 0.00 due", "2, 130, 0.5, 0", "13, 13000");
        check("lamp,2,500\nchair,10.5,20.25", "2, 500, 10.5, 20.25", "25");
        check("1.2 million, 5k, 15%, 3 kg, two", "1200000, 5000, 0.15, 15, 2", "3000");
        check("123456789012345678901", "123456789012345678901", "123456789012345678902");
        check("7 and 1,200.00", r#""1200""#, r#""7.5", "120""#);
    }

    #[test]
    fn dates_are_found_in_any_spelling() {
        for written in [
            "March 4, 2026",
            "the 4th of March 2026",
            "4-Mar-26",
            "04.03.2026",
            "3/4/2026",
            "4. März 2026",
            "4 de marzo de 2026",
            "2026年3月4日",
            "20260304",
            "2026-03-04T08:15:00Z",
        ] {
            let stated = r#""2026-03-04", "2026-03-04T00:00:00Z""#;
            check(written, stated, r#""2026-03-05", "2025-03-04", "2026-05-04""#);
        }
        check("due on 14 December", r#""2026-12-14""#, r#""2026-12-15""#);
        check("2026-03-04, March 4, 2026", "", r#""2026-04-03""#);
    }

    #[test]
    fn text_is_found_as_whole_words() {
        let document = "INV-0010 from LÄRCHE\n Büro, IBAN DE89 3704, in €, 東京都港区";
        let stated =
            r#""inv 0010", "0010", "Lärche Büro", "DE893704", "€", "港区", "", null, true"#;
        check(document, stated, r#""10", "010", "Lärch", "Büro GmbH", "$""#);
        check(r#"{"body": "To:\nL\u00e4rche"}"#, r#""Lärche""#, r#""Linde""#);
    }
}
