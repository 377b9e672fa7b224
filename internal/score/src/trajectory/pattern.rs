//! Patterns for the arguments of an expected call. A pattern is JSON, so a row of a dataset can
//! hold any that Rust code can.

use std::{collections::BTreeMap, fmt};

use forge_harness_core::json_tree::JsonTree;
use serde_json::{Value, json};

use crate::{excerpt::clipped, json::Surplus, normalize::nfc};

/// In expected arguments, any of these values: `{"$one_of": [..]}`.
pub fn one_of(values: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    json!({"$one_of": Value::from_iter(values)})
}

/// In expected arguments, a field that is absent, null or this value: `{"$optional": ..}`.
pub fn optional(value: impl Into<Value>) -> Value {
    json!({"$optional": value.into()})
}

/// In expected arguments, any value: `{"$any": true}`.
pub fn anything() -> Value {
    json!({"$any": true})
}

/// In expected arguments, an object with these fields and maybe more: `{"$including": {..}}`.
pub fn including(fields: impl Into<Value>) -> Value {
    json!({"$including": fields.into()})
}

#[derive(Clone, Debug)]
pub(super) enum ArgumentPattern {
    Any,
    /// `null`, `true`, `false` or a number.
    Literal(JsonTree),
    Text(String),
    List(Vec<Self>),
    Object(BTreeMap<String, Self>, Surplus),
    OneOf(Vec<Self>),
    Optional(Box<Self>),
}

impl ArgumentPattern {
    pub fn new(tree: JsonTree) -> Result<Self, &'static str> {
        let all = |items: Vec<JsonTree>| items.into_iter().map(Self::new).collect::<Result<_, _>>();
        let object = |fields: BTreeMap<String, JsonTree>, extra| {
            let fields = fields.into_iter().map(|(key, tree)| Ok((key, Self::new(tree)?)));
            fields.collect::<Result<_, _>>().map(|fields| Self::Object(fields, extra))
        };
        Ok(match tree {
            JsonTree::Keyword(word) if word.ends_with(|c: char| c.is_ascii_digit()) => {
                return Err("a number is out of range");
            }
            JsonTree::Keyword(_) | JsonTree::Number(_) => Self::Literal(tree),
            JsonTree::Text(text) => Self::Text(nfc(&text).into_owned()),
            JsonTree::List(items) => Self::List(all(items)?),
            JsonTree::Object(mut fields) => {
                let operators = ["$any", "$including", "$one_of", "$optional"];
                let Some((name, operand)) =
                    operators.iter().find_map(|&it| fields.remove_entry(it))
                else {
                    return object(fields, Surplus::Wrong);
                };
                match (name.as_str(), operand) {
                    _ if !fields.is_empty() => {
                        return Err("a `$` operator stands alone in its object");
                    }
                    ("$any", JsonTree::Keyword(word)) if word == "true" => Self::Any,
                    ("$any", _) => return Err("`$any` takes `true`"),
                    ("$including", JsonTree::Object(fields)) => object(fields, Surplus::Ignored)?,
                    ("$including", _) => return Err("`$including` takes an object"),
                    ("$one_of", JsonTree::List(items)) if !items.is_empty() => {
                        Self::OneOf(all(items)?)
                    }
                    ("$one_of", _) => return Err("`$one_of` takes a list that is not empty"),
                    (_, operand) => Self::Optional(Box::new(Self::new(operand)?)),
                }
            }
        })
    }

    /// Whether the pattern is one for objects, which a call's arguments always are.
    pub fn takes_objects(&self) -> bool {
        match self {
            Self::OneOf(choices) => choices.iter().all(Self::takes_objects),
            other => matches!(other, Self::Any | Self::Object(..)),
        }
    }

    /// Whether the value fits. `None` stands for an absent field.
    pub fn fits(&self, found: Option<&JsonTree>) -> bool {
        match (self, found) {
            (Self::Optional(_), None) | (Self::Any, Some(_)) => true,
            (Self::Optional(_), Some(JsonTree::Keyword(word))) if word == "null" => true,
            (Self::Optional(inner), _) => inner.fits(found),
            (Self::OneOf(choices), _) => choices.iter().any(|choice| choice.fits(found)),
            (Self::Literal(literal), Some(found)) => literal == found,
            (Self::Text(text), Some(JsonTree::Text(found))) => text == found || *text == nfc(found),
            (Self::List(items), Some(JsonTree::List(found))) => {
                items.len() == found.len()
                    && items.iter().zip(found).all(|(item, found)| item.fits(Some(found)))
            }
            (Self::Object(fields, extra), Some(JsonTree::Object(found))) => {
                fields.iter().all(|(key, field)| field.fits(found.get(key)))
                    && unexpected(fields, *extra, found).next().is_none()
            }
            _ => false,
        }
    }

    /// Adds a line for each place under `path` that does not fit.
    pub fn explain(&self, found: Option<&JsonTree>, path: &str, lines: &mut Vec<String>) {
        let field_path = |key: &str| format!("{path}.{}", clipped(key).escape_debug());
        match (self, found) {
            _ if self.fits(found) => {}
            (Self::Optional(inner), _) => inner.explain(found, path, lines),
            (Self::OneOf(choices), _) if choices.len() == 1 => {
                choices[0].explain(found, path, lines)
            }
            (Self::List(items), Some(JsonTree::List(found))) if items.len() == found.len() => {
                for (index, (item, found)) in items.iter().zip(found).enumerate() {
                    item.explain(Some(found), &format!("{path}[{index}]"), lines);
                }
            }
            (Self::List(items), Some(JsonTree::List(found))) => {
                let (items, found) = (items.len(), found.len());
                lines.push(format!("{path}: expected a list of {items}, got one of {found}"));
            }
            (Self::Object(fields, extra), Some(JsonTree::Object(found))) => {
                for (key, field) in fields {
                    field.explain(found.get(key), &field_path(key), lines);
                }
                let extra = unexpected(fields, *extra, found);
                lines.extend(extra.map(|key| format!("{}: not expected", field_path(key))));
            }
            _ => {
                let (expected, found) = (self.to_string(), found.map(JsonTree::to_string));
                let found = clipped(found.as_deref().unwrap_or("nothing"));
                lines.push(format!("{path}: expected {}, got {found}", clipped(&expected)));
            }
        }
    }
}

fn unexpected<'a>(
    fields: &BTreeMap<String, ArgumentPattern>,
    extra: Surplus,
    found: &'a BTreeMap<String, JsonTree>,
) -> impl Iterator<Item = &'a String> {
    found.keys().filter(move |&key| extra == Surplus::Wrong && !fields.contains_key(key))
}

impl fmt::Display for ArgumentPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |items: &[Self], by| items.iter().map(Self::to_string).collect::<Vec<_>>().join(by);
        match self {
            Self::Any => f.write_str("anything"),
            Self::Literal(literal) => literal.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => write!(f, "[{}]", joined(items, ", ")),
            Self::OneOf(choices) => f.write_str(&joined(choices, " or ")),
            Self::Optional(inner) => write!(f, "{inner} or nothing"),
            Self::Object(fields, extra) => {
                let fields = fields.iter().map(|(key, it)| format!("{}: {it}", key.escape_debug()));
                let rest = (*extra == Surplus::Ignored).then(|| "..".into());
                write!(f, "{{{}}}", fields.chain(rest).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
