//! The tokens of a call, as any protocol reports them.

use forge_harness_core::Usage;
use serde::Deserialize;
use serde_json::Value;

use super::Completion;
use crate::calls::Price;

/// Tokens, by their price.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tokens {
    fresh: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
}

impl Tokens {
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
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    input_tokens_details: Option<Details>,
    total_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    /// A number of dollars at OpenRouter, and other things elsewhere.
    #[serde(default)]
    cost: Value,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
}

impl Completion {
    /// Takes in a report of usage. A stream sends several, each with some of the counts.
    pub(super) fn count(&mut self, report: Option<UsageReport>) {
        let Some(report) = report else { return };
        self.call.cost = report.cost.as_f64().filter(|cost| *cost >= 0.0).or(self.call.cost);
        let input = report.prompt_tokens.or(report.input_tokens);
        let output = report.completion_tokens.or(report.output_tokens);
        if input.or(output).is_none() {
            return;
        }
        let tokens = self.tokens.get_or_insert_default();

        // OpenAI counts the tokens of its prompt cache within the input, and Anthropic beside it.
        let within = report.prompt_tokens.is_some() || report.input_tokens_details.is_some();
        let cache =
            report.prompt_tokens_details.or(report.input_tokens_details).unwrap_or_default();
        tokens.cache_read =
            cache.cached_tokens.or(report.cache_read_input_tokens).unwrap_or(tokens.cache_read);
        let written = cache.cache_write_tokens.or(report.cache_creation_input_tokens);
        tokens.cache_write = written.unwrap_or(tokens.cache_write);
        let cached = if within { tokens.cache_read.saturating_add(tokens.cache_write) } else { 0 };
        tokens.fresh = input.map_or(tokens.fresh, |input| input.saturating_sub(cached));

        // Most servers count reasoning within the output. xAI and Gemini count it beside.
        let output = output.unwrap_or(tokens.output);
        let reasoning = report.completion_tokens_details.and_then(|it| it.reasoning_tokens);
        let beside = reasoning.filter(|reasoning| *reasoning > output).unwrap_or(0);
        let rest = input.and(report.total_tokens).unwrap_or(0).saturating_sub(tokens.input());
        tokens.output = rest.max(output.saturating_add(beside));
        self.call.usage = Some(Usage { input: tokens.input(), output: tokens.output });
    }
}
