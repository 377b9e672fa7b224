//! The tokens of a call, as any protocol reports them, and their cost.

use std::{sync::Once, thread, time::Instant};

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use serde::Deserialize;
use serde_json::Value;

use super::Endpoint;
use crate::calls::{Price, Scope};

/// A call's tokens, split by the price that applies to them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TokenCounts {
    fresh: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl TokenCounts {
    pub fn input(self) -> u64 {
        self.fresh.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn cost(self, price: Price) -> f64 {
        let millionths = self.fresh as f64 * price.input
            + self.cache_read as f64 * price.cache_read.unwrap_or(price.input)
            + self.cache_write as f64 * price.cache_write.unwrap_or(price.input)
            + self.output as f64 * price.output;
        millionths / 1e6
    }
}

/// The `usage` of any protocol.
#[derive(Deserialize)]
pub(super) struct UsageReport {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    prompt_tokens_details: Option<TokenDetails>,
    completion_tokens_details: Option<TokenDetails>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<TokenDetails>,
    total_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    /// A number of dollars at OpenRouter, and other things elsewhere.
    #[serde(default)]
    cost: Value,
}

#[derive(Default, Deserialize)]
struct TokenDetails {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl UsageReport {
    /// The cost that the provider states, if it does.
    pub fn cost(&self) -> Option<f64> {
        self.cost.as_f64().filter(|cost| *cost >= 0.0)
    }

    /// `tokens` with this report's counts, or `None` if it has none. A stream sends several reports,
    /// each with only some of the counts.
    pub fn update(self, mut tokens: TokenCounts) -> Option<TokenCounts> {
        let input = self.prompt_tokens.or(self.input_tokens);
        let output = self.completion_tokens.or(self.output_tokens);
        input.or(output)?;

        // OpenAI includes cached tokens in the input count, and Anthropic reports them apart.
        let within = self.prompt_tokens.is_some() || self.input_tokens_details.is_some();
        let cache = self.prompt_tokens_details.or(self.input_tokens_details).unwrap_or_default();
        tokens.cache_read =
            cache.cached_tokens.or(self.cache_read_input_tokens).unwrap_or(tokens.cache_read);
        let written = cache.cache_write_tokens.or(self.cache_creation_input_tokens);
        tokens.cache_write = written.unwrap_or(tokens.cache_write);
        let cached = if within { tokens.cache_read.saturating_add(tokens.cache_write) } else { 0 };
        tokens.fresh = input.map_or(tokens.fresh, |input| input.saturating_sub(cached));

        // Most servers include reasoning in the output count. xAI and Gemini report it apart.
        let output = output.unwrap_or(tokens.output);
        let reasoning = self.completion_tokens_details.and_then(|it| it.reasoning_tokens);
        let beside = reasoning.filter(|reasoning| *reasoning > output).unwrap_or(0);
        let rest = input.and(self.total_tokens).unwrap_or(0).saturating_sub(tokens.input());
        tokens.output = rest.max(output.saturating_add(beside));
        Some(tokens)
    }
}

/// Starts to load the `genai-prices` table on another thread, so that it is ready when the reply
/// arrives. That takes a while, so it is done only for a model that may be in it.
pub(super) fn load_list_prices(endpoint: &Endpoint, model: &str) {
    static STARTED: Once = Once::new();
    if may_be_listed(endpoint, model) {
        // Without the thread, the first look-up reads it.
        STARTED.call_once(|| drop(thread::Builder::new().spawn(Calculator::bundled)));
    }
}

/// The list price of these tokens in dollars, at the standard rate.
pub(super) fn list_price(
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
        let tokens = TokenCounts { output: 1000, ..TokenCounts::default() };
        let at =
            |url, model| list_price(&Endpoint::new(url).unwrap(), model, tokens, &Scope::current());
        assert!(
            at("https://api.groq.com/openai/v1", "openai/gpt-oss-20b").is_some_and(|it| it > 0.0)
        );
        assert!(at("https://gateway.example/v1", "gpt-5.4").is_some_and(|it| it > 0.0));
        for open in ["gpt-oss-20b", "mistral-small-latest", "deepseek-chat"] {
            assert_eq!(at("https://gpu.example/v1", open), None, "{open}");
        }
    }
}
