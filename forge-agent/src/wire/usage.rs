//! The tokens of a call, as any protocol reports them.

use serde::Deserialize;
use serde_json::Value;

use crate::calls::Price;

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
