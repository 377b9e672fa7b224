//! Converts TOML to JSON.

use ::toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::aligned_json::AlignedJson;
use crate::{DatasetError, error::Result, file::LineFinder};

pub fn to_json(text: &str) -> Result<String> {
    let mut lines = LineFinder::new(text);
    let table = DeTable::parse(text).map_err(|error| {
        let fault = DatasetError::new(format!("not valid TOML: {}", error.message()));
        match error.span() {
            Some(span) => fault.at(lines.at(span.start)),
            None => fault,
        }
    })?;
    let mut converter = TomlConverter { source: text, lines, json: AlignedJson::default() };
    converter.table(table.get_ref())?;
    Ok(converter.json.text)
}

/// The parser limits how deep values nest, which bounds the recursion here.
struct TomlConverter<'a> {
    source: &'a str,
    lines: LineFinder<'a>,
    json: AlignedJson,
}

impl TomlConverter<'_> {
    fn table(&mut self, table: &DeTable<'_>) -> Result<()> {
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(key, _)| key.span().start);
        self.json.text.push('{');
        for (key, value) in entries {
            self.json.key(key.get_ref());
            self.value(value)?;
        }
        self.json.text.push('}');
        Ok(())
    }

    fn value(&mut self, value: &Spanned<DeValue<'_>>) -> Result<()> {
        let line = self.lines.at(value.span().start);
        self.json.go_to(line);
        match value.get_ref() {
            DeValue::String(text) => self.json.string(text),
            DeValue::Integer(number) if number.radix() == 10 => self.decimal(number.as_str()),
            DeValue::Integer(number) => {
                let number = u128::from_str_radix(number.as_str(), number.radix());
                self.decimal(&number.map_err(|e| DatasetError::new(e).at(line))?.to_string());
            }
            DeValue::Float(number) => self.decimal(number.as_str()),
            DeValue::Boolean(value) => self.json.text += if *value { "true" } else { "false" },
            DeValue::Datetime(_) => self.json.string(&self.source[value.span()]),
            DeValue::Table(table) => self.table(table)?,
            DeValue::Array(items) => {
                self.json.text.push('[');
                for item in items.iter() {
                    self.json.separate();
                    self.value(item)?;
                }
                self.json.text.push(']');
            }
        }
        Ok(())
    }

    fn decimal(&mut self, digits: &str) {
        self.json.number_or_string(digits.trim_start_matches('+'));
    }
}
