//! The prices that providers publish, from the table in the `genai-prices` crate. Reading the table
//! takes a while, so that is done only for a model that may be in it.

use std::{sync::Once, thread, time::Instant};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};

use super::{Endpoint, usage::TokenCounts};
use crate::calls::Scope;

/// Starts to load the table on another thread, so that it is ready when the reply arrives.
pub(super) fn prepare(endpoint: &Endpoint, model: &str) {
    static STARTED: Once = Once::new();
    if may_be_listed(endpoint, model) {
        // Without the thread, the first look-up reads it.
        STARTED.call_once(|| drop(thread::Builder::new().spawn(Calculator::bundled)));
    }
}

/// The list price of these tokens in dollars, at the standard rate.
pub(super) fn cost(
    endpoint: &Endpoint,
    model: &str,
    tokens: TokenCounts,
    scope: &Scope,
) -> Option<f64> {
    if !may_be_listed(endpoint, model) {
        return None;
    }
    // Waiting for the table is no part of the agent's latency.
    let _waiting = scope.clock().wait(Instant::now());
    let usage = Usage::from([
        (UsageKey::INPUT_TOKENS, tokens.input() as f64),
        (UsageKey::CACHE_READ_TOKENS, tokens.cache_read as f64),
        (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_write as f64),
        (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
    ]);
    let (table, url) = (Calculator::bundled(), endpoint.to_string());
    let price = |request| table.calculate(&request).ok();
    let at_host = || price(PriceRequest::new(model, &usage).with_provider_api_url(&url));
    let at_maker = || price(PriceRequest::new(model, &usage).with_provider_id(maker(model)?));
    let hosted = if endpoint.is_loopback() { None } else { at_host() };
    hosted.or_else(at_maker).map(|price| price.total_price)
}

fn may_be_listed(endpoint: &Endpoint, model: &str) -> bool {
    !endpoint.is_loopback() || maker(model).is_some()
}

/// The provider whose price applies to a proprietary model behind a gateway. A model with open
/// weights has none, since it may run anywhere.
fn maker(model: &str) -> Option<&'static str> {
    match model.as_bytes() {
        _ if model.starts_with("claude-") => Some("anthropic"),
        [b'g', b'p', b't', b'-', b'0'..=b'9', ..] | [b'o', b'0'..=b'9', ..] => Some("openai"),
        _ if model.starts_with("text-embedding-") => Some("openai"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is sent: the addresses are only looked at.
    #[test]
    fn an_open_model_has_the_price_of_its_host_and_none_at_an_unknown_one() {
        let mut tokens = TokenCounts::default();
        tokens.output = 1000;
        let at = |url, model| cost(&Endpoint::new(url).unwrap(), model, tokens, &Scope::current());
        assert!(
            at("https://api.groq.com/openai/v1", "openai/gpt-oss-20b").is_some_and(|it| it > 0.0)
        );
        assert!(at("https://gateway.example/v1", "gpt-5.4").is_some_and(|it| it > 0.0));
        for open in ["gpt-oss-20b", "mistral-small-latest", "deepseek-chat"] {
            assert_eq!(at("https://gpu.example/v1", open), None, "{open}");
        }
    }
}
