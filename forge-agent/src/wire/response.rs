use forge_harness_core::{ModelCall, Usage};

use super::{Completion, Decoder, Listener, Protocol, errors};
use crate::ProviderError;

/// A model's reply.
#[derive(Clone, Debug)]
pub struct ModelResponse {
    /// The body as the server sent it: JSON, or a whole stream of events.
    pub body: String,
    /// Whether the body is a stream.
    pub streamed: bool,
    /// The decoded body.
    pub completion: Completion,
    /// The content filter's error, if it refused the prompt and so there is no reply.
    pub(super) filter: Option<ProviderError>,
}

impl ModelResponse {
    pub(super) fn decoded(
        decoder: Decoder,
        listener: &mut Listener,
    ) -> Result<Self, ProviderError> {
        let streamed = decoder.is_stream();
        let (completion, body) = decoder.finish(listener)?;
        Ok(Self { body, streamed, completion, filter: None })
    }

    /// A filter's refusal is the provider's answer to the prompt, so it is recorded and cached as one.
    pub(super) fn filtered(error: ProviderError) -> Self {
        let mut completion = Completion::default();
        completion.refuse(error.message());
        (completion.call.usage, completion.call.cost) = (Some(Usage::default()), Some(0.0));
        Self { body: errors::stored(&error), streamed: false, completion, filter: Some(error) }
    }

    /// Reads a body from the call cache. What the body does not tell is taken from the stored call.
    pub(super) fn cached(
        protocol: Protocol,
        ModelCall { cost, latency, warnings, refusal, .. }: ModelCall,
        body: &str,
        listener: &mut Listener,
    ) -> Result<Self, ProviderError> {
        let mut response = match refusal.and_then(|_| errors::restored(body)) {
            Some(error) => Self::filtered(error),
            None => {
                let mut decoder = Decoder::new(protocol);
                decoder.push(body.as_bytes(), listener)?;
                Self::decoded(decoder, listener)?
            }
        };
        let call = &mut response.completion.call;
        (call.cached, call.cost, call.latency, call.warnings) = (true, cost, latency, warnings);
        Ok(response)
    }
}
