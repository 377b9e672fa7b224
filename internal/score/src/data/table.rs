//! Every check that data can name.

use std::sync::{Arc, LazyLock};

use forge_harness_agent::rules::{Rules, ToolDefinition};
use serde::Deserialize;

use super::written::{Built, WrittenCheck};
use crate::{
    Scorer,
    combine::{all_of, any_of, not},
    edit_distance::{EditDistance, edit_distance},
    json::{JsonMatch, ValidJson, json_equals, json_fields, valid_json},
    limit::{Length, length, max_cost, max_latency, max_tokens},
    number::{NumberMatch, number},
    pattern::{RegexMatch, matches},
    refused::refused,
    text::{
        ListMatch, TextMatch, contains, contains_all, contains_any, ends_with, equals, starts_with,
    },
    token_f1::token_f1,
    trajectory::{
        CallSequence, Called, ExpectedCall, called, calls_exactly, calls_in_any_order,
        calls_in_order, follows_rules, max_steps, never_called, no_calls,
    },
};

/// The kind of an argument or an option.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    Nothing,
    Flag,
    Text,
    Texts,
    Number,
    Count,
    Duration,
    Range,
    Json,
    Call,
    Calls,
    Check,
    Checks,
    Model,
}

type Options = &'static [(&'static str, Takes)];

pub struct Entry {
    pub name: &'static str,
    pub takes: Takes,
    pub options: Options,
    /// Completes "passes when the reply".
    pub passes: &'static str,
    pub build: fn(&WrittenCheck) -> Built,
}

/// The options of every check.
pub const MODIFIERS: [(&str, Takes); 4] = [
    ("weight", Takes::Number),
    ("critical", Takes::Flag),
    ("named", Takes::Text),
    ("pass_mark", Takes::Number),
];

const IGNORE_CASE: (&str, Takes) = ("ignore_case", Takes::Flag);
const EXACT_TYPOGRAPHY: (&str, Takes) = ("exact_typography", Takes::Flag);
const TOLERANCE: (&str, Takes) = ("tolerance", Takes::Number);
const TOOLS: (&str, Takes) = ("tools", Takes::Json);
const TEXT: Options = &[IGNORE_CASE, EXACT_TYPOGRAPHY];
const JSON: Options = &[IGNORE_CASE, TOLERANCE];
const CALLS: Options = &[("allow_others", Takes::Flag)];
const JUDGED: Options = &[("graded", Takes::Flag), ("judge", Takes::Model)];
const LOCAL: Options = &[("model", Takes::Text)];
const CODE: Options = &[("promptfoo", Takes::Json)];

/// An entry's `build`. Where it needs a cargo feature that is off, it says so.
macro_rules! build {
    (|$check:pat_param| $scorer:expr) => {
        |$check| Ok(Arc::new($scorer))
    };
    ($feature:literal |$check:pat_param| $scorer:expr) => {{
        #[cfg(feature = $feature)]
        let build: fn(&WrittenCheck) -> Built = |$check| Ok(Arc::new($scorer));
        #[cfg(not(feature = $feature))]
        let build: fn(&WrittenCheck) -> Built =
            |_| Err(concat!("it needs the feature `", $feature, "` of forge-harness").into());
        build
    }};
}

macro_rules! table {
    ($($name:ident($takes:ident) $options:expr, $passes:literal, {$($build:tt)*})*) => {
        pub static TABLE: &[Entry] = &[$(Entry {
            name: stringify!($name),
            takes: Takes::$takes,
            options: $options,
            passes: $passes,
            build: build!($($build)*),
        }),*];
    };
}

table! {
    equals(Text) TEXT, "is the text", { |it| text(it, equals(it.text()?))? }
    contains(Text) TEXT, "has the text", { |it| text(it, contains(it.text()?))? }
    contains_all(Texts) TEXT, "has every text", { |it| texts(it, contains_all(it.texts()?))? }
    contains_any(Texts) TEXT, "has one of the texts", { |it| texts(it, contains_any(it.texts()?))? }
    starts_with(Text) TEXT, "starts with the text", { |it| text(it, starts_with(it.text()?))? }
    ends_with(Text) TEXT, "ends with the text", { |it| text(it, ends_with(it.text()?))? }
    matches(Text) &[EXACT_TYPOGRAPHY], "has a match of the regular expression", {
        |it| it.flag(matches(it.text()?), "exact_typography", RegexMatch::exact_typography)?
    }
    number(Text)
        &[TOLERANCE, ("relative_tolerance", Takes::Number), ("percent_as_fraction", Takes::Flag)],
        "has this as its last number", { |it| last_number(it)? }
    length(Range) &[("in_words", Takes::Flag)], "has that many characters", { |it| length_in(it)? }
    edit_distance(Text) &[("at_most", Takes::Count), IGNORE_CASE, EXACT_TYPOGRAPHY],
        "is within few edits of the text", { |it| edits(it)? }
    token_f1(Text) &[], "has nearly the words of the text", { |it| token_f1(it.text()?) }
    valid_json(Nothing) &[("anywhere", Takes::Flag)], "is JSON", {
        |it| it.flag(valid_json(), "anywhere", ValidJson::anywhere)?
    }
    json_equals(Json) JSON, "has this JSON", { |it| json(it, json_equals(it.any_text()?))? }
    json_fields(Json) JSON, "has these fields", { |it| json(it, json_fields(it.any_text()?))? }
    json_schema(Json) &[], "has JSON that fits the schema", {
        "json-schema" |it| crate::json_schema::json_schema(it.any_text()?)
    }
    max_latency(Duration) &[], "took no longer", {
        |it| max_latency(it.parsed::<humantime::Duration>()?.into())
    }
    max_tokens(Count) &[], "took no more tokens", { |it| max_tokens(it.parsed()?) }
    max_cost(Number) &[], "cost no more dollars", { |it| max_cost(it.parsed()?) }
    refused(Nothing) &[], "was refused by the model or a filter", { |_| refused() }
    called(Call) &[("times", Takes::Count)], "comes with this tool call", {
        |it| it.value(called(it.structure::<ExpectedCall>()?), "times", Called::times)?
    }
    never_called(Call) &[], "comes with no such call", {
        |it| never_called(it.structure::<ExpectedCall>()?)
    }
    calls_exactly(Calls) CALLS, "comes with just these calls", { |it| calls(it, calls_exactly)? }
    calls_in_order(Calls) CALLS, "comes with these calls in order", { |it| calls(it, calls_in_order)? }
    calls_in_any_order(Calls) CALLS, "comes with these calls in any order", {
        |it| calls(it, calls_in_any_order)?
    }
    no_calls(Nothing) &[], "comes with no tool call", { |_| no_calls() }
    max_steps(Count) &[], "took no more steps", { |it| max_steps(it.parsed()?) }
    follows_rules(Json) &[TOOLS], "keeps to these call rules", {
        |it| follows_rules(&it.structure::<Rules>()?, tools(it)?)
    }
    rubric(Text) JUDGED, "meets the rubric, by a judge", {
        "http" |it| judged::build(it, |judge| Ok(judge.rubric(it.text()?)))?
    }
    agrees_with(Text) JUDGED, "says what the reference says, by a judge", {
        "http" |it| judged::build(it, |judge| Ok(judge.agrees_with(it.any_text()?)))?
    }
    faithful_to(Text) JUDGED, "claims nothing beyond the context, by a judge", {
        "http" |it| judged::build(it, |judge| Ok(judge.faithful_to(it.any_text()?)))?
    }
    faithful_to_tools(Nothing) JUDGED, "claims nothing beyond the tools' results, by a judge", {
        "http" |it| judged::build(it, |judge| Ok(judge.faithful_to_tools()))?
    }
    relevant(Nothing) JUDGED, "addresses the question, by a judge", {
        "http" |it| judged::build(it, |judge| Ok(judge.relevant()))?
    }
    similar_to(Text) LOCAL, "means nearly the same, by a local model", { "onnx" |it| local::similar(it)? }
    grounded_in(Text) LOCAL, "follows from the context, by a local model", {
        "onnx" |it| local::grounded(it, crate::grounded_in(it.any_text()?))?
    }
    grounded_in_tools(Nothing) LOCAL, "follows from the tools' results, by a local model", {
        "onnx" |it| local::grounded(it, crate::grounded_in_tools())?
    }
    classified_as(Text) &[("model", Takes::Text), ("given", Takes::Text)],
        "gets this label from a local model", { "onnx" |it| local::classified(it)? }
    python(Text) CODE, "satisfies the function or expression", {
        "proxy" |it| code(it, forge_harness_agent::__private::Language::Python)?
    }
    javascript(Text) CODE, "satisfies the function or expression", {
        "proxy" |it| code(it, forge_harness_agent::__private::Language::JavaScript)?
    }
    not(Check) &[], "fails the check", { |it| not(it.inner()?) }
    any_of(Checks) &[], "passes one of the checks", { |it| any_of(it.list()?) }
    all_of(Checks) &[], "passes all of them, as one check", { |it| all_of(it.list()?) }
}

/// The entry that a key or a column names, and whether `not` comes before that name.
pub fn find(name: &str) -> Option<(&'static Entry, bool)> {
    let name = name.trim().to_lowercase().replace([' ', '-'], "_");
    let (name, is_negated) = name.strip_prefix("not_").map_or((&*name, false), |rest| (rest, true));
    Some((TABLE.iter().find(|entry| entry.name == name)?, is_negated))
}

/// Each name, with and without `not_`.
pub fn names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let negated =
            TABLE.iter().filter(|it| it.name != "not").map(|it| format!("not_{}", it.name));
        TABLE.iter().map(|entry| entry.name.into()).chain(negated).collect()
    });
    &NAMES
}

fn text(it: &WrittenCheck, scorer: TextMatch<String>) -> Result<impl Scorer + use<>, String> {
    let scorer = it.flag(scorer, "ignore_case", TextMatch::ignore_case)?;
    it.flag(scorer, "exact_typography", TextMatch::exact_typography)
}

fn texts(it: &WrittenCheck, scorer: ListMatch<String>) -> Result<impl Scorer + use<>, String> {
    let scorer = it.flag(scorer, "ignore_case", ListMatch::ignore_case)?;
    it.flag(scorer, "exact_typography", ListMatch::exact_typography)
}

fn last_number(it: &WrittenCheck) -> Result<NumberMatch, String> {
    let scorer = it.value(number(it.text()?), "tolerance", NumberMatch::tolerance)?;
    let scorer = it.value(scorer, "relative_tolerance", NumberMatch::relative_tolerance)?;
    it.flag(scorer, "percent_as_fraction", NumberMatch::percent_as_fraction)
}

fn length_in(it: &WrittenCheck) -> Result<Length, String> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "`min`, `max` or both, as in {max: 280}")]
    struct Range {
        min: Option<usize>,
        max: Option<usize>,
    }

    let scorer = match it.structure()? {
        Range { min: None, max: None } => return Err("it needs `min` or `max`".into()),
        Range { min, max: None } => length(min.unwrap_or(0)..),
        Range { min, max: Some(max) } => length(min.unwrap_or(0)..=max),
    };
    it.flag(scorer, "in_words", Length::in_words)
}

fn edits(it: &WrittenCheck) -> Result<EditDistance<String>, String> {
    let scorer = it.value(edit_distance(it.text()?), "at_most", EditDistance::at_most)?;
    let scorer = it.flag(scorer, "ignore_case", EditDistance::ignore_case)?;
    it.flag(scorer, "exact_typography", EditDistance::exact_typography)
}

fn json(it: &WrittenCheck, scorer: JsonMatch) -> Result<JsonMatch, String> {
    let scorer = it.flag(scorer, "ignore_case", JsonMatch::ignore_case)?;
    it.value(scorer, "tolerance", JsonMatch::tolerance)
}

fn calls(
    it: &WrittenCheck,
    of: fn(Vec<ExpectedCall>) -> CallSequence,
) -> Result<CallSequence, String> {
    it.flag(of(it.structure()?), "allow_others", CallSequence::allow_others)
}

fn tools(it: &WrittenCheck) -> Result<Vec<ToolDefinition>, String> {
    it.structure_of("tools")?.ok_or_else(|| "it needs the `tools` that the agent has".into())
}

#[cfg(feature = "proxy")]
fn code(
    it: &WrittenCheck,
    language: forge_harness_agent::__private::Language,
) -> Result<crate::code::CodeCheck, String> {
    let (row, promptfoo) = (it.context.row.whole(), it.structure_of("promptfoo")?);
    crate::code::CodeCheck::new(language, &it.text()?, row, promptfoo, it.context.is_negated)
}

#[cfg(feature = "http")]
mod judged {
    use std::sync::Arc;

    use forge_harness_agent::__private::ModelDescription;

    use super::{Built, WrittenCheck};
    use crate::{
        Judge, ScoreError, ScoreErrorKind, Scorer, Scoring, builtin::JudgeScorer,
        custom::SimpleScorer,
    };

    /// Without a judge the check is an error, until [`judged_by`](crate::Checks::judged_by).
    pub fn build(it: &WrittenCheck, of: impl Fn(&Judge) -> Result<JudgeScorer, String>) -> Built {
        let own = it.structure_of::<ModelDescription>("judge")?.as_ref().map(Judge::described);
        let judge = own.as_ref().or(it.context.judge.as_ref());
        let scorer = of(judge.unwrap_or(&Judge::new("")))?;
        let scorer = it.flag(scorer, "graded", JudgeScorer::graded)?;
        let why =
            "it has no judge; set `judge` beside it or in the suite's file, or call `judged_by`";
        let unjudged = move |_: &_| Scoring::from(ScoreError::new(ScoreErrorKind::Other, why));
        Ok(match judge {
            Some(_) => Arc::new(scorer),
            None => Arc::new(SimpleScorer::new(scorer.signature(), unjudged)),
        })
    }
}

#[cfg(feature = "onnx")]
mod local {
    use forge_harness_verifier::Source;

    use super::WrittenCheck;
    use crate::builtin::{Classified, Grounded, Similar};

    /// `owner/name@commit` on the hub, or a folder.
    fn model(it: &WrittenCheck) -> Result<Option<Source>, String> {
        Ok(it.value_of::<String>("model")?.map(|name| match name.split_once('@') {
            Some((repository, commit)) => Source::hub(repository, commit),
            None => Source::folder(name),
        }))
    }

    pub fn similar(it: &WrittenCheck) -> Result<Similar, String> {
        Ok(model(it)?.into_iter().fold(crate::similar_to(it.text()?), Similar::model))
    }

    pub fn grounded(it: &WrittenCheck, scorer: Grounded) -> Result<Grounded, String> {
        Ok(model(it)?.into_iter().fold(scorer, Grounded::model))
    }

    pub fn classified(it: &WrittenCheck) -> Result<Classified, String> {
        let scorer = crate::classified_as(it.text()?, model(it)?.ok_or("it needs a `model`")?);
        it.value(scorer, "given", |scorer, first: String| scorer.given(first))
    }
}
