//! An expected call, and whether a call that was made fits it.

use std::{cell::OnceCell, fmt, sync::Arc};

use forge_harness_agent::Reply;
use forge_harness_core::{
    Arguments, Digest, ToolCall,
    json::{self, Verbatim},
    json_tree::JsonTree,
};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
    ser,
};
use serde_json::Value;

use super::pattern::ArgumentPattern;
use crate::{
    ScoreError,
    excerpt::clipped,
    json::{json_text, parse_expected},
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
    arguments: Result<Option<Arc<ExpectedArguments>>, ScoreError>,
    pub(super) digest: Digest,
}

#[derive(Debug)]
struct ExpectedArguments {
    /// The canonical JSON of the pattern, which the digest covers.
    json: String,
    pattern: ArgumentPattern,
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

    fn expecting(self, arguments: &impl Serialize, wrap: fn(JsonTree) -> JsonTree) -> Self {
        let bad =
            |why| ScoreError::bad_argument(format!("the arguments of `{}`: {why}", self.name));
        let expected = || {
            if !matches!(self.arguments, Ok(None)) {
                return Err(bad("they are given twice"));
            }
            let tree = wrap(parse_expected(&json_text(arguments)?)?);
            let json = tree.to_string();
            match ArgumentPattern::new(tree).map_err(bad)? {
                pattern if pattern.takes_objects() => {
                    Ok(Some(Arc::new(ExpectedArguments { json, pattern })))
                }
                _ => Err(bad("they are not an object")),
            }
        };
        let mut call = Self { arguments: expected(), ..self };
        call.digest = Digest::of(&call.name).and(call.expected().map_or("", |it| &it.json));
        call
    }

    /// Expects the arguments as they were `written`, with every digit. The digest still comes from
    /// `value`, which may have rounded an integer, because snapshots hold that one. The digest of
    /// the row covers the exact digits.
    fn expecting_exactly(
        self,
        value: &Value,
        written: &str,
        wrap: fn(JsonTree) -> JsonTree,
    ) -> Self {
        let rounded = self.clone().expecting(value, wrap);
        match json::long_integers(written).next() {
            Some(_) => Self { digest: rounded.digest, ..self.expecting(&written, wrap) },
            None => rounded,
        }
    }

    pub(super) fn validate(&self) -> Result<(), ScoreError> {
        if self.name.trim().is_empty() {
            return Err(ScoreError::bad_argument("an expected call needs a tool's name"));
        }
        self.arguments.as_ref().map(drop).map_err(Clone::clone)
    }

    fn expected(&self) -> Option<&ExpectedArguments> {
        self.arguments.as_ref().ok()?.as_deref()
    }

    /// Whether `made` is this call. A call with malformed arguments never is.
    pub(super) fn fits(&self, made: &ActualCall<'_>) -> bool {
        self.name == made.call.name
            && !made.is_malformed()
            && self.expected().is_none_or(|it| it.pattern.fits(made.arguments()))
    }

    /// Whether `made` could be this call. One with malformed arguments can't be ruled out.
    pub(super) fn may_fit(&self, made: &ActualCall<'_>) -> bool {
        self.fits(made) || (made.is_malformed() && self.name == made.call.name)
    }

    /// How the arguments of a call of the same tool differ, by JSON path.
    pub(super) fn differences(&self, made: &ActualCall<'_>) -> Vec<String> {
        if made.is_malformed() {
            return vec!["the arguments are not a JSON object".into()];
        }
        let mut lines = Vec::new();
        if let Some(expected) = self.expected() {
            expected.pattern.explain(made.arguments(), "$", &mut lines);
        }
        lines
    }
}

fn including(fields: JsonTree) -> JsonTree {
    JsonTree::Object([("$including".into(), fields)].into())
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

/// Expects a call that was made before, as in a recorded conversation.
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

/// A call as a row writes it. Unknown keys are refused, or a misspelt `arguments` would match any.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CallObject {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Verbatim>,
    #[serde(skip_serializing_if = "Option::is_none")]
    including: Option<Verbatim>,
}

impl Serialize for ExpectedCall {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.validate().map_err(ser::Error::custom)?;
        let arguments = self.expected().map(|expected| Verbatim(expected.json.clone()));
        CallObject { name: self.name.clone(), arguments, including: None }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ExpectedCall {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let call = deserializer.deserialize_any(NameOrObject)?;
        call.validate().map(|()| call).map_err(de::Error::custom)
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
        let written = CallObject::deserialize(MapAccessDeserializer::new(map))?;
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

/// A call that the agent made.
pub(super) struct ActualCall<'a> {
    /// Its index among the reply's calls.
    pub step: usize,
    pub call: &'a ToolCall,
    /// Parsed on first use: matching needs them either many times or not at all.
    arguments: OnceCell<JsonTree>,
}

impl<'a> ActualCall<'a> {
    pub fn all(reply: &'a Reply) -> Vec<Self> {
        let calls = reply.transcript.tool_calls().enumerate();
        calls.map(|(step, call)| Self { step, call, arguments: OnceCell::new() }).collect()
    }

    /// Whether the arguments are not a JSON object.
    fn is_malformed(&self) -> bool {
        !matches!(&self.call.arguments, Arguments::Json(json) if json.is_object())
    }

    /// The arguments with exact numbers, or `None` if they are not JSON.
    fn arguments(&self) -> Option<&JsonTree> {
        let Arguments::Json(json) = &self.call.arguments else { return None };
        Some(self.arguments.get_or_init(|| {
            let is_rounded = self.call.exact_arguments.is_some();
            let exact = is_rounded.then(|| JsonTree::parse(&self.call.arguments_text()).ok());
            exact.flatten().unwrap_or_else(|| JsonTree::from(json))
        }))
    }
}
