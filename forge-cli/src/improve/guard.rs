//! The rules that a proposal must keep before it is worth a trial.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use forge_harness_core::Message;
use forge_harness_store::journal::TrialRecord;
use serde_json::Value;

/// The marks around a section that no proposal may edit.
pub const KEEP: [&str; 2] = ["forge:keep", "forge:end"];
/// This many words in a row are a stretch of a longer input, or of a longer answer.
const INPUT_STRETCH: usize = 8;
const ANSWER_STRETCH: usize = 6;
/// An input of fewer words is common property.
const SHORTEST_INPUT: usize = 4;
/// An answer that this many cases share is a label, which a spec has to be able to name.
const LABEL_CASES: usize = 3;

/// Why a proposal is not tried. It never says which case was copied, as the proposer reads it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it edits a section that is marked {}", KEEP[0])]
    MarkedSection,
    #[error("it makes the spec longer than {0} characters")]
    TooLong(usize),
    #[error("it copies a case's answer into the spec")]
    CopiesAnswer,
    #[error("it copies a stretch of a case's input into the spec")]
    CopiesInput,
}

type Words = Vec<String>;

/// Knows every case's inputs and answers, and tells nobody.
pub struct Guard {
    pub max_characters: usize,
    inputs: HashSet<Words>,
    /// Each with the cases that it belongs to.
    answers: HashMap<Words, BTreeSet<String>>,
}

impl Guard {
    pub fn new(spec: &str, growth: Option<usize>) -> Result<Self> {
        let closed = kept(spec).last().is_none_or(|section| section.contains(KEEP[1]));
        ensure!(closed, "the spec has a `{}` with no `{}` after it", KEEP[0], KEEP[1]);
        let length = spec.chars().count();
        let max_characters = length.saturating_add(growth.unwrap_or((length / 2).max(1000)));
        Ok(Self { max_characters, inputs: HashSet::new(), answers: HashMap::new() })
    }

    /// Learns what a trial asked, and what its row and its checks' arguments hold besides.
    pub fn learn(&mut self, trial: &TrialRecord, row: &Value) {
        let asked = trial.transcript.messages.iter().filter(|m| matches!(m, Message::User { .. }));
        let labels = trial.checks.iter().map(|(_, check)| check.label.as_str());
        self.learn_case(&trial.case, asked.map(Message::text), row, labels);
    }

    pub fn learn_case<'a>(
        &mut self,
        case: &str,
        asked: impl Iterator<Item = &'a str>,
        row: &Value,
        labels: impl Iterator<Item = &'a str>,
    ) {
        let (mut inputs, mut answers) = (Vec::new(), Vec::new());
        asked.for_each(|text| values(&text.into(), &mut inputs));
        match row {
            Value::Object(fields) => (fields.iter())
                .filter(|(name, _)| !["id", "tags", "input"].contains(&&*name.to_lowercase()))
                .for_each(|(_, value)| values(value, &mut answers)),
            other => values(other, &mut answers),
        }
        for (_, arguments) in labels.filter_map(|label| label.split_once('(')) {
            let quoted = arguments.replace("\\\"", " ").replace("\\n", " ");
            let parts: Vec<_> = quoted.split('"').collect();
            // What a colon follows is a field's name, which is no answer.
            let texts = (1..parts.len()).step_by(2);
            let texts = texts.filter(|&at| parts.get(at + 1).is_none_or(|it| !it.starts_with(':')));
            answers.extend(texts.map(|at| words(parts[at])));
            answers.extend(parts[0].trim_end_matches(')').parse::<f64>().map(|_| words(parts[0])));
        }
        for answer in answers.into_iter().filter(|it| is_telling(it) && !inputs.contains(it)) {
            self.answers.entry(answer).or_default().insert(case.into());
        }
        self.inputs.extend(inputs.into_iter().filter(|input| input.len() >= SHORTEST_INPUT));
    }

    /// Only what `new` adds to `old` can be a copy.
    pub fn check(&self, old: &str, new: &str) -> Result<(), Refusal> {
        if new.chars().count() > self.max_characters {
            return Err(Refusal::TooLong(self.max_characters));
        }
        if kept(old) != kept(new) {
            return Err(Refusal::MarkedSection);
        }
        let (old, new) = (words(old), words(new));
        let added = &phrases(&new) - &phrases(&old);
        let copies = |text: &Words, stretch: usize| {
            text.windows(stretch.min(text.len())).any(|phrase| added.contains(phrase))
        };
        let is_label =
            |answer: &Words, cases: usize| cases >= LABEL_CASES && answer.len() < ANSWER_STRETCH;
        let mut answers = self.answers.iter().filter(|(it, cases)| !is_label(it, cases.len()));
        if answers.any(|(answer, _)| copies(answer, ANSWER_STRETCH)) {
            Err(Refusal::CopiesAnswer)
        } else if self.inputs.iter().any(|input| copies(input, INPUT_STRETCH)) {
            Err(Refusal::CopiesInput)
        } else {
            Ok(())
        }
    }
}

/// A spec without what an editor or a platform adds.
pub fn plain(spec: &str) -> String {
    spec.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().to_owned() + "\n"
}

/// A [`plain`] spec with the line endings of the file that it replaces.
pub fn styled(spec: String, saved: &str) -> String {
    if saved.contains("\r\n") { spec.replace('\n', "\r\n") } else { spec }
}

/// The marked sections, the lines of their marks included.
fn kept(spec: &str) -> Vec<String> {
    let (mut sections, mut lines) = (Vec::new(), spec.lines());
    while let Some(first) = lines.find(|line| line.contains(KEEP[0])) {
        let mut section = first.to_owned();
        let mut closed = first.contains(KEEP[1]);
        while !closed && let Some(line) = lines.next() {
            section.extend(["\n", line]);
            closed = line.contains(KEEP[1]);
        }
        sections.push(section);
    }
    sections
}

/// Case, spacing and punctuation don't hide a copy. In scripts without spaces, each sign is a word.
fn words(text: &str) -> Words {
    let mut spaced = String::new();
    for sign in text.chars().flat_map(char::to_lowercase) {
        match sign {
            _ if !sign.is_alphanumeric() => spaced.push(' '),
            '\u{0e00}'..='\u{0eff}' | '\u{2e80}'..='\u{9fff}' => spaced.extend([' ', sign, ' ']),
            _ => spaced.push(sign),
        }
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn phrases(words: &[String]) -> HashSet<&[String]> {
    (1..=INPUT_STRETCH).flat_map(|length| words.windows(length)).collect()
}

/// Any prose has a "no" or a "2".
fn is_telling(answer: &[String]) -> bool {
    match answer {
        [] => false,
        [word] if word.contains(|sign: char| sign.is_numeric()) => word.len() >= 2,
        [word] => word.len() >= 4,
        _ => true,
    }
}

/// Every text and number in a value, also in JSON that is held as text.
fn values(value: &Value, found: &mut Vec<Words>) {
    match value {
        Value::String(text) => match serde_json::from_str(text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) => values(&inner, found),
            _ => found.push(words(text)),
        },
        Value::Number(number) => found.push(words(&number.to_string())),
        Value::Array(items) => items.iter().for_each(|item| values(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| values(field, found)),
        Value::Null | Value::Bool(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SPEC: &str = "Mention WAL mode.\n<!-- forge:keep -->\nBe safe.\n<!-- forge:end -->\n";

    fn check(added: &str) -> Result<(), Refusal> {
        let mut guard = Guard::new(SPEC, Some(80)).unwrap();
        let long = "My database is locked whenever two of our writers start at once, why?";
        for (case, input, row, label) in [
            ("a", long, json!({"id": "locks", "expected": "busy_timeout"}), "equals(\"WAL mode\")"),
            ("b", "Total?", json!({"expected": "{\"total\": 41.5}"}), "contains(\"--force\")"),
            ("c", "请问数据库为什么总是被锁定", json!({"expected": "billing"}), "number(1729)"),
            ("d", "Hi", json!({"expected": "billing"}), "json_equals({\"vendor\":\"Acme\"})"),
            ("e", "Hi", json!({"expected": "billing"}), "equals(\"no\")"),
        ] {
            guard.learn_case(case, [input].into_iter(), &row, [label].into_iter());
        }
        guard.check(SPEC, &format!("{SPEC}{added}"))
    }

    #[test]
    fn copies_are_refused_however_they_are_spelled() {
        for copy in ["Say BUSY timeout.", "It is 41.5", "Use `--force`", "1729", "acme"] {
            assert_eq!(check(copy), Err(Refusal::CopiesAnswer), "{copy}");
        }
        for copy in ["If LOCKED whenever two\nof our writers start at, wait", "数据库为什么总是被"]
        {
            assert_eq!(check(copy), Err(Refusal::CopiesInput), "{copy}");
        }
    }

    #[test]
    fn labels_field_names_and_what_the_spec_had_are_no_copies() {
        assert_eq!(check("No locks. Name the vendor, the total, billing or WAL mode."), Ok(()));
    }

    #[test]
    fn marked_sections_stay_and_growth_is_capped() {
        let guard = Guard::new(SPEC, None).unwrap();
        for (old, new) in [("safe", "bold"), ("<!-- forge:end -->", ""), ("forge:keep", "")] {
            assert_eq!(guard.check(SPEC, &SPEC.replace(old, new)), Err(Refusal::MarkedSection));
        }
        assert!(Guard::new("forge:keep\nBe safe.", None).is_err());
        assert_eq!(check(&"é".repeat(80)), Ok(()));
        assert!(matches!(check(&"é".repeat(81)), Err(Refusal::TooLong(_))));
    }
}
