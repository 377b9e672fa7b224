mod builder;

use std::{
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use forge_harness_core::{Arguments, Digest, Message, ToolCall, redact};
use futures_util::future::join_all;
use serde_json::Value;

use crate::{
    Agent, Completion, Error, Finish, Model, Prompt, Reply, Result, Spec, Token, Tool, Turn,
    calls::Scope,
    model::OnToken,
    rules::{Decision, Guard},
    runtime,
    tool::call_by_name,
};

/// An agent that asks a model, runs the tools that it calls, and asks again until it answers.
///
/// It is cheap to build and keeps no state: a conversation's past comes in the [`Turn`].
///
/// ```
/// use forge_harness_agent::LlmAgent;
///
/// # async fn example() -> forge_harness_agent::Result<()> {
/// let agent = LlmAgent::new("llama3.1:8b").spec("AGENT.md").max_steps(5);
/// let reply = agent.ask("My push was rejected. What now?").await?;
/// println!("{reply} ({:?})", reply.transcript.usage());
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LlmAgent {
    model: Model,
    instructions: Vec<Instructions>,
    tools: Vec<Tool>,
    schema: Option<Arc<Value>>,
    guard: Option<Guard>,
    max_steps: u32,
    tool_timeout: Duration,
    verbose: bool,
}

#[derive(Clone, Debug)]
enum Instructions {
    Text(String),
    Spec(PathBuf),
    SpecAt(PathBuf, String),
}

impl LlmAgent {
    /// Answers a question: text, or a whole [`Turn`].
    ///
    /// The error is a [`Failure`](crate::Failure) where the model is at fault, and else usually a
    /// [`ProviderError`](crate::ProviderError).
    pub async fn ask(&self, turn: impl Into<Turn>) -> Result<Reply> {
        self.run(&turn.into(), None).await
    }

    /// Like [`ask`](Self::ask), and blocks the thread. It needs no runtime.
    pub fn ask_blocking(&self, turn: impl Into<Turn>) -> Result<Reply> {
        runtime::block_on(self.ask(turn))
    }

    /// Like [`ask`](Self::ask), and passes on the model's text as it is written, in every step.
    pub async fn stream(
        &self,
        turn: impl Into<Turn>,
        mut on_token: impl FnMut(Token<'_>) + Send,
    ) -> Result<Reply> {
        self.run(&turn.into(), Some(&mut on_token)).await
    }

    /// Like [`stream`](Self::stream), and blocks the thread.
    pub fn stream_blocking(
        &self,
        turn: impl Into<Turn>,
        on_token: impl FnMut(Token<'_>) + Send,
    ) -> Result<Reply> {
        runtime::block_on(self.stream(turn, on_token))
    }

    async fn run(&self, turn: &Turn, on_token: Option<&mut OnToken<'_>>) -> Result<Reply> {
        // Outside a trial the scope is new, and entering it lets all steps share it.
        let scope = Scope::current();
        let stopwatch = scope.stopwatch();
        let mut reply = scope.enter(self.steps(turn, &scope, on_token)).await?;
        reply.transcript.latency = stopwatch.elapsed();
        Ok(reply)
    }

    async fn steps(
        &self,
        turn: &Turn,
        scope: &Scope,
        mut on_token: Option<&mut OnToken<'_>>,
    ) -> Result<Reply> {
        // A trial's tool takes the place of the agent's own of that name.
        let own = self.tools.iter().filter(|tool| turn.tool(tool.name()).is_none());
        let tools: Vec<_> = own.chain(&turn.tools).cloned().collect();
        let mut prompt = self.prompt(turn)?.tools(tools.clone());
        let mut guarded = self.guard.as_ref().map(|guard| guard.watch(&tools)).transpose()?;
        let mut reply = Reply::default();

        for step in 1..=self.max_steps {
            // Text that has been streamed can't be withheld.
            let live = on_token.as_deref_mut().filter(|_| guarded.is_none());
            let completion = self.model.call(&prompt, live).await?;
            log_step(step, &completion, self.verbose);
            reply.transcript.calls.push(completion.call.clone());
            not_truncated(&completion)?;
            if let Some(guarded) = &mut guarded {
                match guarded.review_in(scope, prompt.messages(), &completion.message()).await? {
                    Decision::LetThrough => {}
                    Decision::Withhold(nudge) => {
                        prompt.push_completion(&completion);
                        nudge.into_iter().for_each(|message| prompt.push(message));
                        continue;
                    }
                    Decision::OutOfRetries(failure) => return Err(failure.into()),
                }
                if let Some(on_token) = on_token.as_mut().filter(|_| !completion.text.is_empty()) {
                    on_token(Token::Text(&completion.text));
                }
            }
            let calls = well_formed(&completion)?;

            if calls.is_empty() {
                reply.transcript.messages.extend(completion.reasoning.map(Message::thought));
                let reviews = guarded.iter().flat_map(|it| it.reviews());
                reply.transcript.reviews.extend(reviews.cloned());
                reply.text = completion.text;
                return Ok(reply);
            }
            // No step is left in which the model could read the results, so the tools are not run.
            if step == self.max_steps {
                break;
            }
            let said = prompt.messages().len();
            prompt.push_completion(&completion);
            let running =
                calls.into_iter().map(|(call, arguments)| self.use_tool(&tools, call, arguments));
            for result in join_all(running).await {
                scope.record(result.clone());
                prompt.push(result);
            }
            reply.transcript.messages.extend_from_slice(&prompt.messages()[said..]);
        }
        Err(Error::failure(format!("no answer within the limit of {} steps", self.max_steps)))
    }

    fn prompt(&self, turn: &Turn) -> Result<Prompt> {
        let mut system: Vec<Arc<str>> = Vec::new();
        for instructions in &self.instructions {
            system.push(match (instructions, &turn.spec) {
                (Instructions::Text(text), _) => text.as_str().into(),
                (Instructions::Spec(path), Some(spec)) if spec.replaces(path) => spec.text().into(),
                (Instructions::Spec(path), _) => Spec::open(path)?.text().into(),
                (Instructions::SpecAt(path, git_ref), _) => {
                    let text = Spec::text_at(path, git_ref)?;
                    Scope::current().add_spec_at(Digest::of(&*text));
                    text
                }
            });
        }
        if self.instructions.is_empty() {
            system.extend(turn.spec.as_ref().map(|spec| spec.text().into()));
        }
        let system = Some(system.join("\n\n")).filter(|text| !text.trim().is_empty());
        let mut prompt = Prompt::new(system.map(|text| Message::System { text }));
        turn.history.iter().filter(|it| !it.is_thought()).for_each(|it| prompt.push(it.clone()));
        let (text, attachments) = (turn.text().into(), turn.attachments.clone());
        prompt.push(Message::User { text, attachments });
        Ok(self.schema.iter().cloned().fold(prompt, Prompt::schema))
    }

    /// Runs a tool. Any error goes to the model as the result, so that it can try another way.
    async fn use_tool(&self, tools: &[Tool], call: &ToolCall, arguments: &Value) -> Message {
        let limit = self.tool_timeout;
        let output = runtime::within(limit, call_by_name(tools, &call.name, arguments.clone()))
            .await
            .unwrap_or_else(|| Err(format!("the tool did not answer within {limit:?}").into()));
        let failed = output.is_err();
        let text = output.unwrap_or_else(|error| redact(&error.to_string()).into());
        tracing::debug!(tool = &*redact(&call.name), failed, "tool call");
        if self.verbose {
            let outcome = if failed { "failed:" } else { "->" };
            print_line(&format!("  {}({arguments}) {outcome} {text}", call.name));
        }
        Message::Tool { call_id: call.id.clone(), text, failed }
    }
}

fn not_truncated(completion: &Completion) -> Result<()> {
    let answered = completion.tool_calls.is_empty() && !completion.text.trim().is_empty();
    if completion.finish == Finish::Length && !answered {
        return Err(Error::failure("truncated, no answer: the model reached its token limit"));
    }
    Ok(())
}

/// The tool calls with their arguments, or the model's failure to write something usable.
fn well_formed(completion: &Completion) -> Result<Vec<(&ToolCall, &Value)>> {
    let calls = completion.tool_calls.iter().map(|call| match &call.arguments {
        Arguments::Json(arguments) => Ok((call, arguments)),
        Arguments::Malformed(text) => {
            Err(Error::failure(format!("malformed call to `{}`: {text}", call.name)))
        }
    });
    calls.collect()
}

impl Agent for LlmAgent {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        self.run(turn, None).await
    }
}

fn log_step(step: u32, completion: &Completion, verbose: bool) {
    let Completion { text, call, finish, tool_calls, .. } = completion;
    tracing::debug!(step, ?finish, tool_calls = tool_calls.len(), "agent step");
    if verbose {
        let tokens =
            call.usage.map(|usage| format!(", {} tokens", usage.total())).unwrap_or_default();
        let cached = if call.cached { ", cached" } else { "" };
        let (model, latency) = (&call.model, call.latency);
        print_line(&format!("step {step} ({model}, {latency:.1?}{tokens}{cached}) {text}"));
    }
}

/// Prints one short line, in which a model's text can't act as a terminal's or a CI runner's command.
fn print_line(line: &str) {
    let printable = |char: char| if char.is_control() { ' ' } else { char };
    let line: String = redact(line).chars().take(200).map(printable).collect();
    let _ = writeln!(io::stderr(), "[agent] {}", line.replace("##[", "## ["));
}
