//! The rules that an edit of a spec must keep before it is worth a trial.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, ensure};
use forge_harness_core::Message;
use forge_harness_store::journal::TrialRecord;
use serde_json::Value;

/// The marks around a section that no proposal may edit.
pub const KEEP: [&str; 2] = ["forge:keep", "forge:end"];
/// This many consecutive words of a longer input count as a copy of it.
const COPIED_INPUT_WORDS: usize = 8;
/// The same for an answer.
const COPIED_ANSWER_WORDS: usize = 6;
/// A shorter input is too common a phrase to count as copied.
const MIN_INPUT_WORDS: usize = 4;
/// An answer that this many cases share is a label, which a spec has to be able to name.
const LABEL_CASES: usize = 3;

/// The rule that an edit breaks. It never says which case was copied, as the proposer reads it.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BrokenRule {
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

/// Checks edits of one spec. It holds the inputs and answers of the cases, and exposes none.
pub struct EditRules {
    pub max_characters: usize,
    inputs: HashSet<Words>,
    /// Each answer, with the ids of the cases that have it.
    answers: HashMap<Words, BTreeSet<String>>,
}

impl EditRules {
    /// The rules for a spec that may grow by `growth` characters.
    pub fn new(spec: &str, growth: Option<usize>) -> Result<Self> {
        let closed = marked_sections(spec).last().is_none_or(|section| section.contains(KEEP[1]));
        ensure!(closed, "the spec has a `{}` with no `{}` after it", KEEP[0], KEEP[1]);
        let length = spec.chars().count();
        let max_characters = length.saturating_add(growth.unwrap_or((length / 2).max(1000)));
        Ok(Self { max_characters, inputs: HashSet::new(), answers: HashMap::new() })
    }

    /// Adds the case of a trial.
    pub fn add_trial(&mut self, trial: &TrialRecord, row: &Value) {
        let asked = trial.transcript.messages.iter().filter(|m| matches!(m, Message::User { .. }));
        let labels = trial.checks.iter().map(|(_, check)| check.label.as_str());
        self.add_case(&trial.case, asked.map(Message::text), row, labels);
    }

    /// Adds a case. Its answers are the row's values and the arguments in its checks' labels, except
    /// for those that the agent was `asked`.
    pub fn add_case<'a>(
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
            // A string before a colon is a field's name, and no answer.
            let texts = (1..parts.len()).step_by(2);
            let texts = texts.filter(|&at| parts.get(at + 1).is_none_or(|it| !it.starts_with(':')));
            answers.extend(texts.map(|at| words(parts[at])));
            answers.extend(parts[0].trim_end_matches(')').parse::<f64>().map(|_| words(parts[0])));
        }
        for answer in answers.into_iter().filter(|it| is_distinctive(it) && !inputs.contains(it)) {
            self.answers.entry(answer).or_default().insert(case.into());
        }
        self.inputs.extend(inputs.into_iter().filter(|input| input.len() >= MIN_INPUT_WORDS));
    }

    /// Checks the edit from `old` to `new`. Only what `new` adds to `old` can be a copy.
    pub fn check(&self, old: &str, new: &str) -> Result<(), BrokenRule> {
        if new.chars().count() > self.max_characters {
            return Err(BrokenRule::TooLong(self.max_characters));
        }
        if marked_sections(old) != marked_sections(new) {
            return Err(BrokenRule::MarkedSection);
        }
        let (old, new) = (words(old), words(new));
        let added = &phrases(&new) - &phrases(&old);
        let copies = |text: &Words, stretch: usize| {
            text.windows(stretch.min(text.len())).any(|phrase| added.contains(phrase))
        };
        let is_label = |answer: &Words, cases: usize| {
            cases >= LABEL_CASES && answer.len() < COPIED_ANSWER_WORDS
        };
        let mut answers = self.answers.iter().filter(|(it, cases)| !is_label(it, cases.len()));
        if answers.any(|(answer, _)| copies(answer, COPIED_ANSWER_WORDS)) {
            Err(BrokenRule::CopiesAnswer)
        } else if self.inputs.iter().any(|input| copies(input, COPIED_INPUT_WORDS)) {
            Err(BrokenRule::CopiesInput)
        } else {
            Ok(())
        }
    }
}

/// A spec without a byte order mark, with LF line endings, and with exactly one at its end.
pub fn normalize(spec: &str) -> String {
    spec.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end().to_owned() + "\n"
}

/// Gives a [normalized](normalize) spec the line endings of the `saved` text that it replaces.
pub fn with_line_endings_of(saved: &str, spec: String) -> String {
    if saved.contains("\r\n") { spec.replace('\n', "\r\n") } else { spec }
}

/// The marked sections, the lines of their marks included.
fn marked_sections(spec: &str) -> Vec<String> {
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

/// Lower-case words, so that case, spacing and punctuation don't hide a copy. In scripts without
/// spaces, each character is a word.
fn words(text: &str) -> Words {
    let mut spaced = String::new();
    for c in text.chars().flat_map(char::to_lowercase) {
        match c {
            _ if !c.is_alphanumeric() => spaced.push(' '),
            '\u{0e00}'..='\u{0eff}' | '\u{2e80}'..='\u{9fff}' => spaced.extend([' ', c, ' ']),
            _ => spaced.push(c),
        }
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn phrases(words: &[String]) -> HashSet<&[String]> {
    (1..=COPIED_INPUT_WORDS).flat_map(|length| words.windows(length)).collect()
}

/// Whether an answer is unlikely to be in a spec by chance, unlike "no" or "2".
fn is_distinctive(answer: &[String]) -> bool {
    match answer {
        [] => false,
        [word] if word.contains(|c: char| c.is_numeric()) => word.len() >= 2,
        [word] => word.len() >= 4,
        _ => true,
    }
}

/// Collects every string and number in a value, also in JSON inside a string.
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

    fn check(added: &str) -> Result<(), BrokenRule> {
        let mut rules = EditRules::new(SPEC, Some(80)).unwrap();
        let long = "My database is locked whenever two of our writers start at once, why?";
        for (case, input, row, label) in [
            ("a", long, json!({"id": "locks", "expected": "busy_timeout"}), "equals(\"WAL mode\")"),
            ("b", "Total?", json!({"expected": "{\"total\": 41.5}"}), "contains(\"--force\")"),
            ("c", "请问数据库为什么总是被锁定", json!({"expected": "billing"}), "number(1729)"),
            ("d", "Hi", json!({"expected": "billing"}), "json_equals({\"vendor\":\"Acme\"})"),
            ("e", "Hi", json!({"expected": "billing"}), "equals(\"no\")"),
        ] {
            rules.add_case(case, [input].into_iter(), &row, [label].into_iter());
        }
        rules.check(SPEC, &format!("{SPEC}{added}"))
    }

    #[test]
    fn copies_are_refused_however_they_are_spelled() {
        for copy in ["Say BUSY timeout.", "It is 41.5", "Use `--force`", "1729", "acme"] {
            assert_eq!(check(copy), Err(BrokenRule::CopiesAnswer), "{copy}");
        }
        for copy in ["If LOCKED whenever two\nof our writers start at, wait", "数据库为什么总是被"]
        {
            assert_eq!(check(copy), Err(BrokenRule::CopiesInput), "{copy}");
        }
    }

    #[test]
    fn labels_field_names_and_what_the_spec_had_are_no_copies() {
        assert_eq!(check("No locks. Name the vendor, the total, billing or WAL mode."), Ok(()));
    }

    #[test]
    fn marked_sections_stay_and_growth_is_capped() {
        let rules = EditRules::new(SPEC, None).unwrap();
        for (old, new) in [("safe", "bold"), ("<!-- forge:end -->", ""), ("forge:keep", "")] {
            assert_eq!(rules.check(SPEC, &SPEC.replace(old, new)), Err(BrokenRule::MarkedSection));
        }
        assert!(EditRules::new("forge:keep\nBe safe.", None).is_err());
        assert_eq!(check(&"é".repeat(80)), Ok(()));
        assert!(matches!(check(&"é".repeat(81)), Err(BrokenRule::TooLong(_))));
    }
}
