use forge_harness_agent::__private::CompiledSchema;
use forge_harness_core::{compiled::CompileCache, json};
use serde::Serialize;
use serde_json::Value;

use super::{
    Category, Score, ScoreError, Signature,
    custom::SimpleScorer,
    excerpt::clipped,
    json::{json_text, not_json, parse_expected},
};

const NAME: &str = "json_schema";

static SCORERS: CompileCache<SimpleScorer> = CompileCache::new();

/// The JSON in the reply fits this schema: JSON text, or anything else that is `Serialize`.
///
/// `format` is checked, and an unknown one is an error. So is a `$ref` to a file or a URL, since
/// nothing is fetched.
pub fn json_schema(schema: impl Serialize) -> SimpleScorer {
    let broken =
        |error: ScoreError| SimpleScorer::new(Signature::new(NAME), move |_| error.clone());
    json_text(&schema)
        .map_or_else(broken, |text| SCORERS.get(&text, || compile(&text).unwrap_or_else(broken)))
}

struct SchemaCheck {
    schema: CompiledSchema,
    /// The schema's own integers of over 64 bits.
    long_integers: Vec<String>,
    has_multiple_of: bool,
}

fn compile(text: &str) -> Result<SimpleScorer, ScoreError> {
    let sorted = parse_expected(text)?.to_string();
    let mut schema = serde_json::from_str(&sorted).map_err(ScoreError::bad_argument)?;
    widths_as_bounds(&mut schema);
    let schema = CompiledSchema::compile_for_check(&schema).map_err(ScoreError::bad_argument)?;
    let signature = Signature::new(NAME).in_label(&clipped(&sorted)).in_digest(&sorted);
    let long_integers = json::long_integers(text).map(String::from).collect();
    let has_multiple_of = sorted.contains("\"multipleOf\":");
    let compiled = SchemaCheck { schema, long_integers, has_multiple_of };
    Ok(SimpleScorer::new(signature, move |reply| {
        compiled.check_precision(&reply.text).map(|()| compiled.score(&reply.text))
    }))
}

/// Replaces the formats that schemars and OpenAPI give numbers, such as `uint8`, with their bounds.
fn widths_as_bounds(schema: &mut Value) {
    let keywords = match schema {
        Value::Object(keywords) => keywords,
        Value::Array(schemas) => return schemas.iter_mut().for_each(widths_as_bounds),
        _ => return,
    };
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("const" | "enum" | "default" | "examples", _) => {}
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                named.values_mut().for_each(widths_as_bounds);
            }
            (_, value) => widths_as_bounds(value),
        }
    }
    let bounds: [Value; 2] = match keywords.get("format").and_then(Value::as_str) {
        Some("int8") => [i8::MIN, i8::MAX].map(Value::from),
        Some("int16") => [i16::MIN, i16::MAX].map(Value::from),
        Some("int32") => [i32::MIN, i32::MAX].map(Value::from),
        Some("int64" | "int") => [i64::MIN, i64::MAX].map(Value::from),
        Some("int128") => [i128::MIN as f64, i128::MAX as f64].map(Value::from),
        Some("uint8") => [0, u8::MAX].map(Value::from),
        Some("uint16") => [0, u16::MAX].map(Value::from),
        Some("uint32") => [0, u32::MAX].map(Value::from),
        Some("uint64" | "uint") => [0, u64::MAX].map(Value::from),
        Some("uint128") => [0.0, u128::MAX as f64].map(Value::from),
        Some("float") => [f32::MIN, f32::MAX].map(Value::from),
        Some("double") => [f64::MIN, f64::MAX].map(Value::from),
        _ => return,
    };
    keywords.remove("format");
    for (keyword, bound) in ["minimum", "maximum"].into_iter().zip(bounds) {
        keywords.entry(keyword).or_insert(bound);
    }
}

impl SchemaCheck {
    /// Refuses a reply whose result could turn on the validator rounding integers of over 64 bits.
    fn check_precision(&self, text: &str) -> Result<(), ScoreError> {
        let rounded = |integer: &str| serde_json::from_str::<f64>(integer).unwrap_or(f64::INFINITY);
        let are_confused =
            |a: &str, b: &str| a != b && (rounded(a) / rounded(b) - 1.0).abs() < 1e-15;
        if self.long_integers.is_empty() && !self.has_multiple_of {
            return Ok(());
        }
        let mut found = json::find(text).into_iter().flat_map(|it| json::long_integers(it.get()));
        let doubtful = found.find(|found| {
            self.has_multiple_of || self.long_integers.iter().any(|own| are_confused(own, found))
        });
        doubtful.map_or(Ok(()), |integer| {
            Err(ScoreError::bad_argument(format!(
                "a schema can't judge {} exactly, as it has over 64 bits; `json_fields` can",
                clipped(integer)
            )))
        })
    }

    fn score(&self, text: &str) -> Score {
        let found: Value = match json::parse(text) {
            Ok(found) => found,
            Err(error) => return not_json(&error),
        };
        let Some(violation) = self.schema.violations(&found, 1).pop() else {
            return Score::pass("fits");
        };
        let category = match (violation.keyword.as_str(), violation.path.as_str()) {
            ("required", _) => Category::MissingField,
            (_, "$") => Category::BadFormat,
            _ => Category::WrongField,
        };
        Score::fail(violation.to_string()).diagnosed(category)
    }
}
