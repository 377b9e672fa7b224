//! A config's tests, from wherever they are written.

use super::{
    assertion::{self, Assertion},
    files::{Folders, has_ending},
    findings::{Carried, Findings, Place},
    node::{Fields, Node},
    sheet,
};

#[derive(Clone)]
pub struct Test {
    pub place: Place,
    pub description: Option<String>,
    pub vars: Fields,
    /// `None` for one that can't be read, and is listed.
    pub assertions: Vec<Option<Assertion>>,
    pub threshold: Option<f64>,
    pub transform: Option<String>,
    pub judge: Option<Node>,
    /// The labels or ids of the only providers and prompts that it is for.
    pub providers: Option<Vec<String>>,
    pub prompts: Option<Vec<String>>,
    pub metadata: Fields,
    pub keeps_lists: Option<bool>,
    skips_default_assertions: bool,
}

/// The tests of one item of `tests`.
pub fn read(node: Node, folders: &Folders, findings: &mut Findings) -> Vec<Test> {
    let generator = node.clone().into_fields().ok().and_then(|mut it| it.take("path"));
    let nodes = match generator.or(node.is_scalar().then(|| node.clone())) {
        Some(path) => findings.keep(folders.read(&path, "tests")).unwrap_or_default(),
        None => vec![node],
    };
    let test = |node: Node| {
        let is_row = has_ending(&node.place.file, &["csv", "tsv"]);
        let node = if is_row { sheet::test_of(node) } else { Ok(node) };
        let test = node.and_then(|node| Test::read(node, folders, findings));
        findings.keep(test)
    };
    nodes.into_iter().flat_map(Node::into_items).filter_map(test).collect()
}

/// The tests of one item of `scenarios`: each of its tests, with each item of its `config`.
pub fn of_scenario(node: Node, folders: &Folders, findings: &mut Findings) -> Carried<Vec<Test>> {
    let mut tests = Vec::new();
    for scenario in folders.content(&node, "scenarios")?.into_items() {
        let mut fields = scenario.into_fields()?;
        let [shared, own] = ["config", "tests"].map(|key| {
            let items = fields.take_items(key).into_iter();
            Vec::from_iter(items.flat_map(|item| read(item, folders, findings)))
        });
        fields.finish("a scenario", &["description"])?;
        for shared in &shared {
            tests.extend(own.iter().map(|test| test.clone().over(shared)));
        }
    }
    Ok(tests)
}

impl Test {
    pub fn read(node: Node, folders: &Folders, findings: &mut Findings) -> Carried<Self> {
        let (place, mut fields) = (node.place.clone(), node.into_fields()?);
        let mut vars = Fields::default();
        for source in fields.take_items("vars") {
            let nodes =
                if source.is_scalar() { folders.read(&source, "`vars`")? } else { vec![source] };
            for node in nodes {
                node.into_fields()?.0.into_iter().for_each(|(name, it)| vars.set(&name, it));
            }
        }
        let mut options = fields.take_fields("options")?;
        if options.take("rubricPrompt").is_some() {
            findings.note("`rubricPrompt` is left out; a judge here takes `guidance`");
        }
        let test = Self {
            place,
            description: fields.take("description").map(|it| it.text()),
            vars,
            assertions: assertion::read_all(fields.take_items("assert"), folders, findings),
            threshold: fields.take_as("threshold")?,
            transform: options
                .take("transform")
                .or(options.take("postprocess"))
                .map(|it| it.text()),
            judge: options.take("provider"),
            providers: fields.take_as("providers")?,
            prompts: fields.take_as("prompts")?,
            metadata: fields.take_fields("metadata")?,
            keeps_lists: options.take_as("disableVarExpansion")?,
            skips_default_assertions: options.take_as("disableDefaultAsserts")? == Some(true),
        };
        options.finish("a test's `options`", &["disableConversationVar", "runSerially"])?;
        fields.finish("a test", &[])?;
        Ok(test)
    }

    /// This test, with what it does not set itself taken from `defaults`.
    pub fn over(self, defaults: &Self) -> Self {
        let merged = |under: &Fields, own: Fields| {
            let rest = under.0.iter().filter(|(name, _)| !own.has(name)).cloned().collect();
            Fields([own.0, rest].concat())
        };
        let inherited = if self.skips_default_assertions { &[][..] } else { &defaults.assertions };
        Self {
            vars: merged(&defaults.vars, self.vars),
            metadata: merged(&defaults.metadata, self.metadata),
            assertions: [inherited, &self.assertions].concat(),
            threshold: self.threshold.or(defaults.threshold),
            transform: self.transform.or(defaults.transform.clone()),
            judge: self.judge.or(defaults.judge.clone()),
            providers: self.providers.or(defaults.providers.clone()),
            prompts: self.prompts.or(defaults.prompts.clone()),
            keeps_lists: self.keeps_lists.or(defaults.keeps_lists),
            ..self
        }
    }
}
