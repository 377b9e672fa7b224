//! What an argument may be. A pattern is JSON, so that a row can hold all that Rust can say.

use std::{collections::BTreeMap, fmt};

use serde_json::{Value, json};

use crate::score::{
    decimal::Decimal,
    json_tree::{ExtraFields, Tree},
    normal::nfc,
    signature::clipped,
};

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
pub(super) enum Pattern {
    Any,
    /// `null`, `true` or `false`.
    Word(String),
    Number(Decimal),
    Text(String),
    List(Vec<Self>),
    Object(BTreeMap<String, Self>, ExtraFields),
    OneOf(Vec<Self>),
    Optional(Box<Self>),
}

impl Pattern {
    pub fn new(tree: Tree) -> Result<Self, &'static str> {
        let all = |items: Vec<Tree>| items.into_iter().map(Self::new).collect::<Result<_, _>>();
        let object = |fields: BTreeMap<String, Tree>, extra| {
            let fields = fields.into_iter().map(|(key, tree)| Ok((key, Self::new(tree)?)));
            fields.collect::<Result<_, _>>().map(|fields| Self::Object(fields, extra))
        };
        Ok(match tree {
            Tree::Word(word) if word.ends_with(|c: char| c.is_ascii_digit()) => {
                return Err("a number is out of range");
            }
            Tree::Word(word) => Self::Word(word),
            Tree::Number(number) => Self::Number(number),
            Tree::Text(text) => Self::Text(nfc(&text).into_owned()),
            Tree::List(items) => Self::List(all(items)?),
            Tree::Object(mut fields) => {
                let operators = ["$any", "$including", "$one_of", "$optional"];
                let Some((name, operand)) =
                    operators.iter().find_map(|&it| fields.remove_entry(it))
                else {
                    return object(fields, ExtraFields::Wrong);
                };
                match (name.as_str(), operand) {
                    _ if !fields.is_empty() => {
                        return Err("a `$` operator stands alone in its object");
                    }
                    ("$any", Tree::Word(word)) if word == "true" => Self::Any,
                    ("$any", _) => return Err("`$any` takes `true`"),
                    ("$including", Tree::Object(fields)) => object(fields, ExtraFields::Ignored)?,
                    ("$including", _) => return Err("`$including` takes an object"),
                    ("$one_of", Tree::List(items)) if !items.is_empty() => Self::OneOf(all(items)?),
                    ("$one_of", _) => return Err("`$one_of` takes a list that is not empty"),
                    (_, operand) => Self::Optional(Box::new(Self::new(operand)?)),
                }
            }
        })
    }

    /// Whether an object could fit, as a call's arguments are one.
    pub fn takes_objects(&self) -> bool {
        match self {
            Self::OneOf(choices) => choices.iter().all(Self::takes_objects),
            other => matches!(other, Self::Any | Self::Object(..)),
        }
    }

    /// Whether a value, or the lack of one, fits. Matching asks this of many pairs.
    pub fn fits(&self, found: Option<&Tree>) -> bool {
        match (self, found) {
            (Self::Optional(_), None) | (Self::Any, Some(_)) => true,
            (Self::Optional(_), Some(Tree::Word(word))) if word == "null" => true,
            (Self::Optional(inner), _) => inner.fits(found),
            (Self::OneOf(choices), _) => choices.iter().any(|choice| choice.fits(found)),
            (Self::Word(word), Some(Tree::Word(found))) => word == found,
            (Self::Number(number), Some(Tree::Number(found))) => number == found,
            (Self::Text(text), Some(Tree::Text(found))) => text == found || *text == nfc(found),
            (Self::List(items), Some(Tree::List(found))) => {
                items.len() == found.len()
                    && items.iter().zip(found).all(|(item, found)| item.fits(Some(found)))
            }
            (Self::Object(fields, extra), Some(Tree::Object(found))) => {
                fields.iter().all(|(key, field)| field.fits(found.get(key)))
                    && unexpected(fields, *extra, found).next().is_none()
            }
            _ => false,
        }
    }

    /// Adds a line for each place under `path` that does not fit.
    pub fn explain(&self, found: Option<&Tree>, path: &str, lines: &mut Vec<String>) {
        let field_path = |key: &str| format!("{path}.{}", clipped(key).escape_debug());
        match (self, found) {
            _ if self.fits(found) => {}
            (Self::Optional(inner), _) => inner.explain(found, path, lines),
            (Self::OneOf(choices), _) if choices.len() == 1 => {
                choices[0].explain(found, path, lines)
            }
            (Self::List(items), Some(Tree::List(found))) if items.len() == found.len() => {
                for (index, (item, found)) in items.iter().zip(found).enumerate() {
                    item.explain(Some(found), &format!("{path}[{index}]"), lines);
                }
            }
            (Self::List(items), Some(Tree::List(found))) => {
                let (items, found) = (items.len(), found.len());
                lines.push(format!("{path}: expected a list of {items}, got one of {found}"));
            }
            (Self::Object(fields, extra), Some(Tree::Object(found))) => {
                for (key, field) in fields {
                    field.explain(found.get(key), &field_path(key), lines);
                }
                let extra = unexpected(fields, *extra, found);
                lines.extend(extra.map(|key| format!("{}: not expected", field_path(key))));
            }
            _ => {
                let (expected, found) = (self.to_string(), found.map(Tree::to_string));
                let found = clipped(found.as_deref().unwrap_or("nothing"));
                lines.push(format!("{path}: expected {}, got {found}", clipped(&expected)));
            }
        }
    }
}

fn unexpected<'a>(
    fields: &BTreeMap<String, Pattern>,
    extra: ExtraFields,
    found: &'a BTreeMap<String, Tree>,
) -> impl Iterator<Item = &'a String> {
    found.keys().filter(move |&key| extra == ExtraFields::Wrong && !fields.contains_key(key))
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |items: &[Self], by| items.iter().map(Self::to_string).collect::<Vec<_>>().join(by);
        match self {
            Self::Any => f.write_str("anything"),
            Self::Word(word) => f.write_str(word),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => write!(f, "[{}]", joined(items, ", ")),
            Self::OneOf(choices) => f.write_str(&joined(choices, " or ")),
            Self::Optional(inner) => write!(f, "{inner} or nothing"),
            Self::Object(fields, extra) => {
                let fields = fields.iter().map(|(key, it)| format!("{}: {it}", key.escape_debug()));
                let rest = (*extra == ExtraFields::Ignored).then(|| "..".into());
                write!(f, "{{{}}}", fields.chain(rest).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
