//! JSON Schema validation, for the rules and for the harness's `json_schema` scorer.

use std::fmt;

use serde_json::Value;

/// A compiled JSON Schema. Cheap to clone.
#[derive(Clone, Debug)]
pub struct CompiledSchema(engine::Compiled);

impl CompiledSchema {
    /// Compiles a schema, or finds it among those that this process has compiled. A `$ref` to a
    /// URL or a file is never followed, and `format` is checked.
    ///
    /// # Errors
    ///
    /// When the schema is not valid, refers to another document, or the `json-schema` feature is off.
    pub fn compile(schema: &Value) -> Result<Self, SchemaError> {
        engine::compile(schema, UnknownFormats::Ignored).map(Self)
    }

    /// Like [`compile`](Self::compile), but refuses a `format` that nothing checks. In a tool's
    /// schema such a format is advice to the model; in a check it would pass any text.
    pub fn compile_for_check(schema: &Value) -> Result<Self, SchemaError> {
        engine::compile(schema, UnknownFormats::Refused).map(Self)
    }

    /// The first `limit` ways in which `value` breaks the schema.
    pub fn violations(&self, value: &Value, limit: usize) -> Vec<Violation> {
        engine::violations(&self.0, value, limit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum UnknownFormats {
    Ignored,
    Refused,
}

/// One way in which a value breaks a schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// Where, such as `$.flights[0].date`.
    pub path: String,
    /// The keys and indexes that lead to the value, or to where a missing one belongs.
    pub steps: Vec<String>,
    /// The schema's keyword, such as `required`.
    pub keyword: String,
    /// What is wrong there.
    pub why: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.why)
    }
}

/// A schema can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// It is not a schema, or not a whole one.
    #[error("the JSON Schema is not valid: {0}")]
    Invalid(String),
    /// This build can't check schemas.
    #[error("turn on the `json-schema` feature, or leave schemas out with `without_schemas()`")]
    FeatureOff,
}

#[cfg(feature = "json-schema")]
mod engine {
    use std::sync::{Arc, OnceLock};

    use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
    use serde_json::{Value, json};

    use super::{SchemaError, UnknownFormats, Violation};
    use forge_harness_core::compiled::CompileCache;

    /// A longer value is named by its path alone, which keeps nudges short.
    const QUOTED: usize = 80;

    /// Formats that came after draft 7, which zod and others write with them all the same.
    const LATER_FORMATS: [&str; 2] = ["uuid", "duration"];

    pub type Compiled = Arc<Validator>;

    pub fn compile(schema: &Value, unknown: UnknownFormats) -> Result<Compiled, SchemaError> {
        static COMPILED: CompileCache<Result<Compiled, SchemaError>> = CompileCache::new();
        COMPILED.get(&format!("{unknown:?}{schema}"), || {
            // `offline` holds even where another crate turns on jsonschema's resolvers.
            let mut options = jsonschema::options()
                .offline()
                .should_validate_formats(true)
                .should_ignore_unknown_formats(unknown == UnknownFormats::Ignored);
            for format in LATER_FORMATS {
                options = options.with_format(format, as_in_latest_draft(format));
            }
            let invalid = |error| {
                // The library's advice is about its own options, which a user can't reach.
                let why = violation(schema, &error).to_string();
                let advice = "Adjust configuration to ignore unrecognized formats";
                SchemaError::Invalid(why.replace(advice, "Nothing would check it; use `pattern`"))
            };
            options.build(schema).map(Arc::new).map_err(invalid)
        })
    }

    fn as_in_latest_draft(format: &'static str) -> impl Fn(&str) -> bool {
        let validator = OnceLock::new();
        move |text| {
            let options = || jsonschema::options().should_validate_formats(true);
            let validator = validator.get_or_init(|| options().build(&json!({"format": format})));
            validator.as_ref().is_ok_and(|validator| validator.is_valid(&text.into()))
        }
    }

    pub fn violations(schema: &Compiled, value: &Value, limit: usize) -> Vec<Violation> {
        if schema.is_valid(value) {
            return Vec::new();
        }
        schema.iter_errors(value).take(limit).map(|error| violation(value, &error)).collect()
    }

    fn violation(root: &Value, error: &ValidationError<'_>) -> Violation {
        let why = match error.instance().to_string().len() {
            ..=QUOTED => error.to_string(),
            _ => error.masked_with("the value").to_string(),
        };
        let pointer = error.instance_path().as_str().split('/').skip(1);
        let mut steps: Vec<_> =
            pointer.map(|it| it.replace("~1", "/").replace("~0", "~")).collect();
        let path = path(root, &steps);
        if let ValidationErrorKind::Required { property } = error.kind() {
            steps.extend(property.as_str().map(String::from));
        }
        Violation { path, steps, keyword: error.kind().keyword().into(), why }
    }

    /// A JSON pointer does not tell the key `0` from the index 0, so the value has to.
    fn path(mut value: &Value, steps: &[String]) -> String {
        let mut path = String::from("$");
        for key in steps {
            let plain = !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
            let (shown, next) = match key.parse::<usize>() {
                Ok(index) if value.is_array() => (format!("[{index}]"), &value[index]),
                _ if plain => (format!(".{key}"), &value[key]),
                _ => (format!("[{key:?}]"), &value[key]),
            };
            path.push_str(&shown);
            value = next;
        }
        path
    }
}

#[cfg(not(feature = "json-schema"))]
mod engine {
    use serde_json::Value;

    use super::{SchemaError, UnknownFormats, Violation};

    /// Without the feature no schema can be compiled, so no value passes unchecked.
    pub type Compiled = std::convert::Infallible;

    pub fn compile(_: &Value, _: UnknownFormats) -> Result<Compiled, SchemaError> {
        Err(SchemaError::FeatureOff)
    }

    pub fn violations(schema: &Compiled, _: &Value, _: usize) -> Vec<Violation> {
        match *schema {}
    }
}
