//! Reads a snapshot strictly. insta itself accepts any text, even conflict markers.

use std::{borrow::Cow, collections::BTreeMap, str::FromStr};

use forge_harness_core::{Digest, Format};
use forge_harness_gate::{CheckId, StoredCheck, Tally, Verdict};

use super::{FORMAT, Fingerprint, Snapshot, SnapshotCase, SnapshotCheck};

/// What is wrong with a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {problem}")]
pub struct ParseError {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong there.
    pub problem: String,
}

const CONFLICT: &str = "it has a merge conflict";

impl ParseError {
    /// Whether git left the markers of a merge conflict in the file.
    pub fn is_conflict(&self) -> bool {
        self.problem == CONFLICT
    }
}

impl FromStr for Snapshot {
    type Err = ParseError;

    /// Reads a whole `.snap` file, or its body alone.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        let all = text.trim_start_matches('\u{feff}').lines().zip(1..);
        if let Some((_, line)) = all.clone().find(|(text, _)| text.starts_with("<<<<<<<")) {
            return Err(ParseError { line, problem: CONFLICT.into() });
        }
        let end = Words { rest: "", line: all.clone().count() + 1 };
        let mut lines = all
            .filter(|(text, _)| !text.trim_start().is_empty())
            .map(|(rest, line)| Words { rest: rest.trim(), line })
            .peekable();
        if lines.next_if(|words| words.rest == "---").is_some() {
            lines.find(|words| words.rest == "---");
        }
        let mut header = |key| {
            let mut words = lines.next().unwrap_or(end);
            words.expect(key).map(|()| words)
        };
        header("forge-harness")?.whole(Words::format)?;
        let verdict = header("verdict")?.whole(Words::verdict)?;
        let (candidate, steady) =
            header("candidate")?.whole(|words| Ok((words.name()?.into(), words.eat("steady"))))?;
        let mut named = |key| {
            // A case may be called `baseline` or `model` too.
            let words = lines.next_if(|&(mut words): &Words| words.eat(key) && !words.eat("|"))?;
            Some(
                words
                    .whole(|words| words.expect(key).and_then(|()| words.name()).map(String::from)),
            )
        };
        let baseline = named("baseline").transpose()?;
        let models = std::iter::from_fn(|| named("model")).collect::<Parsed<_>>()?;
        let mut cases = BTreeMap::new();
        for words in lines {
            let (id, line) = words.whole(|words| Ok((words.name()?, words.case()?)))?;
            if cases.insert(id.as_ref().into(), line).is_some() {
                return Err(words.error(format!("`{id}` is in it twice")));
            }
        }
        if cases.is_empty() {
            return Err(end.expected("a case"));
        }
        Ok(Self { verdict, baseline, candidate, steady, models, cases })
    }
}

/// The words of a line that are still to be parsed.
#[derive(Clone, Copy)]
struct Words<'a> {
    rest: &'a str,
    line: usize,
}

type Parsed<T> = Result<T, ParseError>;

impl<'a> Words<'a> {
    /// Runs `parse`, which has to use up the line.
    fn whole<T>(mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let parsed = parse(&mut self)?;
        if self.rest.is_empty() { Ok(parsed) } else { Err(self.expected("the end of the line")) }
    }

    fn format(&mut self) -> Parsed<()> {
        let format = self.word("a format number", |word| word.parse().ok())?;
        Format::<FORMAT>::admit(format).map(drop).map_err(|error| self.error(error.to_string()))
    }

    fn verdict(&mut self) -> Parsed<Verdict> {
        let accepted = [Verdict::Promote, Verdict::Hold];
        self.word("`promote` or `hold`", |word| {
            accepted.into_iter().find(|v| v.to_string() == word)
        })
    }

    fn case(&mut self) -> Parsed<SnapshotCase> {
        self.expect("|")?;
        self.expect("candidate")?;
        let mut candidate = self.tally()?;
        if self.eat("erred") {
            let count =
                |word: &str| word.parse().ok().filter(|it| (1..=candidate.trials).contains(it));
            candidate.erred = self.word("a number of its trials", count)?;
        }
        let baseline = self.eat("baseline").then(|| self.tally()).transpose()?;
        self.expect("|")?;
        let mut checks = Vec::new();
        while !self.rest.starts_with('@') {
            checks.push(self.check()?);
            self.expect("|")?;
        }
        let row = self.word("a digest", digest)?;
        let asked = if self.eat("unfinished") {
            None
        } else if self.eat("asked") {
            Some(self.fingerprint()?)
        } else {
            Some(Fingerprint::Fixed(Digest::default()))
        };
        Ok(SnapshotCase { candidate, baseline, checks, row, asked })
    }

    fn check(&mut self) -> Parsed<SnapshotCheck> {
        let name = self.name()?.as_ref().into();
        let ordinal = self
            .take(|word| word.strip_prefix('#')?.parse().ok().filter(|it| *it > 0))
            .unwrap_or(1);
        let tally = self.tally()?;
        let weight = self.number("weight", f64::MAX)?.unwrap_or(1.0);
        let (critical, optional) = (self.eat("critical"), self.eat("optional"));
        let stored = StoredCheck { id: CheckId { name, ordinal }, weight, critical, tally };
        Ok(SnapshotCheck { stored, arguments: self.fingerprint()?, optional })
    }

    fn tally(&mut self) -> Parsed<Tally> {
        let counts = self.word("passes and trials, such as 2/3", |word| {
            let (passed, trials) = word.split_once('/')?;
            let (passed, trials) = (passed.parse().ok()?, trials.parse().ok()?);
            (trials > 0 && passed <= trials).then(|| Tally::pass_or_fail(passed, trials))
        })?;
        let Some(mean) = self.number("score", 1.0)? else { return Ok(counts) };
        let min = self.number("min", mean)?.unwrap_or(mean);
        let max = self.number("max", 1.0)?.unwrap_or(mean);
        Ok(Tally { mean, min, max, spread: self.number("sd", 1.0)?.unwrap_or(0.0), ..counts })
    }

    fn fingerprint(&mut self) -> Parsed<Fingerprint> {
        if self.eat("@any") {
            return Ok(Fingerprint::Varies);
        }
        self.word("a digest", digest).map(Fingerprint::Fixed)
    }

    fn number(&mut self, key: &str, most: f64) -> Parsed<Option<f64>> {
        let in_range =
            |word: &str| word.parse().ok().filter(|number| (0.0..=most).contains(number));
        self.eat(key).then(|| self.word("a number in range", in_range)).transpose()
    }

    fn name(&mut self) -> Parsed<Cow<'a, str>> {
        if !self.rest.starts_with('"') {
            return self.word("a name", |word| (!word.is_empty()).then_some(word.into()));
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let name = strings.next().and_then(Result::ok).ok_or_else(|| self.expected("a name"))?;
        self.rest = self.rest[strings.byte_offset()..].trim_start();
        Ok(name.into())
    }

    fn expect(&mut self, word: &str) -> Parsed<()> {
        if self.eat(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn eat(&mut self, wanted: &str) -> bool {
        self.rest.starts_with(wanted) && self.take(|word| (word == wanted).then_some(())).is_some()
    }

    fn word<T>(&mut self, what: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        self.take(read).ok_or_else(|| self.expected(what))
    }

    /// Consumes the next word if `read` accepts it.
    fn take<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let (word, rest) = self.rest.split_once(' ').unwrap_or((self.rest, ""));
        read(word).inspect(|_| self.rest = rest.trim_start())
    }

    fn expected(&self, what: &str) -> ParseError {
        match self.rest.split(' ').next().filter(|word| !word.is_empty()) {
            Some(word) => self.error(format!("expected {what}, found `{word:.40}`")),
            None => self.error(format!("expected {what}, found nothing more")),
        }
    }

    fn error(&self, problem: String) -> ParseError {
        ParseError { line: self.line, problem }
    }
}

fn digest(word: &str) -> Option<Digest> {
    word.strip_prefix('@').filter(|hex| hex.len() == 12)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const FILE: &str = r#"---
source: tests/support.rs
---
forge-harness 1
verdict promote
candidate ranked steady
baseline keywords

baseline | candidate 0/3 | @00000000000a unfinished
"faq::a | b" | candidate 2/3 baseline 0/1 score 0.5 | contains 3/3 @0123456789ab | "is fine" #2 2/3 score 0.7 min 0.1 max 1 sd 0.4243 weight 2.5 critical optional @any | @00000000000b asked @any"#;

    #[test]
    fn the_first_format_reads_and_prints_the_same() {
        let snapshot: Snapshot = FILE.parse().unwrap();
        assert!(FILE.ends_with(&format!("---\n{snapshot}")));
        assert_eq!(snapshot.cases["faq::a | b"].checks[1].stored.tally.min, 0.1);
        assert_eq!(format!("\u{feff}{}\r\n", FILE.replace('\n', "\r\n")).parse(), Ok(snapshot));
    }

    #[test]
    fn a_bar_in_the_baselines_name_and_a_huge_weight_survive() {
        let mut snapshot: Snapshot = FILE.replace("2.5", "1e39").parse().unwrap();
        snapshot.baseline = Some("a | b".into());
        assert_eq!(snapshot.to_string().parse(), Ok(snapshot));
    }

    #[test]
    fn damage_is_refused_with_its_line() {
        let error =
            |from, to| FILE.replacen(from, to, 1).parse::<Snapshot>().unwrap_err().to_string();
        assert_eq!(error("harness 1", "harness 2"), "4: its format 2 needs a newer forge-harness");
        assert_eq!(
            error("\nbaseline |", "\n<<<<<<< HEAD\nbaseline |"),
            "9: it has a merge conflict"
        );
        assert_eq!(error("0/3", "4/3"), "9: expected passes and trials, such as 2/3, found `4/3`");
        assert_eq!(error("#2", "#0"), "10: expected passes and trials, such as 2/3, found `#0`");
        assert_eq!(error("score 0.5", "score NaN"), "10: expected a number in range, found `NaN`");
        assert_eq!(error("\"faq::a | b\"", "baseline"), "10: `baseline` is in it twice");
        assert_eq!(error(FILE, ""), "1: expected `forge-harness`, found nothing more");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_names_and_scores_survive(
            id in "(?s).{1,12}",
            name in "(?s).{1,12}",
            scores in prop::collection::vec((0.0..=1.0, any::<bool>()), 1..6),
        ) {
            let mut snapshot: Snapshot = FILE.parse().unwrap();
            let mut line = snapshot.cases["faq::a | b"].clone();
            line.checks[0].stored.id.name = name.as_str().into();
            line.candidate = Tally::of(scores).unwrap();
            snapshot.cases.insert(id.as_str().into(), line.clone());
            let read: Snapshot = snapshot.to_string().parse().unwrap();
            prop_assert_eq!(&read.cases[id.as_str()].checks, &line.checks);
            prop_assert!((read.cases[id.as_str()].candidate.mean - line.candidate.mean).abs() < 1e-4);
        }

        #[test]
        fn a_cut_file_never_reads_as_other_scores(length in 0..FILE.len()) {
            let whole: Snapshot = FILE.parse().unwrap();
            for (id, line) in FILE[..length].parse::<Snapshot>().map(|cut| cut.cases).unwrap_or_default() {
                prop_assert_eq!(line.stored(), whole.cases[&id].stored());
            }
        }
    }
}
