//! Turns a test's assertions into the checks of one case.

use forge_harness::score::Checks;
use serde_json::{Value, json};

use super::{
    assertion::Assertion,
    check::Check,
    code,
    files::{Folders, Language},
    findings::{Carried, Findings, Gap},
    model::Model,
    node::{Fields, Node, Shape},
    provider::{self, Kind},
    test::Test,
    text::comma_separated,
    vars,
};

pub struct Translator<'a> {
    pub folders: &'a Folders,
    pub findings: &'a mut Findings,
    pub test: &'a Test,
    pub vars: Fields,
    /// The suite's judge, and whether a check has needed it.
    pub judge: &'a Model,
    pub uses_judge: &'a mut bool,
}

impl Translator<'_> {
    /// `None` where what is left would not test what the assertions did.
    pub fn checks(&mut self) -> Option<Vec<Check>> {
        let Test { assertions, threshold, .. } = self.test;
        let checks = self.members(assertions, *threshold, false)?;
        if checks.is_empty() {
            self.findings
                .note("a test that no assertion could fail only checks that there is an answer");
            return Some(vec![Check::new("length", json!({"min": 1}))]);
        }
        Some(match threshold {
            Some(threshold) => vec![Check::group("all_of", checks).with("pass_mark", *threshold)],
            None => checks,
        })
    }

    /// `in_mean` is whether their scores go into a mean that decides, as under a threshold.
    fn members(
        &mut self,
        all: &[Option<Assertion>],
        threshold: Option<f64>,
        in_mean: bool,
    ) -> Option<Vec<Check>> {
        let in_mean = in_mean || threshold.is_some();
        let can_fail = |it: &&Option<Assertion>| {
            threshold.is_none_or(|it| it > 0.0) && it.as_ref().is_none_or(|it| it.weight != 0.0)
        };
        let counted = Vec::from_iter(all.iter().filter(can_fail));
        if counted.len() < all.len() {
            self.findings
                .note("an assertion with a weight or a threshold of 0 can't fail, and is left out");
        }
        let mut checks = Vec::new();
        for assertion in counted.iter().copied().flatten() {
            let check = self.check(assertion, in_mean);
            checks.extend(self.findings.keep(check).flatten());
        }
        (checks.len() == counted.len() || !(in_mean || checks.is_empty())).then_some(checks)
    }

    fn check(&mut self, assertion: &Assertion, in_mean: bool) -> Carried<Option<Check>> {
        let check = if assertion.kind == "assert-set" {
            let members = self.members(&assertion.members, assertion.threshold, in_mean);
            let Some(members) = members else { return Ok(None) };
            if members.is_empty() {
                return Err(assertion.place.gap("an `assert-set` that can't fail"));
            }
            Check::group("all_of", members).with("pass_mark", assertion.threshold)
        } else {
            self.scorer(assertion, in_mean)?
        };
        let check = if assertion.is_negated { check.negated() } else { check };
        let name = assertion.metric.as_ref().map(|it| self.fill(it, assertion)).transpose()?;
        let weight = Some(assertion.weight).filter(|weight| *weight != 1.0);
        Ok(Some(check.with("weight", weight).with("named", name.filter(|it| !it.is_empty()))))
    }

    fn scorer(&mut self, assertion: &Assertion, in_mean: bool) -> Carried<Check> {
        let Assertion { kind, threshold, place, .. } = assertion;
        let transforms =
            Vec::from_iter(self.test.transform.iter().chain(&assertion.transform).map(|it| &**it));
        let needs = |key: &str| place.gap(format!("`{kind}` without a `{key}`"));
        if let Some(language) =
            [Language::Python, Language::JavaScript].into_iter().find(|it| it.key() == kind)
        {
            let written = assertion.value.as_ref().ok_or_else(|| needs("value"))?.text();
            let written = self.fill(&written, assertion)?;
            return code::check(assertion, language, &written, &transforms, self.folders);
        }
        let value = self.value(assertion)?;
        let required = || value.clone().ok_or_else(|| needs("value"));
        let inexact = |what: &str| Err(place.gap(format!("{what} under a `threshold`")));
        let check = match &**kind {
            "latency" => Check::new(
                "max_latency",
                format!("{}ms", threshold.ok_or_else(|| needs("threshold"))?.ceil()),
            ),
            "cost" => Check::new("max_cost", threshold.ok_or_else(|| needs("threshold"))?),
            "equals" if !required()?.is_scalar() && transforms.is_empty() => {
                if in_mean {
                    return inexact("`equals` with JSON");
                }
                Check::group(
                    "all_of",
                    vec![
                        Check::new("valid_json", true),
                        Check::of_node("json_equals", required()?),
                    ],
                )
            }
            "equals" | "contains" | "icontains" | "starts-with" | "regex" | "contains-any"
            | "icontains-any" | "contains-all" | "icontains-all" => {
                return text_check(assertion, required()?, &transforms, in_mean);
            }
            _ if !transforms.is_empty() => {
                return Err(place.gap(format!("a `transform` before `{kind}`")));
            }
            "is-json" | "contains-json" => {
                match (value.map(schema_of).transpose()?, kind == "is-json") {
                    (None, true) => Check::new("valid_json", true),
                    // Only an object counts there, and a bare number would here.
                    (None, false) => {
                        let any = Check::new("valid_json", true).with("anywhere", true);
                        let both = vec![any.clone(), Check::new("contains", "{")];
                        if in_mean { any } else { Check::group("all_of", both) }
                    }
                    // We read one value of a reply, and the one that fits may be another.
                    (Some(_), false) if assertion.is_negated => {
                        return Err(place.gap("`not-contains-json` with a schema"));
                    }
                    (Some(schema), false) => schema,
                    (Some(_), true) if in_mean => return inexact("`is-json` with a schema"),
                    (Some(schema), true) => {
                        Check::group("all_of", vec![Check::new("valid_json", true), schema])
                    }
                }
            }
            "levenshtein" if in_mean => return inexact("`levenshtein`"),
            "levenshtein" => Check::new("edit_distance", required()?.text())
                .with("at_most", threshold.unwrap_or(5.0) as u64)
                .with("exact_typography", true),
            "word-count" => {
                let count = required()?;
                let range = if count.is_scalar() {
                    json!({"min": count.text().trim().parse::<u64>().ok(), "max": count.text().trim().parse::<u64>().ok()})
                } else {
                    json!(count)
                };
                Check::new("length", range).with("in_words", true)
            }
            "similar" => {
                self.findings.note("`similar` is measured by a local model, whose scores differ; look over each `pass_mark`");
                let each = |it: Node| {
                    Check::new("similar_to", it.text()).with("pass_mark", threshold.unwrap_or(0.75))
                };
                one_or("any_of", required()?.into_items().into_iter().map(each).collect())
            }
            _ => return self.judged(assertion, value),
        };
        valid(check, assertion)
    }

    fn judged(&mut self, assertion: &Assertion, value: Option<Node>) -> Carried<Check> {
        let Assertion { kind, threshold, place, .. } = assertion;
        let text = |node: Option<&Node>, what| {
            let lines = node
                .ok_or_else(|| place.gap(format!("`{kind}` without {what}")))?
                .clone()
                .into_items();
            Ok::<_, Gap>(Vec::from_iter(lines.iter().map(Node::text)).join("\n"))
        };
        let check = match &**kind {
            "llm-rubric" | "g-eval" | "model-graded-closedqa" => {
                Check::new("rubric", text(value.as_ref(), "a `value`")?)
            }
            "factuality" | "model-graded-factuality" => {
                Check::new("agrees_with", text(value.as_ref(), "a `value`")?)
            }
            "answer-relevance" => Check::new("relevant", true),
            "context-faithfulness" => Check::new(
                "faithful_to",
                text(self.vars.clone().take("context").as_ref(), "the variable `context`")?,
            ),
            _ => return Err(place.gap(format!("the assertion `{kind}`"))),
        };
        let mark = threshold.filter(|it| *it > 0.0);
        let check = valid(check.with("graded", mark.is_some()).with("pass_mark", mark), assertion)?;
        let own = assertion.provider.as_ref().or(self.test.judge.as_ref());
        match own.map(|node| judge_of(node, self.folders, self.findings)).transpose()? {
            Some(own) if json!(own) != json!(self.judge) => Ok(check.judged_by(own)),
            _ => {
                *self.uses_judge = true;
                Ok(check)
            }
        }
    }

    /// Its `value`, read from its file or else filled with the variables.
    fn value(&mut self, assertion: &Assertion) -> Carried<Option<Node>> {
        let Some(mut value) = assertion.value.clone() else { return Ok(None) };
        if !matches!(value.shape, Shape::Map(_)) {
            value.map_strings(&mut |text| {
                let filled = text.with(self.fill(&text.text(), assertion)?);
                // A variable's value is text, whatever it starts with.
                match text.text().starts_with("file://") {
                    true => self.folders.content(&filled, "a `value`"),
                    false => Ok(filled),
                }
            })?;
        }
        Ok(Some(value))
    }

    fn fill(&mut self, template: &str, assertion: &Assertion) -> Carried<String> {
        vars::fill(template, &mut self.vars, &assertion.place, self.findings)
    }
}

/// The model of a `provider` that grades.
pub fn judge_of(node: &Node, folders: &Folders, findings: &mut Findings) -> Carried<Model> {
    let for_text = node.clone().into_fields().ok().and_then(|mut it| it.take("text"));
    match provider::read_one(for_text.unwrap_or(node.clone()), folders, findings)?.kind {
        Kind::Model(model) => {
            model.as_judge().ok_or(node.place.gap("a judge with a key of its own"))
        }
        _ => Err(node.place.gap("a judge that is not a hosted model")),
    }
}

fn text_check(
    assertion: &Assertion,
    value: Node,
    transforms: &[&str],
    in_mean: bool,
) -> Carried<Check> {
    let kind = &*assertion.kind;
    let is_list = kind.ends_with("-any") || kind.ends_with("-all");
    let texts = match value.as_str() {
        Some(text) if is_list => comma_separated(text),
        None if is_list => value.into_items().iter().map(Node::text).collect(),
        _ if value.is_scalar() => vec![value.text()],
        _ => return Err(assertion.place.gap(format!("`{kind}` with a `value` that is no text"))),
    };
    // Our scorers ignore the white space around a reply, and `contains_all` scores the share found.
    let differs = match kind {
        "regex" => !code::is_portable(&texts[0]),
        "equals" | "starts-with" => texts[0].is_empty() || texts[0].trim() != texts[0],
        _ => in_mean && kind.ends_with("-all"),
    };
    if differs || !transforms.is_empty() {
        return code::text_check(assertion, &texts, transforms);
    }
    let has_other_forms = |c: char| !c.is_alphanumeric() && (!c.is_ascii() || " '\"-".contains(c));
    let is_exact = texts.iter().any(|text| text.contains(has_other_forms));
    let name = if kind == "regex" { "matches" } else { kind.trim_start_matches('i') };
    let argument = if is_list { json!(texts) } else { Value::from(&*texts[0]) };
    let check =
        Check::new(&name.replace('-', "_"), argument).with("ignore_case", kind.starts_with('i'));
    valid(check.with("exact_typography", is_exact), assertion)
}

fn schema_of(node: Node) -> Carried<Check> {
    match node.as_str().map(serde_json::from_str::<Value>) {
        None => Ok(Check::of_node("json_schema", node)),
        Some(Ok(schema)) => Ok(Check::new("json_schema", schema)),
        Some(Err(_)) => Err(node.place.gap("a schema in a text that is not JSON")),
    }
}

fn one_or(group: &str, mut checks: Vec<Check>) -> Check {
    if checks.len() == 1 { checks.remove(0) } else { Check::group(group, checks) }
}

/// The check, if a run would accept it.
fn valid(check: Check, assertion: &Assertion) -> Carried<Check> {
    match serde_json::from_value::<Checks>(json!([check])) {
        Ok(_) => Ok(check),
        Err(why) => Err(assertion.place.gap(format!("`{}` as {why}", assertion.kind))),
    }
}
