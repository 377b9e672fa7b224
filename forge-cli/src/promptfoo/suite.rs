//! The text of an imported suite.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::{agents::Definition, check::Check, findings::Findings, model::Model, node::Fields};

/// Past this many bytes the cases get a file of their own, in a format that is quicker to read.
const INLINE_BYTES: usize = 1 << 20;

#[derive(Serialize)]
pub struct Case {
    pub id: String,
    pub input: Fields,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Fields>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Suite<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'a str>,
    pub agent: &'a Definition<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub variants: &'a [&'a Definition<'a>],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub judge: Option<&'a Model>,
}

#[derive(Serialize)]
struct Document<'a, C> {
    #[serde(flatten)]
    suite: &'a Suite<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    checks: &'a [Check],
    cases: C,
}

impl Suite<'_> {
    /// The suite's file at `path`, and any file of its cases.
    pub fn files(
        &self,
        mut cases: Vec<Case>,
        path: &Path,
        findings: &Findings,
    ) -> Result<Vec<(PathBuf, String)>> {
        let (suite, checks) = (self, &take_shared_checks(&mut cases));
        let mut text =
            String::from_iter(findings.gaps.iter().map(|gap| format!("# Left out: {gap}\n")));
        let lines = cases.iter().map(|case| Ok(serde_json::to_string(case)? + "\n"));
        let lines = lines.collect::<Result<String>>()?;
        if lines.len() <= INLINE_BYTES {
            text += &yaml(&Document { suite, checks, cases })?;
            return Ok(vec![(path.into(), text)]);
        }
        let dataset = path.with_extension("jsonl");
        let cases = dataset.file_name().unwrap_or_default().to_string_lossy();
        text += &yaml(&Document { suite, checks, cases })?;
        Ok(vec![(path.into(), text), (dataset, lines)])
    }
}

fn yaml(document: &impl Serialize) -> Result<String> {
    let options = serde_saphyr::ser_options! {compact_list_indent: false};
    Ok(serde_saphyr::to_string_with_options(document, options)?)
}

/// Takes off the checks that every case starts with. In the suite's own list `{{` would be filled.
fn take_shared_checks(cases: &mut [Case]) -> Vec<Check> {
    let [first, _, ..] = &*cases else { return Vec::new() };
    let is_shared = |(at, check): &(usize, &Check)| {
        let json = check.json();
        !json.contains("{{")
            && cases.iter().all(|case| case.checks.get(*at).is_some_and(|it| it.json() == json))
    };
    let shared = Vec::from_iter(
        first.checks.iter().enumerate().take_while(is_shared).map(|it| it.1.clone()),
    );
    cases.iter_mut().for_each(|case| drop(case.checks.drain(..shared.len())));
    shared
}
