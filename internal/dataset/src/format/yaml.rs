//! Converts YAML to JSON. It works from the parser's events, because only there are `0010` and `no`
//! still as they were written.

use std::collections::{HashMap, HashSet};

use forge_harness_core::json_tree;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::aligned_json::AlignedJson;
use crate::{DatasetError, error::Result, limits};

pub fn to_json(text: &str) -> Result<String> {
    let mut converter = YamlConverter {
        json: AlignedJson::default(),
        open: Vec::new(),
        anchors: HashMap::new(),
        alias_bytes_left: limits::ALIAS_BYTES + limits::ALIAS_FACTOR * text.len(),
    };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            DatasetError::new(format!("not valid YAML: {}", error.info())).at(error.marker().line())
        })?;
        let line = span.start.line();
        converter.event(&event, line).map_err(|error| error.at(line))?;
    }
    Ok(converter.json.text)
}

struct YamlConverter {
    json: AlignedJson,
    open: Vec<OpenCollection>,
    /// The JSON of each finished anchor, on one line.
    anchors: HashMap<usize, String>,
    alias_bytes_left: usize,
}

struct OpenCollection {
    next: NextNode,
    start: usize,
    anchor: usize,
    /// The JSON of what its `<<` keys name.
    merged: Vec<String>,
}

/// What the next node of a collection is.
#[derive(Clone, Copy)]
enum NextNode {
    Item,
    Key,
    Value,
    Merged,
}

impl YamlConverter {
    fn event(&mut self, event: &Event<'_>, line: usize) -> Result<()> {
        match (event, self.next_node()) {
            (Event::Scalar { value, style, anchor_id, .. }, Some(NextNode::Key)) => {
                if matches!(style, ScalarStyle::Plain { .. })
                    && value == "<<"
                    && let Some(mapping) = self.open.last_mut()
                {
                    mapping.next = NextNode::Merged;
                    return Ok(());
                }
                let start = self.begin(line);
                self.json.string(value);
                self.end(start, *anchor_id)?;
            }
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => self.close()?,
            (_, Some(NextNode::Key)) if event.is_node() => {
                return Err(DatasetError::new(
                    "a key is not plain text; put a value that starts with `{` or `[` in quotes",
                ));
            }
            // An empty document.
            (Event::Scalar { value, .. }, None) if matches!(&**value, "" | "~") => {}
            (Event::Scalar { value, style, anchor_id, tag, .. }, _) => {
                let is_text = core_tag(tag.as_deref())? == Some("str");
                let start = self.begin(line);
                match &**value {
                    _ if is_text || !matches!(style, ScalarStyle::Plain { .. }) => {
                        self.json.string(value)
                    }
                    "" | "~" | "null" | "Null" | "NULL" => self.json.text.push_str("null"),
                    "true" | "false" => self.json.text.push_str(value),
                    _ => self.json.number_or_string(value),
                }
                self.end(start, *anchor_id)?;
            }
            (Event::SequenceStart { anchor_id, tag, .. }, _) => {
                core_tag(tag.as_deref())?;
                self.open('[', NextNode::Item, *anchor_id, line);
            }
            (Event::MappingStart { anchor_id, tag, .. }, _) => {
                core_tag(tag.as_deref())?;
                self.open('{', NextNode::Key, *anchor_id, line);
            }
            (Event::Alias { anchor_id, .. }, _) => self.alias(*anchor_id, line)?,
            _ => {}
        }
        Ok(())
    }

    /// Writes the separator that a node needs, and returns the node's offset in the JSON.
    fn begin(&mut self, line: usize) -> usize {
        match self.next_node() {
            Some(NextNode::Item | NextNode::Key) => self.json.separate(),
            Some(NextNode::Value) => self.json.text.push(':'),
            Some(NextNode::Merged) | None => {}
        }
        self.json.go_to(line);
        self.json.text.len()
    }

    fn end(&mut self, start: usize, anchor: usize) -> Result<()> {
        if anchor != 0 {
            self.charge_alias_budget(self.json.text.len() - start)?;
            self.anchors.insert(anchor, self.json.text[start..].replace('\n', ""));
        }
        let Some(parent) = self.open.last_mut() else { return Ok(()) };
        match parent.next {
            NextNode::Item => {}
            NextNode::Key => parent.next = NextNode::Value,
            NextNode::Value => parent.next = NextNode::Key,
            NextNode::Merged => {
                parent.next = NextNode::Key;
                let node = self.json.text.split_off(start);
                self.json.text.extend(node.matches('\n'));
                parent.merged.push(node);
            }
        }
        Ok(())
    }

    fn next_node(&self) -> Option<NextNode> {
        self.open.last().map(|collection| collection.next)
    }

    fn open(&mut self, bracket: char, next: NextNode, anchor: usize, line: usize) {
        let start = self.begin(line);
        self.json.text.push(bracket);
        self.open.push(OpenCollection { next, start, anchor, merged: Vec::new() });
    }

    fn close(&mut self) -> Result<()> {
        let Some(collection) = self.open.pop() else { return Ok(()) };
        if !collection.merged.is_empty() {
            self.merge(&collection)?;
        }
        self.json.text.push(if matches!(collection.next, NextNode::Item) { ']' } else { '}' });
        self.end(collection.start, collection.anchor)
    }

    /// Adds the entries that `<<` brings and the mapping does not have itself.
    fn merge(&mut self, mapping: &OpenCollection) -> Result<()> {
        let not_a_mapping = |_| DatasetError::new("`<<` takes a mapping, or a list of them");
        let own = format!("{}}}", &self.json.text[mapping.start..]);
        let own = json_tree::entries(&own).map_err(not_a_mapping)?;
        let mut keys: HashSet<_> = own.into_iter().map(|(key, _)| key).collect();
        for node in &mapping.merged {
            let sources = match json_tree::items(node) {
                Ok(items) => items.into_iter().map(|item| item.get()).collect(),
                Err(_) => vec![node.as_str()],
            };
            for source in sources {
                for (key, value) in json_tree::entries(source).map_err(not_a_mapping)? {
                    if keys.insert(key.clone()) {
                        self.json.key(&key);
                        self.json.text.push_str(&value.get().replace('\n', ""));
                    }
                }
            }
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, line: usize) -> Result<()> {
        let Some(copy) = self.anchors.get(&anchor).cloned() else {
            return Err(DatasetError::new("an alias stands inside the value that it names"));
        };
        self.charge_alias_budget(copy.len())?;
        let start = self.begin(line);
        self.json.text.push_str(&copy);
        self.end(start, 0)
    }

    fn charge_alias_budget(&mut self, bytes: usize) -> Result<()> {
        self.alias_bytes_left = self.alias_bytes_left.checked_sub(bytes).ok_or_else(|| {
            DatasetError::new(format!(
                "aliases expand past the limit of {} MiB plus {} times the file's size",
                limits::ALIAS_BYTES / limits::MIB,
                limits::ALIAS_FACTOR
            ))
        })?;
        Ok(())
    }
}

/// The name of a standard tag. Any other is refused: dropping it would change the value.
fn core_tag(tag: Option<&Tag>) -> Result<Option<&str>> {
    let Some(tag) = tag else { return Ok(None) };
    tag.core_suffix().map(Some).ok_or_else(|| {
        let tag = tag.original();
        DatasetError::new(format!("the tag `{tag}` is not supported; if it is text, quote it"))
    })
}
