//! Repeats the replies of an earlier trial, so that the trial can be scored again.

use std::{collections::VecDeque, time::Duration};

use forge_harness_agent::{Reply, Turn};
use forge_harness_core::{Arguments, Message, Transcript, redact, secret::restore_json};
use forge_harness_store::journal::{Stop, TrialRecord, TurnEnd};

pub struct Replay {
    /// Each question that was answered, and its reply.
    turns: VecDeque<(String, Reply)>,
    /// Why the question after those got no reply.
    stop: Option<Stop>,
}

impl Replay {
    pub fn new(trial: TrialRecord) -> serde_json::Result<Self> {
        let ends = trial.turns.unwrap_or_else(|| vec![TurnEnd::of(&trial.transcript)]);
        // The journal's copy is redacted, and checks have to see what the agent really said.
        let transcript: Transcript = match restore_json(&serde_json::to_string(&trial.transcript)?)
        {
            Ok(restored) => serde_json::from_str(&restored)?,
            Err(why) => {
                let stop = Stop::error(format!("this trial can't be rescored: {why}"));
                return Ok(Self { turns: VecDeque::new(), stop: Some(stop) });
            }
        };
        let starts = [TurnEnd::default()].into_iter().chain(ends.iter().copied());
        let turns = starts.zip(&ends).map_while(|(start, end)| turn(&transcript, start, *end));
        let unanswered = ends.last().map_or(0, |end| end.messages) < transcript.messages.len();
        Ok(Self { turns: turns.collect(), stop: trial.stop.filter(|_| unanswered) })
    }

    pub async fn respond(&mut self, turn: &Turn) -> Result<Reply, Stop> {
        let unknown = || Stop::error("the recorded run has no answer to this question");
        let (question, reply) =
            self.turns.pop_front().ok_or_else(|| self.stop.take().unwrap_or_else(unknown))?;
        if redact(&question) != redact(turn.text()) {
            return Err(unknown());
        }
        // Repeat the tool calls, because the task may check the state that they left behind.
        for call in reply.transcript.tool_calls() {
            if let (Some(tool), Arguments::Json(arguments)) =
                (turn.tool(&call.name), &call.arguments)
            {
                let _ = tool.call(arguments.clone()).await;
            }
        }
        Ok(reply)
    }
}

/// The question and the reply that lie between two points of a transcript.
fn turn(whole: &Transcript, start: TurnEnd, end: TurnEnd) -> Option<(String, Reply)> {
    let [question, between @ .., answer] = whole.messages.get(start.messages..end.messages)? else {
        return None;
    };
    let mut reply = Reply::new(answer.text());
    let part = &mut reply.transcript;
    part.messages = between.to_vec();
    part.calls = whole.calls.get(start.calls..end.calls)?.to_vec();
    part.reviews = whole.reviews.get(start.reviews..end.reviews)?.to_vec();
    part.latency = Duration::from_micros(end.micros.saturating_sub(start.micros));
    let earlier = whole.messages[..start.messages].iter();
    let said = earlier.filter(|message| matches!(message, Message::Assistant { .. })).count();
    part.reviews.iter_mut().for_each(|review| review.after = review.after.saturating_sub(said));
    Some((question.text().to_owned(), reply))
}
