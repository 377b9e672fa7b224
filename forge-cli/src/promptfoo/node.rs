//! A value of a config, with its place and its keys in order.

use std::{path::Path, sync::Arc};

use forge_harness_core::json_tree;
use forge_harness_dataset::source;
use serde::{Serialize, Serializer, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use super::findings::{Carried, Place};

/// How deep values may be nested, counting each `$ref`.
const MAX_DEPTH: usize = 64;
/// How many values a file's `$ref`s may copy in all.
const MAX_COPIED: usize = 2_000_000;

#[derive(Clone)]
pub struct Node {
    pub place: Place,
    pub shape: Shape,
}

#[derive(Clone)]
pub enum Shape {
    Scalar(Value),
    List(Vec<Node>),
    Map(Fields),
}

/// The entries of a mapping. Readers take those that they know, so the rest can be reported.
#[derive(Clone, Default)]
pub struct Fields(pub Vec<(String, Node)>);

impl Node {
    /// A file's value. One with a row a line gives a list.
    pub fn read(path: &Path) -> Result<Self, String> {
        let json = source::json(path).map_err(|why| why.to_string())?;
        let values = serde_json::Deserializer::from_str(&json).into_iter::<&RawValue>();
        let values = values.collect::<Result<Vec<_>, _>>();
        let values = values.map_err(|why| format!("{}: {why}", path.display()))?;
        let breaks = json.match_indices('\n').map(|(at, _)| json.as_ptr().addr() + at).collect();
        let root = values.first().map_or("null", |it| it.get());
        let mut parser = Parser { file: path.into(), breaks, root, copied: 0 };
        let nodes = values.iter().map(|value| parser.node(value.get(), 0, false));
        let mut nodes = nodes.collect::<Carried<Vec<_>>>().map_err(|gap| gap.to_string())?;
        let has_rows =
            path.extension().is_some_and(|it| it == "jsonl" || it == "csv" || it == "tsv");
        Ok(match nodes.len() == 1 && !has_rows {
            true => nodes.remove(0),
            false => {
                Self { place: Place { file: parser.file, line: 1 }, shape: Shape::List(nodes) }
            }
        })
    }

    /// Another value in this one's place.
    pub fn with(&self, value: impl Into<Value>) -> Self {
        Self { place: self.place.clone(), shape: Shape::Scalar(value.into()) }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Shape::Scalar(value) = &self.shape { value.as_str() } else { None }
    }

    /// A string's text, or any other value's JSON.
    pub fn text(&self) -> String {
        self.as_str().map_or_else(|| serde_json::to_string(self).unwrap_or_default(), Into::into)
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.shape, Shape::Scalar(_))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Carried<T> {
        serde_json::from_value(json!(self)).map_err(|why| self.place.gap(why))
    }

    /// A list's items. Any other value is a list of one.
    pub fn into_items(self) -> Vec<Self> {
        if let Shape::List(items) = self.shape { items } else { vec![self] }
    }

    pub fn into_fields(self) -> Carried<Fields> {
        match self.shape {
            Shape::Map(fields) => Ok(fields),
            _ => Err(self.place.gap("this has to be a mapping of keys to values")),
        }
    }

    /// Replaces each string in it.
    pub fn map_strings(&mut self, replace: &mut impl FnMut(&Self) -> Carried<Self>) -> Carried<()> {
        match &mut self.shape {
            Shape::Scalar(Value::String(_)) => replace(self).map(|new| *self = new),
            Shape::Scalar(_) => Ok(()),
            Shape::List(items) => items.iter_mut().try_for_each(|it| it.map_strings(replace)),
            Shape::Map(Fields(all)) => all.iter_mut().try_for_each(|it| it.1.map_strings(replace)),
        }
    }
}

impl Fields {
    /// Null counts as absent.
    pub fn take(&mut self, key: &str) -> Option<Node> {
        let (_, node) = self.0.remove(self.0.iter().position(|(name, _)| name == key)?);
        (!matches!(node.shape, Shape::Scalar(Value::Null))).then_some(node)
    }

    pub fn take_as<T: DeserializeOwned>(&mut self, key: &str) -> Carried<Option<T>> {
        self.take(key).map(|node| node.parse()).transpose()
    }

    pub fn take_items(&mut self, key: &str) -> Vec<Node> {
        self.take(key).map(Node::into_items).unwrap_or_default()
    }

    pub fn take_fields(&mut self, key: &str) -> Carried<Self> {
        self.take(key).map_or(Ok(Self::default()), Node::into_fields)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(name, _)| name == key)
    }

    pub fn set(&mut self, key: &str, node: Node) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, old)) => *old = node,
            None => self.0.push((key.into(), node)),
        }
    }

    /// A gap if a key is left that is not one of those that make no difference.
    pub fn finish(self, owner: &str, ignored: &[&str]) -> Carried<()> {
        let left = self.0.iter().find(|(key, _)| !ignored.contains(&&**key));
        left.map_or(Ok(()), |(key, node)| Err(node.place.gap(format!("`{key}` in {owner}"))))
    }
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.shape {
            Shape::Scalar(value) => value.serialize(to),
            Shape::List(items) => items.serialize(to),
            Shape::Map(fields) => fields.serialize(to),
        }
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.0.iter().map(|(key, node)| (key, node)))
    }
}

struct Parser<'a> {
    file: Arc<Path>,
    /// The address of each line break.
    breaks: Vec<usize>,
    root: &'a str,
    copied: usize,
}

impl<'a> Parser<'a> {
    fn node(&mut self, json: &'a str, depth: usize, is_copy: bool) -> Carried<Node> {
        let line = self.breaks.partition_point(|&at| at < json.as_ptr().addr()) + 1;
        let place = Place { file: self.file.clone(), line };
        self.copied += usize::from(is_copy);
        if depth > MAX_DEPTH || self.copied > MAX_COPIED {
            let limits = format!("{MAX_DEPTH} levels, or {MAX_COPIED} values from `$ref`");
            return Err(place.gap(format!("this is past the limit of {limits}")));
        }
        let invalid = |why| place.gap(why);
        let shape = if json.starts_with('[') {
            let items = json_tree::items(json).map_err(invalid)?;
            let items = items.iter().map(|item| self.node(item.get(), depth + 1, is_copy));
            Shape::List(items.collect::<Carried<_>>()?)
        } else if json.starts_with('{') {
            let entries = json_tree::entries(json).map_err(invalid)?;
            if let [(key, target)] = &entries[..]
                && key == "$ref"
                && let Some(target) = self.find(target.get())
            {
                return self.node(target, depth + 1, true);
            }
            let mut fields = Fields::default();
            for (key, value) in entries {
                let node = self.node(value.get(), depth + 1, is_copy)?;
                if fields.has(&key) {
                    return Err(node.place.gap(format!("`{key}` is given twice")));
                }
                fields.0.push((key.into(), node));
            }
            Shape::Map(fields)
        } else {
            Shape::Scalar(serde_json::from_str(json).map_err(invalid)?)
        };
        Ok(Node { place, shape })
    }

    /// What `#/a/b` names in this file. A schema's own definitions are left to the schema.
    fn find(&self, reference: &str) -> Option<&'a str> {
        let reference = json_tree::string(reference).ok()??;
        let is_schema = json_tree::fields(self.root).ok()?.contains_key("type");
        let mut steps = reference.strip_prefix("#/").filter(|_| !is_schema)?.split('/');
        steps.try_fold(self.root, |json, step| match json_tree::items(json) {
            Ok(items) => Some(items.get(step.parse::<usize>().ok()?)?.get()),
            Err(_) => Some(json_tree::fields(json).ok()?.remove(step)?.get()),
        })
    }
}
