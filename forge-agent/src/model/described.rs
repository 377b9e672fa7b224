//! A model as settings, checks and suites in files describe it.

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};
use serde_json::{Map, Value};

use super::{Model, Provider};

/// A judge's model: its name alone, or an object with these keys.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct ModelDescription {
    /// Its name.
    pub model: String,
    /// The service that hosts it.
    pub provider: Option<Provider>,
    /// Its address, in place of the provider's.
    pub base_url: Option<String>,
    /// Fields of the request, such as `temperature`.
    #[serde(default)]
    pub parameters: Map<String, Value>,
    /// More instructions for a judge.
    pub guidance: Option<String>,
}

impl ModelDescription {
    /// The model, without the guidance.
    pub fn to_model(&self) -> Model {
        let model = self.provider.into_iter().fold(Model::new(&self.model), Model::provider);
        let model = self.base_url.iter().fold(model, Model::base_url);
        self.parameters.iter().fold(model, |model, (name, it)| model.parameter(name, it.clone()))
    }
}

impl<'de> Deserialize<'de> for ModelDescription {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrObject)
    }
}

struct NameOrObject;

impl<'de> Visitor<'de> for NameOrObject {
    type Value = ModelDescription;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a model's name, or an object with `model`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(ModelDescription { model: name.into(), ..ModelDescription::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        ModelDescription::deserialize(MapAccessDeserializer::new(map))
    }
}
