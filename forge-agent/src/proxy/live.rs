//! Passes a stream on to the client as it arrives.

use futures_util::{StreamExt, stream};
use hyper::Response;
use tokio::{sync::mpsc, task::JoinSet};

use super::respond::{self, EVENTS, ErrorResponse, JSON};
use crate::{
    ProviderError, ProviderErrorKind, Token,
    calls::Scope,
    server::Body,
    wire::{ModelRequest, StreamUpdate},
};

enum StreamPiece {
    Event(String),
    /// The server answered without a stream.
    Json(String),
    Failed(ProviderError),
}

pub(super) async fn relay(
    request: ModelRequest,
    scope: Scope,
) -> Result<Response<Body>, ErrorResponse> {
    let (sender, mut pieces) = mpsc::unbounded_channel();
    let cut = || ProviderError::new(ProviderErrorKind::Network, "the model's stream broke off");
    // Dropping the set cancels the call: when the client leaves, and after a broken stream, which a
    // retry would repeat.
    let mut sending = JoinSet::new();
    sending.spawn(async move {
        let send = |piece| drop(sender.send(piece));
        let mut listener = |update: StreamUpdate<'_>| match update {
            StreamUpdate::Event(event) => send(StreamPiece::Event(event.to_string())),
            StreamUpdate::Token(Token::Restart) => send(StreamPiece::Failed(cut())),
            StreamUpdate::Token(Token::Text(_)) => {}
        };
        match request.send(&scope, &mut listener).await {
            Ok(response) if response.streamed => {}
            Ok(response) => send(StreamPiece::Json(response.body)),
            Err(error) => send(StreamPiece::Failed(error)),
        }
    });
    let first = match pieces.recv().await.ok_or_else(cut)? {
        StreamPiece::Event(first) => first,
        StreamPiece::Json(body) => return Ok(respond::whole(JSON, body)),
        StreamPiece::Failed(error) => return Err(error.into()),
    };
    let rest = stream::unfold(Some((pieces, sending)), |state| async {
        let (mut pieces, sending) = state?;
        // Events that have arrived together leave together.
        let (mut text, mut next) = (String::new(), Some(pieces.recv().await?));
        while let Some(piece) = next {
            match piece {
                StreamPiece::Event(more) | StreamPiece::Json(more) => text += &more,
                StreamPiece::Failed(error) => {
                    return Some((text + &ErrorResponse::from(error).event().to_string(), None));
                }
            }
            next = pieces.try_recv().ok();
        }
        Some((text, Some((pieces, sending))))
    });
    Ok(respond::streamed(EVENTS, stream::iter([first]).chain(rest)))
}
