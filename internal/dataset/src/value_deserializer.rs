//! Converts one value of a row to whatever type serde asks for.
//!
//! The items of a list or an object are converted in the same way, so a number keeps its digits at
//! any depth, and an error knows its path.

use std::{borrow::Cow, str::FromStr, vec};

use forge_harness_core::{
    json::{Verbatim, long_integers},
    json_tree,
};
use serde::de::{
    self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Unexpected,
    Visitor,
    value::{MapAccessDeserializer, SeqDeserializer},
};
use serde_json::value::RawValue;

use crate::{
    error::{ValueError, ValueResult},
    field::{FieldRole, FieldValue, Notation},
    marks,
    unread::{UnreadValues, ValuePlace},
};

impl<'a> FieldValue<'a> {
    /// Whether this is an integer that a `serde_json::Value` would round.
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
        !matches!(self.kind, Notation::Text) && self.is_blank()
    }

    /// A JSON deserializer that borrows nothing from the text, which the visitor may outlive.
    fn as_json(self) -> serde_json::Deserializer<serde_json::de::IoRead<&'a [u8]>> {
        serde_json::Deserializer::from_reader(self.text.as_bytes())
    }

    fn number<N: FromStr>(self, expected: &dyn de::Expected) -> ValueResult<N> {
        let text = self.text.trim();
        text.parse().map_err(|_| de::Error::invalid_value(Unexpected::Str(text), expected))
    }

    fn visit_object<'de, V: Visitor<'de>>(
        self,
        fields: Fields,
        visitor: V,
    ) -> ValueResult<V::Value> {
        if matches!(self.kind, Notation::Cell) && self.is_blank() {
            return visitor.visit_map(ObjectAccess::new("{}", None)?);
        }
        self.expect('{', &visitor)?;
        visitor.visit_map(ObjectAccess { fields, ..ObjectAccess::new(self.text, self.unread)? })
    }

    /// Checks that this is a list or an object, as `open` says, or a text that holds one.
    fn expect(self, open: char, expected: &dyn de::Expected) -> ValueResult<()> {
        if self.text.trim_start().starts_with(open) {
            return Ok(());
        }
        let example = if open == '[' { r#"["a", "b"]"# } else { r#"{"a": 1}"# };
        Err(ValueError::new(match self.kind {
            Notation::Json => format!("found {}, expected {expected}", self.text),
            Notation::Text => format!("found {:?}, expected {expected}", self.text),
            Notation::Cell => {
                format!("found {:?}, expected {expected}, in JSON such as {example}", self.text)
            }
        }))
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
            let number = self.number(&visitor)?;
            visitor.$visit(number)
        }
    )*};
}

/// Defines methods that ignore their extra arguments and forward to `$target`.
macro_rules! same_as {
    ($target:ident: $($method:ident($($ignored:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $ignored,)* visitor: V) -> ValueResult<V::Value> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for FieldValue<'_> {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        match (self.kind, self.text.as_bytes()) {
            (Notation::Text | Notation::Cell, _) => visitor.visit_str(self.text),
            (Notation::Json, [b'[', ..]) => self.deserialize_seq(visitor),
            (Notation::Json, [b'{', ..]) => self.deserialize_map(visitor),
            (Notation::Json, _) if self.would_be_rounded() => Err(ValueError::new(format!(
                "{} would be rounded in a `serde_json::Value` or under `flatten`; read it into a \
                 `String`, a `u128` or a `Box<RawValue>`",
                self.text
            ))),
            (Notation::Json, _) => Ok(self.as_json().deserialize_any(visitor)?),
        }
    }

    numbers! {
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_i128 visit_i128
        deserialize_u8 visit_u8 deserialize_u16 visit_u16 deserialize_u32 visit_u32
        deserialize_u64 visit_u64 deserialize_u128 visit_u128
        deserialize_f32 visit_f32 deserialize_f64 visit_f64
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        let value =
            if self.role.is_reserved() { marks::flag(self) } else { marks::parse_bool(self.text) };
        visitor.visit_bool(value?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        match self.kind {
            Notation::Text | Notation::Cell => visitor.visit_str(self.text),
            Notation::Json if self.is_blank() => {
                Err(de::Error::invalid_type(Unexpected::Other("null"), &visitor))
            }
            Notation::Json => visitor.visit_string(json_tree::compact(self.text)),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        if self.is_none() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        if self.is_none() { visitor.visit_unit() } else { self.deserialize_any(visitor) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> ValueResult<V::Value> {
        if name == Verbatim::REQUEST {
            let json = self.to_json();
            return Ok(FieldValue::new(Notation::Json, &json)
                .as_json()
                .deserialize_newtype_struct(name, visitor)?);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        if matches!(self.role, FieldRole::Tags) {
            return SeqDeserializer::new(marks::tags(self)?.into_iter()).deserialize_any(visitor);
        }
        if matches!(self.kind, Notation::Cell) && self.is_blank() {
            return visit_list("[]", None, visitor);
        }
        self.expect('[', &visitor)?;
        visit_list(self.text, self.unread, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        self.visit_object(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> ValueResult<V::Value> {
        match (self.role, self.kind, self.text.as_bytes()) {
            (_, Notation::Json, [b'[', ..]) => self.deserialize_seq(visitor),
            (FieldRole::Whole, ..) => visitor.visit_seq(SeqDeserializer::new([self].into_iter())),
            _ => self.visit_object(Some(fields), visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> ValueResult<V::Value> {
        let text = self.text.trim();
        if text.starts_with('{') {
            visitor
                .visit_enum(MapAccessDeserializer::new(ObjectAccess::variant(text, self.unread)?))
        } else {
            visitor.visit_enum(text.into_deserializer())
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> ValueResult<V::Value> {
        if let Some((unread, place)) = self.unread.zip(self.unlisted) {
            unread.add(place);
        }
        visitor.visit_unit()
    }

    same_as!(deserialize_str: deserialize_string() deserialize_char() deserialize_identifier());
    same_as!(deserialize_any: deserialize_bytes() deserialize_byte_buf());
    same_as!(deserialize_unit: deserialize_unit_struct(&'static str));
    same_as!(deserialize_seq: deserialize_tuple(usize) deserialize_tuple_struct(&'static str, usize));
}

impl IntoDeserializer<'_, ValueError> for FieldValue<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        Self { role: FieldRole::Content, ..self }
    }
}

fn visit_list<'de, V: Visitor<'de>>(
    list: &str,
    unread: Option<&UnreadValues>,
    visitor: V,
) -> ValueResult<V::Value> {
    let mut items = ListAccess { items: json_tree::items(list)?, read: 0, unread };
    let value = visitor.visit_seq(&mut items)?;
    match (items.items.len(), items.read) {
        (found, read) if found == read => Ok(value),
        (found, read) => Err(ValueError::new(format!("found {found} items, expected {read}"))),
    }
}

struct ListAccess<'a> {
    items: Vec<&'a RawValue>,
    read: usize,
    unread: Option<&'a UnreadValues>,
}

impl<'de> SeqAccess<'de> for ListAccess<'_> {
    type Error = ValueError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> ValueResult<Option<S::Value>> {
        let index = self.read;
        let Some(item) = self.items.get(index) else { return Ok(None) };
        self.read += 1;
        read(item, self.unread, false, seed)
            .map(Some)
            .map_err(|error| error.under(&format!("[{index}]")))
    }
}

/// The keys that a struct lists. A map has none.
type Fields = Option<&'static [&'static str]>;

struct ObjectAccess<'a> {
    fields: Fields,
    unread: Option<&'a UnreadValues>,
    rest: vec::IntoIter<(Cow<'a, str>, &'a RawValue)>,
    current: (Cow<'a, str>, &'a RawValue),
}

impl<'a> ObjectAccess<'a> {
    fn new(object: &'a str, unread: Option<&'a UnreadValues>) -> ValueResult<Self> {
        let rest = json_tree::entries(object)?.into_iter();
        Ok(Self { fields: None, unread, rest, current: ("".into(), RawValue::NULL) })
    }

    /// An object whose one key names the variant of an enum.
    fn variant(object: &'a str, unread: Option<&'a UnreadValues>) -> ValueResult<Self> {
        let entries = Self::new(object, unread)?;
        match entries.rest.len() {
            1 => Ok(entries),
            keys => Err(ValueError::new(format!("found {keys} keys, expected one: the variant"))),
        }
    }
}

impl<'de> MapAccess<'de> for ObjectAccess<'_> {
    type Error = ValueError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ValueResult<Option<S::Value>> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        let key = &self.current.0;
        seed.deserialize(FieldValue::new(Notation::Text, key)).map(Some).map_err(|it| it.under(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> ValueResult<S::Value> {
        let (key, json) = &self.current;
        let unlisted = self.fields.is_some_and(|fields| !fields.contains(&&**key));
        read(json, self.unread, unlisted, seed).map_err(|error| error.under(key))
    }
}

fn read<'de, S: DeserializeSeed<'de>>(
    json: &RawValue,
    unread: Option<&UnreadValues>,
    unlisted: bool,
    seed: S,
) -> ValueResult<S::Value> {
    let (kind, text) = Notation::unquote(json.get())?;
    let unlisted = unlisted.then(|| ValuePlace::of(json));
    seed.deserialize(FieldValue { unread, unlisted, ..FieldValue::new(kind, &text) })
}
