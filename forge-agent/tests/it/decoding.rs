use std::{env, fs, path::Path};

use forge_harness_agent::{
    __private::{Decoder, StreamUpdate},
    Arguments, Completion, Protocol, ProviderError, ProviderErrorKind as Kind, Token,
    mock::{Answer, Mock},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{delta, kind};

/// The completion, and the text that was passed on along the way.
fn decode(
    protocol: Protocol,
    mut bytes: &[u8],
    sizes: &[usize],
) -> Result<(Completion, String), ProviderError> {
    let (mut decoder, mut told) = (Decoder::new(protocol), String::new());
    let mut listen = |update: StreamUpdate<'_>| {
        if let StreamUpdate::Token(Token::Text(text)) = update {
            told += text;
        }
    };
    for size in sizes.iter().cycle() {
        let Some(chunk) = bytes.split_off(..bytes.len().min(*size)).filter(|it| !it.is_empty())
        else {
            break;
        };
        decoder.push(chunk, &mut listen)?;
    }
    Ok((decoder.finish(&mut listen)?.0, told))
}

/// The events of a stream that says `words` and calls a tool with each.
fn events(protocol: Protocol, words: &[String]) -> Vec<String> {
    let arguments: Vec<_> = json!(words).to_string().chars().map(String::from).collect();
    if protocol == Protocol::Chat {
        let call = |function| delta(json!({"tool_calls": [{"index": 0, "function": function}]}));
        let said = words.iter().map(|word| delta(json!({"content": word})));
        let name = call(json!({"name": "f"}));
        let arguments = arguments.iter().map(|it| call(json!({"arguments": it})));
        return said.chain([name]).chain(arguments).chain(["[DONE]".into()]).collect();
    }
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let mut events = vec![start(0, json!({"type": "text", "text": ""}))];
    events.extend(words.iter().map(|word| more(0, json!({"text": word}))));
    events.push(start(1, json!({"type": "tool_use", "id": "c", "name": "f", "input": {}})));
    events.extend(arguments.iter().map(|it| more(1, json!({"partial_json": it}))));
    events.push(json!({"type": "message_stop"}));
    events.iter().map(Value::to_string).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Default::default() })]

    #[test]
    fn chunking_and_line_ends_change_nothing_and_any_cut_is_noticed(
        protocol in prop::sample::select(&[Protocol::Chat, Protocol::Messages][..]),
        words in prop::collection::vec(prop::collection::vec(any::<char>(), 0..5).prop_map(String::from_iter), 0..5),
        end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        start in prop::sample::select(&["", "\u{feff}", "\n"][..]),
        before in prop::sample::select(&["data: ", "data:", ": wait\ndata: ", "event: e\nid: 1\ndata: "][..]),
        sizes in prop::collection::vec(1..40_usize, 1..8),
        cut in any::<prop::sample::Index>(),
    ) {
        let stream: String = events(protocol, &words).iter().map(|data| format!("{before}{data}\n\n")).collect();
        let stream = format!("{start}{stream}").replace('\n', end);
        let (completion, told) = decode(protocol, stream.as_bytes(), &sizes).unwrap();
        prop_assert_eq!((&completion.text, &told), (&words.concat(), &words.concat()));
        prop_assert_eq!(&completion.tool_calls[0].arguments, &Arguments::Json(json!(words)));

        let part = &stream.as_bytes()[..cut.index(stream.trim_end().len())];
        prop_assert_eq!(decode(protocol, part, &sizes).unwrap_err().kind(), Kind::Network);
    }
}

#[test]
fn comments_empty_chunks_and_split_characters_are_read() {
    let stream = format!(
        ": wait\n\ndata: {{\"choices\":[]}}\n\ndata: {{\"choices\":[{{\"index\":0}}]}}\n\ndata: {}\n\ndata: [DONE]",
        delta(json!({"content": "é猫"}))
    );
    let mock = Mock::new([Answer::raw(stream).in_chunks(1)]);
    assert_eq!(mock.agent().stream_blocking("?", |_| {}).unwrap().text, "é猫");
}

#[test]
#[ignore = "needs FORGE_SHARED_DIR"]
fn every_recorded_reply_of_llama_cpp_and_ollama_is_read() {
    let dir = Path::new(&env::var("FORGE_SHARED_DIR").unwrap()).join("wire");
    let mut read = 0;
    for file in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        let Some(Ok(status)) = name.split('.').nth(1).map(str::parse) else { continue };
        let body = fs::read_to_string(file.path()).unwrap();
        let mock = Mock::new([Answer::raw(body.clone()).status(status).in_chunks(7)]);
        let reply = mock.model().complete_blocking(&"?".into());
        read += 1;
        if status != 200 {
            let error = reply.expect_err(&name);
            let words = serde_json::from_str::<Value>(&body).unwrap()["error"]["message"].take();
            assert!(error.to_string().contains(words.as_str().unwrap()), "{name}: {error}");
            let expected = match status {
                404 => Kind::NotFound,
                _ if name.contains("overflow") => Kind::TooLong,
                _ => Kind::BadRequest,
            };
            assert_eq!(kind(&error), expected);
            continue;
        }
        let completion = reply.expect(&name);
        assert!(completion.call.usage.is_some_and(|usage| usage.input > 0), "{name}");
        let calls = usize::from(body.contains("\"tool_calls\":["));
        assert_eq!(completion.tool_calls.len(), calls, "{name}");
        match completion.tool_calls.first() {
            Some(_) if completion.call.truncated => {
                assert!(body.contains(r#""finish_reason":"length""#), "{name}")
            }
            Some(call) => {
                assert_eq!(call.arguments, Arguments::Json(json!({"a": 17, "b": 25})), "{name}")
            }
            None => assert!(!completion.text.is_empty(), "{name}"),
        }
    }
    println!("{read} replies");
    assert!(read > 0);
}

#[test]
fn what_comes_before_a_streams_first_letter_is_read_the_same_in_any_chunks() {
    let said = |words| format!("data: {}\n\n", delta(json!({"content": words})));
    for (start, expected) in [("\u{feff}", "ab"), ("\r\n", "ab"), (" ", "b")] {
        let stream = [start, &said("a"), &said("b"), "data: [DONE]\n\n"].concat();
        for size in [1, stream.len()] {
            assert_eq!(decode(Protocol::Chat, stream.as_bytes(), &[size]).unwrap().1, expected);
        }
    }
}
