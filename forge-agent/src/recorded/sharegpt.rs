//! Reads ShareGPT's turns, each with a `from` and a `value`. Its calls have no ids, and are either
//! turns of their own, as LLaMA-Factory writes them, or tags in the text, as Hermes does.

use forge_harness_core::{json, reasoning};
use serde::Deserialize;

use super::{
    block::{self, LogBlock, text_in},
    message::{ConversationBuilder, LogRole},
};
use crate::raw_object::RawObject;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    System,
    #[serde(alias = "user")]
    Human,
    #[serde(alias = "assistant", alias = "chatgpt", alias = "bard", alias = "bing")]
    Gpt,
    FunctionCall,
    #[serde(alias = "tool", alias = "function_response")]
    Observation,
}

pub(super) fn read(turn: &RawObject, conversation: &mut ConversationBuilder) -> Result<(), String> {
    turn.raw("value").ok_or("missing field `value`")?;
    let mut value = text_in(turn, &["value"]);
    let calls = match turn.require("from")? {
        Speaker::System => {
            conversation.system.push(value);
            return Ok(());
        }
        Speaker::Human => return conversation.say(LogRole::User, vec![LogBlock::Text(value)]),
        Speaker::Observation => {
            let (_, tagged) = split_tags(&value, "tool_response");
            for result in if tagged.is_empty() { vec![&*value] } else { tagged } {
                conversation.answer(conversation.unanswered()?, result.into());
            }
            return Ok(());
        }
        Speaker::FunctionCall => vec![&*value],
        Speaker::Gpt => {
            // Reasoning goes first, since a call inside it was never made.
            conversation.thoughts.extend(reasoning::take(&mut value));
            let (words, calls) = split_tags(&value, "tool_call");
            let words = if calls.is_empty() { words } else { words.trim().into() };
            conversation.say(LogRole::Assistant, vec![LogBlock::Text(words)])?;
            calls
        }
    };
    for written in calls {
        let several = json::from_str::<Vec<RawObject>>(written);
        let read = several.or_else(|_| json::from_str(written).map(|one| vec![one]));
        for function in read.map_err(|why| format!("can't read a call: {why}"))? {
            conversation.numbered += 1;
            conversation
                .call(block::call(format!("call_{}", conversation.numbered), &function)?)?;
        }
    }
    Ok(())
}

/// The text outside the tags of that name, and what is inside each.
fn split_tags<'a>(text: &'a str, name: &str) -> (String, Vec<&'a str>) {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let mut pieces = text.split(&open);
    let (mut outside, mut inside) = (pieces.next().unwrap_or_default().to_owned(), Vec::new());
    for piece in pieces {
        let (within, after) = piece.split_once(&close).unwrap_or((piece, ""));
        inside.push(within.trim());
        outside += after;
    }
    (outside, inside)
}
