//! The table of checks, for the manual and for editors.

use serde_json::{Map, Value, json};

use super::table::{Entry, MODIFIERS, TABLE, Takes};

/// The manual's list of checks, in Markdown.
pub fn checks_table() -> String {
    let row = |Entry { name, takes, options, passes, .. }: &Entry| {
        let options: Vec<_> = options.iter().map(|(name, _)| format!("`{name}`")).collect();
        format!("| `{name}` | {} | {passes} | {} |\n", words(*takes), options.join(", "))
    };
    let header = "| check | takes | passes when the reply | options |\n|---|---|---|---|\n";
    TABLE.iter().map(row).fold(header.into(), |table, row| table + &row)
}

/// A JSON Schema of one check. It belongs at `#/definitions/check`, by which it refers to itself.
pub fn checks_schema() -> Value {
    let spellings = |entry: &Entry| [entry.name.into(), format!("not_{}", entry.name)];
    let object = |name: String, entry: &Entry| {
        let options = entry.options.iter().chain(&MODIFIERS);
        let mut keys = Map::from_iter(options.map(|&(name, takes)| (name.into(), schema(takes))));
        let verb = if name == entry.name { "Passes" } else { "Fails" };
        let description = format!("{verb} when the reply {}.", entry.passes);
        // A text may also be a column's `{{name}}`, or hold JSON.
        let argument = [schema(entry.takes), json!({"type": "string"})];
        keys.insert(name.clone(), json!({"description": description, "anyOf": argument}));
        json!({"type": "object", "properties": keys, "required": [name], "additionalProperties": false})
    };
    let bare = TABLE.iter().filter(|entry| entry.takes == Takes::Nothing).flat_map(spellings);
    let objects = TABLE.iter().flat_map(|entry| spellings(entry).map(|name| object(name, entry)));
    json!({"anyOf": Vec::from_iter(objects.chain([json!({"enum": Vec::from_iter(bare)})]))})
}

fn words(takes: Takes) -> &'static str {
    match takes {
        Takes::Nothing => "",
        Takes::Flag => "a bool",
        Takes::Text => "a text",
        Takes::Texts => "a list of texts",
        Takes::Number => "a number",
        Takes::Count => "a count",
        Takes::Duration => "a time, such as `2s`",
        Takes::Range => "`{min, max}`",
        Takes::Json => "JSON",
        Takes::Call => "a call",
        Takes::Calls => "a list of calls",
        Takes::Check => "a check",
        Takes::Checks => "a list of checks",
        Takes::Model => "a model",
    }
}

fn schema(takes: Takes) -> Value {
    let list = |item| json!({"type": "array", "items": schema(item)});
    let closed = |keys: Value| json!({"properties": keys, "additionalProperties": false});
    match takes {
        Takes::Nothing => json!({"enum": [true, null]}),
        Takes::Flag => json!({"type": "boolean"}),
        Takes::Text => json!({"type": ["string", "number", "boolean"]}),
        Takes::Texts => list(Takes::Text),
        Takes::Number => json!({"type": "number", "minimum": 0}),
        Takes::Count => json!({"type": "integer", "minimum": 0}),
        Takes::Duration => json!({"type": "string"}),
        Takes::Range => closed(json!({"min": schema(Takes::Count), "max": schema(Takes::Count)})),
        Takes::Json => json!({}),
        Takes::Call => {
            closed(json!({"name": {"type": "string"}, "arguments": {}, "including": {}}))
        }
        Takes::Calls => list(Takes::Call),
        Takes::Check => json!({"$ref": "#/definitions/check"}),
        Takes::Checks => list(Takes::Check),
        Takes::Model => closed(
            json!({"model": {}, "provider": {}, "base_url": {}, "parameters": {}, "guidance": {}}),
        ),
    }
}
