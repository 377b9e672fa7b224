//! An assertion, as a config has it.

use super::{
    files::Folders,
    findings::{Carried, Findings, Place},
    node::Node,
};

#[derive(Clone)]
pub struct Assertion {
    pub place: Place,
    /// Its `type`, without `not-`.
    pub kind: String,
    pub is_negated: bool,
    pub value: Option<Node>,
    pub threshold: Option<f64>,
    pub weight: f64,
    pub metric: Option<String>,
    pub transform: Option<String>,
    pub provider: Option<Node>,
    pub config: Option<Node>,
    /// Those of an `assert-set`.
    pub members: Vec<Option<Assertion>>,
}

/// `None` for each one that can't be read.
pub fn read_all(
    nodes: Vec<Node>,
    folders: &Folders,
    findings: &mut Findings,
) -> Vec<Option<Assertion>> {
    let mut all = Vec::new();
    for node in nodes {
        let items = findings.keep(folders.content(&node, "assertions")).map(Node::into_items);
        all.extend(items.is_none().then_some(None));
        for item in items.into_iter().flatten() {
            let assertion = read(item, findings);
            all.push(findings.keep(assertion));
        }
    }
    all
}

fn read(node: Node, findings: &mut Findings) -> Carried<Assertion> {
    let (place, mut fields) = (node.place.clone(), node.into_fields()?);
    let kind = fields.take("type").ok_or(place.gap("an assertion without a `type`"))?.text();
    if fields.take("rubricPrompt").is_some() {
        findings.note("`rubricPrompt` is left out; a judge here takes `guidance`");
    }
    // Files of assertions could name one another without end.
    let members = fields.take_items("assert").into_iter().map(|member| {
        let member = read(member, findings);
        findings.keep(member)
    });
    let assertion = Assertion {
        members: members.collect(),
        place,
        is_negated: kind.starts_with("not-"),
        kind: kind.trim_start_matches("not-").into(),
        value: fields.take("value"),
        threshold: fields.take_as("threshold")?,
        weight: fields.take_as("weight")?.unwrap_or(1.0),
        metric: fields.take("metric").map(|it| it.text()),
        transform: fields.take("transform").map(|it| it.text()),
        provider: fields.take("provider"),
        config: fields.take("config"),
    };
    fields.finish("an assertion", &["reason", "description", "name"])?;
    Ok(assertion)
}
