//! A row of a sheet, as the test that it stands for.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::{
    files::as_code,
    findings::Carried,
    node::{Fields, Node, Shape},
    text::pattern,
};

/// The types of assertion that are one word. Any other has a hyphen.
const ONE_WORD: &str = "bleu classifier contains cost equals factuality gleu guardrails icontains \
    javascript latency levenshtein meteor moderation perplexity pi python regex ruby similar webhook";
/// What the types with a hyphen start with.
const FIRST_WORDS: &str = "agent answer contains context conversation finish g icontains is llm model \
    perplexity rouge search skill starts tool trace word";

pub fn test_of(row: Node) -> Carried<Node> {
    let [mut test, mut vars, mut metadata] = [(); 3].map(|()| Fields::default());
    let (mut assertions, mut metric, mut thresholds) = (Vec::new(), None, Vec::new());
    let number = |cell: &Node| {
        cell.with(cell.text().trim().parse().map_or(cell.text().into(), |it: f64| json!(it)))
    };
    for (column, cell) in row.clone().into_fields()?.0 {
        let Some(special) = column.strip_prefix("__") else {
            vars.set(&column, cell);
            continue;
        };
        match special.split(':').collect::<Vec<_>>()[..] {
            _ if cell.text().trim().is_empty() => {}
            [name] if name.starts_with("expected") => assertions.push(assertion_of(&cell)),
            ["description"] => test.set("description", cell),
            ["threshold"] => test.set("threshold", number(&cell)),
            ["metric"] => metric = Some(cell),
            ["metadata", name] => metadata.set(name.trim_end_matches("[]"), cell),
            ["config", of, "threshold"] => {
                let at = of.trim_start_matches("__expected").parse::<usize>().unwrap_or(1);
                thresholds.push((at.saturating_sub(1), number(&cell)));
            }
            _ => return Err(cell.place.gap(format!("the column `{column}`"))),
        }
    }
    for (at, threshold) in thresholds {
        assertions.get_mut(at).into_iter().for_each(|it| it.set("threshold", threshold.clone()));
    }
    let node = |shape| Node { place: row.place.clone(), shape };
    let assertions = assertions.into_iter().map(|mut assertion| {
        metric.iter().for_each(|metric| assertion.set("metric", metric.clone()));
        node(Shape::Map(assertion))
    });
    test.set("assert", node(Shape::List(assertions.collect())));
    test.set("vars", node(Shape::Map(vars)));
    test.set("metadata", node(Shape::Map(metadata)));
    Ok(node(Shape::Map(test)))
}

/// Reads `type(threshold): value`. A cell that starts with no type is the answer itself.
fn assertion_of(cell: &Node) -> Fields {
    static TYPED: LazyLock<Regex> = LazyLock::new(|| {
        let [one, first] = [ONE_WORD, FIRST_WORDS].map(|words| words.replace(' ', "|"));
        let kind = format!("(?:not-)?(?:{one}|fn|eval|grade|(?:{first})(?:-[a-z0-9]+)+)");
        pattern(&format!(r"(?s)^({kind})(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?$"))
    });
    let text = cell.text();
    let text = text.trim();
    let code = as_code(text).filter(|_| text.starts_with("file://"));
    let (kind, threshold, value) = match (TYPED.captures(text), code) {
        (Some(found), _) => {
            let [kind, threshold, value] = [1, 2, 3].map(|at| found.get(at).map(|it| it.as_str()));
            (kind.unwrap_or_default(), threshold.and_then(|it| it.parse::<f64>().ok()), value)
        }
        (None, Some((language, ..))) => (language.key(), None, Some(text)),
        (None, None) => ("equals", None, Some(text)),
    };
    let kind = match kind {
        "fn" | "eval" => "javascript",
        "grade" => "llm-rubric",
        kind => kind,
    };
    // In a sheet these have other defaults.
    let threshold = threshold.or(match kind.trim_start_matches("not-") {
        "similar" => Some(0.8),
        "levenshtein" | "cost" | "latency" | "answer-relevance" | "context-faithfulness" => {
            Some(0.75)
        }
        _ => None,
    });
    let value: Value = value.map(str::trim).filter(|it| !it.is_empty()).into();
    let entries = [("type", kind.into()), ("threshold", threshold.into()), ("value", value)];
    Fields(entries.map(|(key, value)| (key.into(), cell.with(value))).into())
}
