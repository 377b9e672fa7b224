//! Lists and objects inside a row. What they hold is read as any other [`Value`], so a number deep
//! in one keeps its digits too, and an error knows its path.

use std::{borrow::Cow, vec};

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    json,
    mismatch::Mismatch,
    value::{Kind, Value},
};

pub(super) fn visit_list<'de, V: Visitor<'de>>(
    list: &str,
    visitor: V,
) -> Result<V::Value, Mismatch> {
    let mut items = Items { items: json::items(list)?, read: 0 };
    let value = visitor.visit_seq(&mut items)?;
    match (items.items.len(), items.read) {
        (found, read) if found == read => Ok(value),
        (found, read) => Err(Mismatch::new(format!("found {found} items, expected {read}"))),
    }
}

struct Items<'a> {
    items: Vec<&'a RawValue>,
    read: usize,
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        let index = self.read;
        let Some(item) = self.items.get(index) else { return Ok(None) };
        self.read += 1;
        read(item, seed).map(Some).map_err(|mismatch| mismatch.under(&format!("[{index}]")))
    }
}

pub(super) struct Entries<'a> {
    rest: vec::IntoIter<(Cow<'a, str>, &'a RawValue)>,
    current: (Cow<'a, str>, &'a RawValue),
}

impl<'a> Entries<'a> {
    pub fn new(object: &'a str) -> Result<Self, Mismatch> {
        Ok(Self { rest: json::entries(object)?.into_iter(), current: ("".into(), RawValue::NULL) })
    }

    /// An object whose one key names the variant of an enum.
    pub fn variant(object: &'a str) -> Result<Self, Mismatch> {
        let entries = Self::new(object)?;
        match entries.rest.len() {
            1 => Ok(entries),
            keys => Err(Mismatch::new(format!("found {keys} keys, expected one: the variant"))),
        }
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Mismatch> {
        let Some(entry) = self.rest.next() else { return Ok(None) };
        self.current = entry;
        seed.deserialize(Value::new(Kind::Text, &self.current.0)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Mismatch> {
        read(self.current.1, seed).map_err(|mismatch| mismatch.under(&self.current.0))
    }
}

fn read<'de, S: DeserializeSeed<'de>>(json: &RawValue, seed: S) -> Result<S::Value, Mismatch> {
    let (kind, text) = json::unquote(json.get())?;
    seed.deserialize(Value::new(kind, &text))
}
