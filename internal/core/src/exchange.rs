//! The requests that a trial sent to models, and their replies.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::ModelCall;

/// A request is stored as an edit of one of this many before it. An agent and a simulated user take
/// turns, so the last one alone would not do.
const RECENT: usize = 3;

/// One request to a model, and its reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// Where it went.
    pub address: String,
    /// Whether it was not the agent's, but such as a judge's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub auxiliary: bool,
    /// The request's body.
    pub request: String,
    /// The reply's body: JSON, or a whole stream of events.
    pub reply: String,
    /// The call's tokens, cost and latency.
    pub call: ModelCall,
}

/// A trial's exchanges, in order. Each request of a conversation repeats the one before, so only
/// what is new in it is kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchanges(Vec<PackedExchange>);

/// An exchange whose request lacks the start and the end that it shares with an earlier one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct PackedExchange {
    /// How many requests back that is, from 0, and how many bytes of its start and end are shared.
    like: [usize; 3],
    #[serde(flatten)]
    rest: Exchange,
}

impl Exchanges {
    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many of them are the agent's own.
    pub fn of_agent(&self) -> usize {
        self.0.iter().filter(|it| !it.rest.auxiliary).count()
    }

    /// The exchanges, with whole requests.
    pub fn iter(&self) -> impl Iterator<Item = Exchange> {
        self.after("")
    }

    /// The same for exchanges that were packed [after](ExchangePacker::after) this request.
    pub fn after(&self, request: &str) -> impl Iterator<Item = Exchange> + use<'_> {
        let mut recent = VecDeque::from([request.to_owned()]);
        self.0.iter().map_while(move |PackedExchange { like: [back, start, end], rest }| {
            let like = recent.get(*back)?;
            let (start, end) = (like.get(..*start)?, like.get(like.len().checked_sub(*end)?..)?);
            let request = [start, &rest.request, end].concat();
            recent.push_front(request.clone());
            recent.truncate(RECENT);
            Some(Exchange { request, ..rest.clone() })
        })
    }
}

impl FromIterator<Exchange> for Exchanges {
    fn from_iter<I: IntoIterator<Item = Exchange>>(exchanges: I) -> Self {
        ExchangePacker::after("").pack(exchanges)
    }
}

/// Makes [`Exchanges`], one at a time.
#[derive(Debug)]
pub struct ExchangePacker {
    packed: Exchanges,
    /// The latest requests, the last one first.
    recent: VecDeque<String>,
}

impl ExchangePacker {
    /// A packer of exchanges whose first requests may resemble this one.
    pub fn after(request: &str) -> Self {
        Self { packed: Exchanges::default(), recent: [request.to_owned()].into() }
    }

    /// Adds the next exchange.
    pub fn push(&mut self, mut exchange: Exchange) {
        let whole = std::mem::take(&mut exchange.request);
        let shared = self.recent.iter().map(|earlier| shared_ends(earlier, &whole)).zip(0..);
        let ((start, end), back) =
            shared.max_by_key(|((start, end), _)| start + end).unwrap_or_default();
        exchange.request = whole[start..whole.len() - end].into();
        self.packed.0.push(PackedExchange { like: [back, start, end], rest: exchange });
        self.recent.push_front(whole);
        self.recent.truncate(RECENT);
    }

    /// Adds the last exchanges, and returns all.
    pub fn pack(mut self, last: impl IntoIterator<Item = Exchange>) -> Exchanges {
        last.into_iter().for_each(|exchange| self.push(exchange));
        self.packed
    }
}

/// How many bytes two texts have in common at their start, and then at their end.
pub fn shared_ends(a: &str, b: &str) -> (usize, usize) {
    // Whole blocks are compared by `memcmp`, which is fast in a debug build too.
    const BLOCK: usize = 256;
    fn same<T: PartialEq>(a: impl Iterator<Item = T>, b: impl Iterator<Item = T>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).count()
    }
    let (x, y) = (a.as_bytes(), b.as_bytes());
    let blocks = BLOCK * same(x.chunks_exact(BLOCK), y.chunks_exact(BLOCK));
    let start = a.floor_char_boundary(blocks + same(x[blocks..].iter(), y[blocks..].iter()));
    let (x, y) = (&x[start..], &y[start..]);
    let blocks = BLOCK * same(x.rchunks_exact(BLOCK), y.rchunks_exact(BLOCK));
    let (x, y) = (&x[..x.len() - blocks], &y[..y.len() - blocks]);
    let end = blocks + same(x.iter().rev(), y.iter().rev());
    (start, a.len() - a.ceil_char_boundary(a.len() - end))
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn asking(request: String) -> Exchange {
        Exchange { request, ..Exchange::default() }
    }

    #[test]
    fn a_conversation_takes_space_in_proportion_to_its_length() {
        let turn = |turns: usize| asking(format!("[{}] tools", "a message, ".repeat(turns)));
        let stored = |turns| serde_json::to_vec(&Exchanges::from_iter((0..turns).map(turn)));
        assert!(stored(1000).unwrap().len() < stored(100).unwrap().len() * 11);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn requests_come_back_whole(
            first in "[aéè]{0,4}",
            requests in vec(("[aéèҩ]{0,4}", 0..3usize, "[aéèҩ]{0,4}"), 0..6),
        ) {
            let text = |(start, blocks, end)| format!("{start}{}{end}", "é".repeat(150 * blocks));
            let all: Vec<_> = requests.into_iter().map(text).map(asking).collect();
            let json = serde_json::to_string(&ExchangePacker::after(&first).pack(all.clone()))?;
            let read: Exchanges = serde_json::from_str(&json)?;
            prop_assert_eq!(Vec::from_iter(read.after(&first)), all);
        }
    }
}
