//! A server between an agent's own client and its model. It speaks OpenAI's chat, responses and
//! embeddings and Anthropic's messages, and sends each call the way that an
//! [`LlmAgent`](crate::LlmAgent)'s go: cached, retried, paid from the budget and recorded.
//!
//! Child agents are pointed at it unasked, an agent in the process asks
//! [`Turn::proxy`](crate::Turn::proxy) for its [`Address`], and [`Standalone`] runs it outside tests.

mod address;
mod call;
mod guarded;
mod lane;
mod respond;
mod serve;
mod session;
mod standalone;
mod thinking;
mod token;
mod upstream;
pub(crate) mod warning;

pub use address::Address;
pub(crate) use lane::{Lane, Open};
pub(crate) use session::Layers;
pub use standalone::{Serving, Standalone};
pub use upstream::Upstream;
