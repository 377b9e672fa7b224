//! A model's reply reads the same however its bytes are split, and as the proxy passes it on.

#![no_main]

use forge_harness::agent::{
    __private::{Decoder, SseEvent, StreamUpdate},
    Message, Protocol, ProviderErrorKind,
};
use libfuzzer_sys::fuzz_target;

#[derive(Debug, PartialEq)]
struct Read {
    events: Vec<SseEvent>,
    ended: Result<Message, ProviderErrorKind>,
}

fn read<'a>(protocol: Protocol, chunks: impl IntoIterator<Item = &'a [u8]>) -> Read {
    let (mut decoder, mut events) = (Decoder::new(protocol), Vec::new());
    let mut listener = |update: StreamUpdate<'_>| {
        if let StreamUpdate::Event(event) = update {
            events.push(event.clone());
        }
    };
    let pushed = chunks.into_iter().try_for_each(|chunk| decoder.push(chunk, &mut listener));
    let ended = pushed.and_then(|()| decoder.finish(&mut listener));
    Read { ended: ended.map(|(said, _)| said.message()).map_err(|error| error.kind()), events }
}

fuzz_target!(|bytes: &[u8]| {
    for protocol in [Protocol::Chat, Protocol::Messages, Protocol::Responses] {
        let whole = read(protocol, [bytes]);
        for size in [1, 2 + bytes.len() % 13] {
            assert_eq!(read(protocol, bytes.chunks(size)), whole, "in chunks of {size}");
        }
        if whole.ended.is_err() || whole.events.is_empty() {
            continue;
        }
        let written: String = whole.events.iter().map(SseEvent::to_string).collect();
        for line_end in ["\n", "\r\n", "\r"] {
            let written = written.replace('\n', line_end);
            assert_eq!(read(protocol, [written.as_bytes()]), whole, "as {written:?}");
        }
    }
});
