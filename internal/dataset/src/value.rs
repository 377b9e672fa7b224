//! One value of a row. It stays the text that was written until a type asks for something else.

use std::{borrow::Cow, str::FromStr};

use forge_harness_core::json::{Verbatim, long_integers};
use serde::de::{
    self, Deserializer, IntoDeserializer, Unexpected, Visitor,
    value::{MapAccessDeserializer, SeqDeserializer},
};

use super::{
    json, marks,
    mismatch::Mismatch,
    name::Role,
    nested::{self, Entries},
};

/// How a value was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A string.
    Text,
    /// A cell of a CSV or TSV file: a string that, when empty, may also mean nothing.
    Cell,
    /// The JSON text of a number, bool, null, list or object.
    Json,
}

#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub role: Role,
}

impl<'a> Value<'a> {
    pub fn new(kind: Kind, text: &'a str) -> Self {
        Self { kind, text, role: Role::Content }
    }

    /// Null, or nothing but spaces.
    pub fn is_blank(self) -> bool {
        match self.kind {
            Kind::Json => self.text == "null",
            Kind::Text | Kind::Cell => self.text.trim_start().is_empty(),
        }
    }

    pub fn to_json(self) -> Cow<'a, str> {
        match self.kind {
            Kind::Json => self.text.into(),
            Kind::Text | Kind::Cell => serde_json::Value::from(self.text).to_string().into(),
        }
    }

    /// Whether this is an integer that a `serde_json::Value` would not print as the same one.
    fn would_be_rounded(self) -> bool {
        let is_kept = |number: serde_json::Number| {
            let digits = number.as_f64().map(|float| float.to_string());
            number.to_string() == self.text || digits.is_some_and(|digits| digits == self.text)
        };
        self.text.len() > 19
            && long_integers(self.text).next().is_some()
            && !self.text.parse().is_ok_and(is_kept)
    }

    fn is_none(self) -> bool {
        !matches!(self.kind, Kind::Text) && self.is_blank()
    }

    /// From a reader, because the visitor may outlive this text.
    fn as_json(self) -> serde_json::Deserializer<serde_json::de::IoRead<&'a [u8]>> {
        serde_json::Deserializer::from_reader(self.text.as_bytes())
    }

    fn number<N: FromStr>(self, expected: &dyn de::Expected) -> Result<N, Mismatch> {
        let text = self.text.trim();
        text.parse().map_err(|_| de::Error::invalid_value(Unexpected::Str(text), expected))
    }

    /// Checks that this is a list or an object, as `open` says, or a text that holds one.
    fn expect(self, open: char, expected: &dyn de::Expected) -> Result<(), Mismatch> {
        if self.text.trim_start().starts_with(open) {
            return Ok(());
        }
        let example = if open == '[' { r#"["a", "b"]"# } else { r#"{"a": 1}"# };
        Err(Mismatch::new(match self.kind {
            Kind::Json => format!("found {}, expected {expected}", self.text),
            Kind::Text => format!("found {:?}, expected {expected}", self.text),
            Kind::Cell => {
                format!("found {:?}, expected {expected}, in JSON such as {example}", self.text)
            }
        }))
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
            let number = self.number(&visitor)?;
            visitor.$visit(number)
        }
    )*};
}

/// Methods that do what another does, whatever else they are told.
macro_rules! same_as {
    ($target:ident: $($method:ident($($ignored:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* visitor: V) -> Result<V::Value, Mismatch> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Value<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match (self.kind, self.text.as_bytes()) {
            (Kind::Text | Kind::Cell, _) => visitor.visit_str(self.text),
            (Kind::Json, [b'[', ..]) => self.deserialize_seq(visitor),
            (Kind::Json, [b'{', ..]) => self.deserialize_map(visitor),
            (Kind::Json, _) if self.would_be_rounded() => Err(Mismatch::new(format!(
                "{} would be rounded in a `serde_json::Value` or under `flatten`; read it into a \
                 `String`, a `u128` or a `Box<RawValue>`",
                self.text
            ))),
            (Kind::Json, _) => Ok(self.as_json().deserialize_any(visitor)?),
        }
    }

    numbers! {
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_i128 visit_i128
        deserialize_u8 visit_u8 deserialize_u16 visit_u16 deserialize_u32 visit_u32
        deserialize_u64 visit_u64 deserialize_u128 visit_u128
        deserialize_f32 visit_f32 deserialize_f64 visit_f64
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        let truth = if self.role.is_own() { marks::flag(self) } else { marks::truth(self.text) };
        visitor.visit_bool(truth?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        match self.kind {
            Kind::Text | Kind::Cell => visitor.visit_str(self.text),
            Kind::Json if self.is_blank() => {
                Err(de::Error::invalid_type(Unexpected::Other("null"), &visitor))
            }
            Kind::Json => visitor.visit_string(json::compact(self.text)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if self.is_none() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        if name == Verbatim::REQUEST {
            let json = self.to_json();
            return Ok(Value::new(Kind::Json, &json)
                .as_json()
                .deserialize_newtype_struct(name, visitor)?);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if matches!(self.role, Role::Tags) {
            return SeqDeserializer::new(marks::tags(self)?.into_iter()).deserialize_any(visitor);
        }
        if matches!(self.kind, Kind::Cell) && self.is_blank() {
            return nested::visit_list("[]", visitor);
        }
        self.expect('[', &visitor)?;
        nested::visit_list(self.text, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        if matches!(self.kind, Kind::Cell) && self.is_blank() {
            return visitor.visit_map(Entries::new("{}")?);
        }
        self.expect('{', &visitor)?;
        visitor.visit_map(Entries::new(self.text)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        match (self.role, self.kind, self.text.as_bytes()) {
            (_, Kind::Json, [b'[', ..]) => self.deserialize_seq(visitor),
            (Role::Whole, ..) => visitor.visit_seq(SeqDeserializer::new([self].into_iter())),
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Mismatch> {
        let text = self.text.trim();
        if text.starts_with('{') {
            visitor.visit_enum(MapAccessDeserializer::new(Entries::variant(text)?))
        } else {
            visitor.visit_enum(text.into_deserializer())
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Mismatch> {
        visitor.visit_unit()
    }

    same_as!(deserialize_str: deserialize_string() deserialize_char() deserialize_identifier());
    same_as!(deserialize_any: deserialize_bytes() deserialize_byte_buf());
    same_as!(deserialize_unit: deserialize_unit_struct(&'static str));
    same_as!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));
}

impl IntoDeserializer<'_, Mismatch> for Value<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        Self { role: Role::Content, ..self }
    }
}
