use std::{fmt, sync::Arc};

use forge_harness_core::{
    Arguments, Digest, ToolCall,
    json::{self, Verbatim},
};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
    ser,
};
use serde_json::Value;

use super::{made::Made, pattern::Pattern};
use crate::score::{
    ScoreError, Signature,
    json_tree::{Tree, json_text},
    signature::clipped,
};

/// A call of this tool, with any arguments until [`with`](ExpectedCall::with) says which.
pub fn call(tool: impl Into<String>) -> ExpectedCall {
    let name = tool.into();
    ExpectedCall { digest: Digest::of(&name).and(""), name, arguments: Ok(None) }
}

/// A call that a trajectory scorer looks for. A tool's bare name converts to one.
///
/// In a row it is a name, or an object with `name` and either `arguments` or `including`.
#[derive(Clone, Debug)]
#[must_use]
pub struct ExpectedCall {
    pub(super) name: String,
    arguments: Result<Option<Arc<Expected>>, ScoreError>,
    digest: Digest,
}

#[derive(Debug)]
struct Expected {
    /// The one spelling of the pattern.
    json: String,
    pattern: Pattern,
}

impl ExpectedCall {
    /// With these arguments and no others: JSON text, or anything else that is `Serialize`.
    ///
    /// `1` is `1.0`, but `"0010"` is not `10`. At any depth a value may be [`one_of`](super::one_of),
    /// [`optional`](super::optional), [`anything`](super::anything) or [`including`](super::including).
    pub fn with(self, arguments: impl Serialize) -> Self {
        self.expecting(&arguments, |tree| tree)
    }

    /// Like [`with`](Self::with), but other arguments are ignored.
    pub fn including(self, arguments: impl Serialize) -> Self {
        self.expecting(&arguments, including)
    }

    fn expecting(self, arguments: &impl Serialize, wrap: fn(Tree) -> Tree) -> Self {
        let bad =
            |why| ScoreError::bad_argument(format!("the arguments of `{}`: {why}", self.name));
        let expected = || {
            if !matches!(self.arguments, Ok(None)) {
                return Err(bad("they are given twice"));
            }
            let tree = wrap(Tree::parse(&json_text(arguments)?)?);
            let json = tree.to_string();
            match Pattern::new(tree).map_err(bad)? {
                pattern if pattern.takes_objects() => {
                    Ok(Some(Arc::new(Expected { json, pattern })))
                }
                _ => Err(bad("they are not an object")),
            }
        };
        let mut call = Self { arguments: expected(), ..self };
        call.digest = Digest::of(&call.name).and(call.expected().map_or("", |it| &it.json));
        call
    }

    /// Expects arguments that were `written` so. Snapshots hold the digest of their `value`, which
    /// may have rounded an integer; the digest of the row covers every digit.
    fn expecting_exactly(self, value: &Value, written: &str, wrap: fn(Tree) -> Tree) -> Self {
        let rounded = self.clone().expecting(value, wrap);
        match json::long_integers(written).next() {
            Some(_) => Self { digest: rounded.digest, ..self.expecting(&written, wrap) },
            None => rounded,
        }
    }

    pub(super) fn usable(&self) -> Result<(), ScoreError> {
        if self.name.trim().is_empty() {
            return Err(ScoreError::bad_argument("an expected call needs a tool's name"));
        }
        self.arguments.as_ref().map(drop).map_err(Clone::clone)
    }

    fn expected(&self) -> Option<&Expected> {
        self.arguments.as_ref().ok()?.as_deref()
    }

    /// Whether this is the call. One with malformed arguments is not.
    pub(super) fn fits(&self, made: &Made<'_>) -> bool {
        self.name == made.call.name
            && !made.is_malformed()
            && self.expected().is_none_or(|it| it.pattern.fits(made.arguments()))
    }

    /// Whether this may be the call: with malformed arguments, there is no telling that it is not.
    pub(super) fn may_fit(&self, made: &Made<'_>) -> bool {
        self.fits(made) || (made.is_malformed() && self.name == made.call.name)
    }

    /// How the arguments of a call of the same tool differ, by JSON path.
    pub(super) fn differences(&self, made: &Made<'_>) -> Vec<String> {
        if made.is_malformed() {
            return vec!["the arguments are not a JSON object".into()];
        }
        let mut lines = Vec::new();
        if let Some(expected) = self.expected() {
            expected.pattern.explain(made.arguments(), "$", &mut lines);
        }
        lines
    }

    pub(super) fn digest(&self) -> Digest {
        self.digest
    }

    pub(super) fn sign(&self, signature: Signature) -> Signature {
        signature.shown(&self.to_string()).hidden(self.digest().to_string())
    }
}

fn including(fields: Tree) -> Tree {
    Tree::Object([("$including".into(), fields)].into())
}

impl fmt::Display for ExpectedCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name.escape_debug())?;
        self.expected().map_or(Ok(()), |it| write!(f, " {}", clipped(&it.pattern.to_string())))
    }
}

macro_rules! from_name {
    ($($name:ty),*) => {$(
        impl From<$name> for ExpectedCall {
            fn from(tool: $name) -> Self {
                call(tool)
            }
        }
    )*};
}

from_name!(&str, String, &String);

impl From<&Self> for ExpectedCall {
    fn from(call: &Self) -> Self {
        call.clone()
    }
}

/// Expects again a call that was once made, as in a recorded conversation.
impl From<&ToolCall> for ExpectedCall {
    fn from(made: &ToolCall) -> Self {
        match &made.arguments {
            Arguments::Json(json) => {
                call(&made.name).expecting_exactly(json, &made.arguments_text(), |tree| tree)
            }
            Arguments::Malformed(_) => call(&made.name),
        }
    }
}

/// A misspelt `arguments` would accept any, so unknown keys are refused.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Verbatim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    including: Option<Verbatim>,
}

impl Serialize for ExpectedCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.usable().map_err(ser::Error::custom)?;
        let arguments = self.expected().map(|expected| Verbatim(expected.json.clone()));
        Written { name: self.name.clone(), arguments, including: None }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ExpectedCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let call = deserializer.deserialize_any(NameOrObject)?;
        call.usable().map(|()| call).map_err(de::Error::custom)
    }
}

struct NameOrObject;

impl<'de> Visitor<'de> for NameOrObject {
    type Value = ExpectedCall;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tool's name, or an object with `name` and `arguments`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<ExpectedCall, E> {
        // A CSV cell holds an object as text.
        if text.trim_start().starts_with('{') {
            return json::from_str(text).map_err(E::custom);
        }
        Ok(call(text.trim()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<ExpectedCall, A::Error> {
        let written = Written::deserialize(MapAccessDeserializer::new(map))?;
        let value = |text: &str| json::from_str::<Value>(text).map_err(de::Error::custom);
        let mut call = call(written.name);
        if let Some(Verbatim(arguments)) = written.arguments {
            call = call.expecting_exactly(&value(&arguments)?, &arguments, |tree| tree);
        }
        if let Some(Verbatim(arguments)) = written.including {
            call = call.expecting_exactly(&value(&arguments)?, &arguments, including);
        }
        Ok(call)
    }
}
