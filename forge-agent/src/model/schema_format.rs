//! The schema of an answer, as each provider takes it.
//!
//! A provider enforces only part of JSON Schema, and refuses the rest. A constraint that it does
//! not know moves into the description, where the model still reads it. With a shape that it does
//! not know, such as a map, the whole schema goes into the instructions: enforcing it would need
//! `additionalProperties: false`, which leaves a map empty.

use serde_json::{Map, Value, json};

use crate::schema::{self, to_json};

type SchemaObject = Map<String, Value>;

/// The formats of text that both providers enforce.
const FORMATS: [&str; 9] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"];

/// The constraints that neither provider enforces.
const UNENFORCED: [&str; 8] = [
    "uniqueItems",
    "prefixItems",
    "contains",
    "minContains",
    "maxContains",
    "minProperties",
    "maxProperties",
    "propertyNames",
];

/// The further ones that Anthropic does not enforce.
const BOUNDS: [&str; 9] = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// The keywords that give a value a shape that neither provider enforces.
const SHAPES: [&str; 7] = [
    "oneOf",
    "not",
    "if",
    "patternProperties",
    "dependentRequired",
    "dependentSchemas",
    "unevaluatedProperties",
];

/// How a model is asked to follow a schema.
pub(super) enum SchemaFormat {
    /// By this value in the protocol's field for a schema.
    Field(Value),
    /// By this text in the instructions, as the provider would refuse the schema.
    Instruction(String),
}

impl SchemaFormat {
    /// The `json_schema` of a chat. Servers other than OpenAI take any type at the top.
    pub fn chat(schema: &Value) -> Self {
        if is_typed_value(schema) {
            Self::Field(for_openai(schema))
        } else {
            Self::as_instruction(schema)
        }
    }

    pub fn responses(schema: &Value) -> Self {
        if schema["type"] != "object" {
            return Self::as_instruction(schema);
        }
        let mut format = for_openai(schema);
        format["type"] = "json_schema".into();
        Self::Field(format)
    }

    pub fn messages(schema: &Value) -> Self {
        let mut enforced =
            schema["type"] == "object" && !refers_back(schema, schema, &mut vec!["#"]);
        let mut adapted = schema.clone();
        schema::each(&mut adapted, &mut |schema| {
            schema::simplify(schema);
            describe(schema, BOUNDS.iter().chain(&UNENFORCED));
            describe_format(schema, &["uri"]);
            // Anthropic refuses an `enum` with a list of types, and the values imply the types.
            if schema.contains_key("enum") && schema.get("type").is_some_and(Value::is_array) {
                schema.remove("type");
            }
            if schema.contains_key("properties") {
                schema.entry("additionalProperties").or_insert(false.into());
            }
            enforced &= has_known_shape(schema);
        });
        match enforced {
            true => Self::Field(json!({"type": "json_schema", "schema": adapted})),
            false => Self::as_instruction(schema),
        }
    }

    fn as_instruction(schema: &Value) -> Self {
        Self::Instruction(schema::instruction(&to_json(schema)))
    }
}

/// A strict schema where it can be made one. OpenAI shows any other to the model as it is.
fn for_openai(schema: &Value) -> Value {
    let (mut adapted, mut strict) = (schema.clone(), schema["type"] == "object");
    schema::each(&mut adapted, &mut |schema| {
        schema::complete(schema);
        describe(schema, &UNENFORCED);
        describe_format(schema, &[]);
        // OpenAI allows no other keyword beside a `$ref`.
        if schema.len() > 1
            && let Some(reference) = schema.remove("$ref")
        {
            schema.insert("anyOf".into(), json!([{"$ref": reference}]));
        }
        let properties = schema.get("properties").and_then(Value::as_object).map_or(0, Map::len);
        let required = schema.get("required").and_then(Value::as_array).map_or(0, Vec::len);
        strict &=
            has_known_shape(schema) && required == properties && !schema.contains_key("allOf");
    });
    if !strict {
        adapted = schema.clone();
        schema::each(&mut adapted, &mut schema::complete);
    }
    json!({"name": "answer", "schema": adapted, "strict": strict})
}

fn is_typed_value(schema: &Value) -> bool {
    schema
        .as_object()
        .is_some_and(|it| is_typed(it) || it.contains_key("properties") || it.contains_key("oneOf"))
}

fn is_typed(schema: &SchemaObject) -> bool {
    ["type", "anyOf", "allOf", "$ref", "enum", "const"].iter().any(|key| schema.contains_key(*key))
}

/// Whether the value has a type and, as an object, no fields but the listed ones.
fn has_known_shape(schema: &SchemaObject) -> bool {
    let closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
    is_typed(schema)
        && (closed || !schema::allows(schema, "object"))
        && !SHAPES.iter().any(|key| schema.contains_key(*key))
}

/// Whether `value` is recursive: a `$ref` in it leads to one in `path`, the references followed so
/// far.
fn refers_back<'a>(root: &'a Value, value: &'a Value, path: &mut Vec<&'a str>) -> bool {
    if let Some(reference) = value["$ref"].as_str() {
        let target = reference.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
        let Some(target) = target.filter(|_| !path.contains(&reference)) else { return true };
        path.push(reference);
        let found = refers_back(root, target, path);
        path.pop();
        return found;
    }
    match value {
        Value::Object(fields) => fields.values().any(|inner| refers_back(root, inner, path)),
        Value::Array(items) => items.iter().any(|inner| refers_back(root, inner, path)),
        _ => false,
    }
}

/// Moves these keywords into the description.
fn describe<'a>(schema: &mut SchemaObject, keywords: impl IntoIterator<Item = &'a &'a str>) {
    for keyword in keywords {
        if let Some(value) = schema.remove(*keyword) {
            let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
            let description = format!("{description} ({keyword}: {value})");
            schema.insert("description".into(), description.trim().into());
        }
    }
}

fn describe_format(schema: &mut SchemaObject, also_enforced: &[&str]) {
    let format = schema.get("format").and_then(Value::as_str);
    if format.is_some_and(|it| !FORMATS.contains(&it) && !also_enforced.contains(&it)) {
        describe(schema, &["format"]);
    }
}
