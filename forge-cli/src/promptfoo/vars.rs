//! A test's variables: their combinations, their files, and the templates that they fill.

use std::collections::BTreeSet;

use forge_harness_dataset::source;

use super::{
    files::{Folders, has_ending},
    findings::{Carried, Findings, Place},
    node::{Fields, Node, Shape},
    test::Test,
};
use crate::file_suite::template::{names_in, render};

pub const MAX_CASES: usize = 100_000;
const MEDIA: [&str; 12] =
    ["pdf", "png", "jpg", "jpeg", "gif", "webp", "svg", "mp3", "wav", "m4a", "mp4", "webm"];

/// One set of variables for each value of each list of texts, and each file of each glob.
pub fn combinations(test: &Test, folders: &Folders) -> Carried<Vec<Fields>> {
    let mut all = vec![Fields::default()];
    for (name, node) in &test.vars.0 {
        if name == "_conversation" {
            return Err(node.place.gap("the variable `_conversation`"));
        }
        let is_texts = matches!(&node.shape, Shape::List(items) if items.first().is_some_and(|it| it.as_str().is_some()));
        let written = match is_texts && test.keeps_lists != Some(true) {
            true => node.clone().into_items(),
            false => vec![node.clone()],
        };
        let values = written.iter().map(|it| values_of(it, folders));
        let values = values.collect::<Carried<Vec<_>>>()?.concat();
        if all.len() * values.len() > MAX_CASES {
            return Err(node.place.gap(format!("this is past the limit of {MAX_CASES} cases")));
        }
        let with = |vars: &Fields, value: &Node| {
            Fields([&vars.0[..], &[(name.clone(), value.clone())]].concat())
        };
        all = all.iter().flat_map(|vars| values.iter().map(|value| with(vars, value))).collect();
    }
    Ok(all.into_iter().map(with_templates_filled).collect())
}

fn values_of(node: &Node, folders: &Folders) -> Carried<Vec<Node>> {
    let Some(text) = node.as_str() else { return Ok(vec![node.clone()]) };
    if !text.starts_with("file://") {
        return Ok(vec![node.with(text.strip_suffix('\n').unwrap_or(text))]);
    }
    let content = |path: std::path::PathBuf| {
        let text = if has_ending(&path, &MEDIA) {
            Err(format!(
                "{} as a variable; a case can have it among its `attachments`",
                path.display()
            ))
        } else if has_ending(&path, &["yaml", "yml"]) {
            Node::read(&path).map(|value| serde_json::to_string(&value).unwrap_or_default())
        } else {
            source::text(&path).map(|text| text.trim().to_owned()).map_err(|why| why.to_string())
        };
        text.map(|text| node.with(text)).map_err(|why| node.place.gap(why))
    };
    folders.find_data(node, "a variable")?.into_iter().map(content).collect()
}

/// A variable may use the others. One that can't be filled is text that only looks like a template.
fn with_templates_filled(mut vars: Fields) -> Fields {
    for _ in 0..3 {
        let values = minijinja::Value::from_serialize(&vars);
        for (_, node) in &mut vars.0 {
            let template = node.as_str().filter(|text| text.contains("{{"));
            if let Some(filled) = template.and_then(|text| render(text, &values).ok()) {
                *node = node.with(filled);
            }
        }
    }
    vars
}

/// Fills a template. promptfoo takes a variable that is not set for empty, so each such one is added.
pub fn fill(
    template: &str,
    vars: &mut Fields,
    place: &Place,
    findings: &mut Findings,
) -> Carried<String> {
    if !["{{", "{%", "{#"].iter().any(|sign| template.contains(sign)) {
        return Ok(template.into());
    }
    let fill = |vars: &Fields| render(template, &minijinja::Value::from_serialize(vars));
    if let Ok(text) = fill(vars) {
        return Ok(text);
    }
    let absent = BTreeSet::from_iter(names_in(template).into_iter().filter(|name| !vars.has(name)));
    let empty = Node { place: place.clone(), shape: Shape::Scalar("".into()) };
    absent.iter().for_each(|name| vars.set(name, empty.clone()));
    for name in absent {
        // The template may have a default for it.
        vars.take(&name);
        if fill(vars).is_err() {
            findings.note(format!(
                "`{name}` is not set in every test that needs it, and is empty there"
            ));
            vars.set(&name, empty.clone());
        }
    }
    fill(vars).map_err(|why| place.gap(why))
}
