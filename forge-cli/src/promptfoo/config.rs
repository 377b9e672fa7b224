//! The top of a config.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::{
    files::{Folders, as_code},
    findings::Findings,
    node::{Fields, Node, Shape},
    prompt::{self, Prompt},
    provider::{self, Provider},
    test::{self, Test},
};

/// The keys that change what is run, and have no counterpart.
const UNSUPPORTED: [&str; 4] = ["extensions", "redteam", "nunjucksFilters", "env"];
/// The keys that say nothing about a run.
const IGNORED: [&str; 7] = [
    "$schema",
    "assertionTemplates",
    "metadata",
    "outputPath",
    "sharing",
    "tags",
    "writeLatestResults",
];

pub struct Config {
    pub description: Option<String>,
    pub prompts: Vec<Prompt>,
    pub providers: Vec<Provider>,
    /// The `provider` that grades by default.
    pub judge: Option<Node>,
    /// Each has the defaults.
    pub tests: Vec<Test>,
}

impl Config {
    pub fn read(path: &Path, folders: &Folders, findings: &mut Findings) -> Result<Self> {
        let is_code = as_code(&path.to_string_lossy()).is_some();
        ensure!(
            !is_code,
            "{} is code, which is never run; give the config as YAML or JSON",
            path.display()
        );
        let root = Node::read(path).map_err(|why| anyhow!(why))?;
        let empty = Node { place: root.place.clone(), shape: Shape::Map(Fields::default()) };
        let mut fields = root.into_fields()?;
        let providers = [fields.take_items("providers"), fields.take_items("targets")].concat();
        ensure!(!providers.is_empty(), "{} has no `providers`", path.display());
        let providers = Vec::from_iter(
            providers.into_iter().flat_map(|it| provider::read(it, folders, findings)),
        );
        let providers = providers.into_iter().filter_map(|it| findings.keep(it)).collect();

        let mut prompts = Vec::new();
        for node in fields.take("prompts").unwrap_or(empty.with("{{prompt}}")).into_items() {
            let read = prompt::read(node, folders, findings);
            prompts.extend(findings.keep(read).into_iter().flatten());
        }

        let mut written = fields.take_items("tests");
        let scenarios = fields.take_items("scenarios");
        if written.is_empty() && scenarios.is_empty() {
            written.push(empty.clone());
        }
        let mut tests =
            Vec::from_iter(written.into_iter().flat_map(|it| test::read(it, folders, findings)));
        for scenario in scenarios {
            let read = test::of_scenario(scenario, folders, findings);
            tests.extend(findings.keep(read).into_iter().flatten());
        }
        let defaults =
            folders.content(&fields.take("defaultTest").unwrap_or(empty), "`defaultTest`");
        let defaults = defaults.and_then(|node| Test::read(node, folders, findings));
        // Without its defaults, no test would be the one that was written.
        let defaults = findings.keep(defaults);
        let tests =
            tests.into_iter().filter_map(|test| Some(test.over(defaults.as_ref()?))).collect();

        let description = fields.take("description").map(|it| it.text());
        for (key, node) in fields.0.iter().filter(|(key, _)| !IGNORED.contains(&&**key)) {
            if UNSUPPORTED.contains(&&**key) {
                findings.gaps.insert(node.place.gap(format!("`{key}`")));
            } else {
                findings.note(format!("`{key}` holds no test or assertion, and is left out"));
            }
        }
        Ok(Self { description, prompts, providers, judge: defaults.and_then(|it| it.judge), tests })
    }
}
