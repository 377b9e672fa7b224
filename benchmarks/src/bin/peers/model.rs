//! The one loopback model that every program asks. It keeps nothing, so that it stays small.

use std::{net::Ipv4Addr, thread, time::Duration};

use anyhow::Result;
use axum::{Json, Router, extract::Path, routing::post, serve::ListenerExt};
use forge_harness_core::Digest;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpListener, runtime};

/// How it answers, which is a part of its URL.
#[derive(Clone, Copy, Debug, Deserialize)]
pub enum Manner {
    AtOnce,
    /// After 200 ms, or 2 s for 2% of the requests.
    Slowly,
    /// With 40 KB.
    AtLength,
}

pub struct Model {
    port: u16,
}

impl Model {
    /// It serves until the process ends.
    pub fn start() -> Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let port = listener.local_addr()?.port();
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let routes = Router::new().route("/{manner}/chat/completions", post(complete));
        thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
        Ok(Self { port })
    }

    pub fn url(&self, manner: Manner) -> String {
        format!("http://127.0.0.1:{}/{manner:?}", self.port)
    }
}

pub fn answer(question: &str) -> String {
    format!("The answer to {question} is 42.")
}

#[derive(Deserialize)]
struct Request {
    model: String,
    messages: [Message; 1],
}

#[derive(Deserialize)]
struct Message {
    content: String,
}

async fn complete(Path(manner): Path<Manner>, Json(request): Json<Request>) -> Json<Value> {
    let Request { model, messages: [Message { content: question }] } = request;
    let mut text = answer(&question);
    match manner {
        Manner::AtOnce => {}
        Manner::Slowly => {
            // The same requests are slow for every program, in whatever order it sends them.
            let seed = u64::from_str_radix(&Digest::of(&model).and(&question).to_string(), 16);
            let slow = seed.is_ok_and(|seed| seed.is_multiple_of(50));
            tokio::time::sleep(Duration::from_millis(if slow { 2000 } else { 200 })).await;
        }
        Manner::AtLength => text.insert_str(0, &"Let me think about it.\n".repeat(40_000 / 23)),
    }
    let message = json!({"role": "assistant", "content": text});
    Json(json!({
        "id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 12, "completion_tokens": 9, "total_tokens": 21},
    }))
}
