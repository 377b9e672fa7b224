use forge_harness_core::json;
use serde::de::DeserializeOwned;

use crate::{
    ProviderError, ProviderErrorKind as Kind,
    wire::{Completion, errors},
};

/// How much of a reply has been decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DecodeStage {
    Empty,
    Started,
    /// The answer is whole, though its usage may still follow.
    Finished,
    /// Nothing more will come.
    Closed,
}

/// Reads the replies of one protocol into a [`Completion`].
pub(super) trait ProtocolReader: Send {
    /// Reads a reply that is not streamed.
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError>;

    fn event(&mut self, data: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError>;

    /// Adds what could not be known before the end.
    fn finish(&mut self, _into: &mut Completion) {}
}

/// Parses a body or an event, and names the field that does not fit.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, ProviderError> {
    json::from_str(json).map_err(|error| {
        if error.is_eof() {
            return ProviderError::new(Kind::Network, "the reply was cut off");
        }
        // Tracking the path is slow, so it is done only after an error.
        let mut again = serde_json::Deserializer::from_str(json);
        let message = match serde_path_to_error::deserialize::<_, T>(&mut again) {
            Err(named) if error.is_data() => format!("can't read the reply: {named}"),
            _ => format!("the reply is no JSON: {}", errors::excerpt(json)),
        };
        ProviderError::new(Kind::Malformed, message)
    })
}
