//! What is wrong with an answer, as far as can be told without the right one.

use std::collections::{BTreeMap, BTreeSet};

use forge_harness_core::json;
use serde_json::Value;

use super::{
    document::Document,
    tree::{Change, Kind, Node, Path},
};
use crate::rules::Schema;

/// These forbid a field, so no new value satisfies them.
const FORBIDDING: [&str; 4] =
    ["additionalProperties", "unevaluatedProperties", "propertyNames", "falseSchema"];

pub struct Checks<'a> {
    pub schema: Option<Schema>,
    pub filled: &'a [String],
    pub in_document: &'a [String],
}

pub struct Diagnosis<'a> {
    text: &'a str,
    pub answer: Node<'a>,
    /// The wrong fields and why. Those inside a field come right after it.
    pub wrong: BTreeMap<Path, String>,
    /// Where the schema is broken in a way that is no one field's fault, and by which keyword.
    beyond_repair: BTreeSet<(Path, String)>,
}

impl Checks<'_> {
    /// Nothing, if the reply holds no JSON.
    pub fn diagnose<'a>(&self, text: &'a str, document: &Document) -> Option<Diagnosis<'a>> {
        let raw = json::find(text).ok()?;
        let value: Value = serde_json::from_str(raw.get()).ok()?;
        let answer = Node::parse(raw).ok()?;
        let (mut wrong, mut beyond_repair) = (BTreeMap::new(), BTreeSet::new());

        for violation in self.schema.iter().flat_map(|it| it.violations(&value, usize::MAX)) {
            if violation.steps.is_empty() || FORBIDDING.contains(&&*violation.keyword) {
                beyond_repair.insert((violation.steps, violation.keyword));
            } else {
                wrong.entry(violation.steps).or_insert(violation.why);
            }
        }
        for (path, node) in self.filled.iter().flat_map(|name| named(&answer, name)) {
            if node.is_none_or(Node::is_empty) {
                wrong.entry(path).or_insert_with(|| "it is missing".into());
            }
        }
        let fields = self.in_document.iter().flat_map(|name| named(&answer, name));
        let mut pending: Vec<_> = fields.filter_map(|(path, node)| Some((path, node?))).collect();
        while let Some((path, node)) = pending.pop() {
            pending.extend(inside(&path, node));
            if document.lacks(node) {
                wrong.entry(path).or_insert_with(|| format!("{} is not in the document", node.raw));
            }
        }
        Some(Diagnosis { text, answer, wrong, beyond_repair })
    }

    /// The reply with those changes that cure their field, unless together they break another.
    pub fn improve(
        &self,
        before: &Diagnosis<'_>,
        mut changes: Vec<Change<'_>>,
        document: &Document,
    ) -> Option<String> {
        // Null passes most checks, but a fact in the wrong form is worth more than none.
        let is_fact = |old: &Node<'_>| !old.is_empty() && !document.lacks(old);
        changes
            .retain(|(path, new)| *new != "null" || !before.answer.at(path).is_some_and(is_fact));

        let with_all = before.answer.splice(before.text, &changes);
        let tried = self.diagnose(&with_all, document)?;
        changes.retain(|(path, _)| !tried.faults(path));

        let text = before.answer.splice(before.text, &changes);
        let after = self.diagnose(&text, document)?;
        let better = changes.iter().all(|(path, _)| !after.faults(path))
            && after.wrong.keys().all(|path| before.wrong.contains_key(path))
            && after.beyond_repair.is_subset(&before.beyond_repair);
        better.then_some(text)
    }
}

impl Diagnosis<'_> {
    /// Whether anything is wrong at `path` or inside it.
    fn faults(&self, path: &Path) -> bool {
        let wrong = self.wrong.range(path.clone()..).next().map(|(at, _)| at);
        let other = self.beyond_repair.range((path.clone(), String::new())..).next();
        wrong.into_iter().chain(other.map(|(at, _)| at)).any(|at| at.starts_with(path))
    }
}

fn inside<'n, 'a>(path: &Path, node: &'n Node<'a>) -> impl Iterator<Item = (Path, &'n Node<'a>)> {
    node.children().into_iter().map(move |(step, child)| ([&path[..], &[step]].concat(), child))
}

/// The fields that a name such as `lines.price` stands for, present or not. An object that is
/// itself absent has none.
fn named<'n, 'a>(answer: &'n Node<'a>, name: &str) -> Vec<(Path, Option<&'n Node<'a>>)> {
    let mut found = vec![(Path::new(), Some(answer))];
    for key in name.split('.') {
        let mut pending: Vec<_> = found.drain(..).filter_map(|(at, it)| Some((at, it?))).collect();
        while let Some((mut path, node)) = pending.pop() {
            match &node.kind {
                Kind::List(_) => pending.extend(inside(&path, node)),
                Kind::Object(fields) => {
                    path.push(key.into());
                    found.push((path, fields.get(key)));
                }
                _ => {}
            }
        }
    }
    found
}
