//! Uses every Rust name in the README and the manual of 0.1.0, a module a page. It only has to compile.

#![expect(dead_code, reason = "nothing here is run")]

/// Takes what a page only names, such as a function or a variant.
fn named<T>(_: T) {}

mod prelude {
    #[expect(unused_imports, reason = "importing them is the test")]
    use forge_harness::prelude::{
        Agent, Attachment, Case, CommandAgent, Error, ExpectedCall, Failure, HttpAgent, Judge,
        LlmAgent, Reply, Result, Score, Scorer, SimulatedUser, State, Tool, Trial, Turn,
        WorkerAgent, baseline, candidate, setup, task, tool, variant,
    };
}

mod tasks {
    use forge_harness::prelude::*;

    #[setup]
    fn manual() -> Result<String> {
        Ok(std::fs::read_to_string("manual.txt")?)
    }

    struct Grep(std::str::Lines<'static>);

    impl Agent for Grep {
        async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
            let line = self.0.find(|line| line.contains(turn.text()));
            Ok(Reply::new(line.ok_or(Failure::new("out of lines"))?))
        }
    }

    #[baseline]
    fn builds() -> impl Agent {
        Grep(manual().lines())
    }

    #[candidate]
    async fn answers(turn: &Turn) -> Result<Reply> {
        super::named((&turn.input, &turn.attachments, &turn.history, &turn.tools, turn.dir()));
        super::named(turn.spec.as_ref().map(|spec| spec.text()));
        let search = turn.tool("search").ok_or("this task offers no search")?;
        let found = search.call(serde_json::json!({"query": turn.text()})).await?;
        Ok(Reply::new(found).with_usage(120, 14).with_cost(0.1))
    }

    #[variant]
    fn of_text(prompt: &str) -> String {
        prompt.into()
    }

    #[variant]
    fn of_types(numbers: Vec<u32>) -> anyhow::Result<u32> {
        Ok(numbers.into_iter().sum())
    }

    #[task(critical, held_out, tags("a", "b"), weight = 2, pass_mark = 0.8, timeout = "90s")]
    async fn asks(t: Trial) -> Result<()> {
        let file = Attachment::new("a.txt", "text/plain", *b"a");
        let reply = t.history([]).ask([1, 2]).attach("invoice.pdf").attachment(file).await?;
        t.ensure("has the total", reply.json::<f64>()? == 41.5);
        t.check(&reply, contains("saved"));
        assert!(t.dir().join("invoice.json").exists() && t.transcript().messages.is_empty());
        Ok(())
    }

    #[task(must_pass, cases = "tests/data/*.csv", encoding = "windows-1252")]
    #[ignore]
    fn waits(t: Trial, case: Case) -> anyhow::Result<()> {
        t.check(&t.ask(&case.input).blocking()?, contains(&case.expected));
        Ok(())
    }

    fn doubles() -> Vec<(String, u32)> {
        vec![("1 + 1".into(), 2)]
    }

    #[task(cases = doubles)]
    fn of_a_function(t: Trial, case: Case) {
        t.ensure("is a number", case.expected == "2");
    }

    #[task(cases = [("Capital of Peru?", "Lima")])]
    fn of_a_list(t: Trial, case: Case) {
        t.ensure("is a city", case.expected == "Lima");
    }
}

mod scorers {
    use std::time::Duration;

    use forge_harness::{
        agent::Reply,
        score::{
            Category, Part, Score, ScoreError, ScoreErrorKind, Scorer, Scoring, Signature, checks,
            prelude::*,
        },
    };
    use serde_json::json;

    pub fn is(_: impl Scorer) {}

    fn built_in() {
        is(equals("a").ignore_case().weight(2.0).critical().named("tone").pass_mark(0.6));
        is(all_of((contains("a").ignore_case(), &matches("a"))));
        is(any_of((starts_with("a").ignore_case(), ends_with("a").ignore_case())));
        is(contains_all(["a"]).ignore_case());
        is(all_of((contains_any(vec!["a"]).ignore_case(), contains_any(r#"["a"]"#))));
        is(number(1).tolerance(0.1).relative_tolerance(0.1).percent_as_fraction());
        is(not(length(1..3).in_words()));
        is(all_of((edit_distance("a").at_most(1).ignore_case(), token_f1("a"))));
        is(valid_json().anywhere());
        is(json_equals("{}").ignore_case().tolerance(0.1));
        is(all_of([json_fields(json!({})).ignore_case().tolerance(0.1)]));
        is(json_schema(json!({})));
        is(all_of((max_latency(Duration::ZERO), max_tokens(1), max_cost(0.1))));
        is(custom("a", |reply| reply.text.is_empty())
            .argument(&3)
            .diagnosed(Category::WrongLength));
        is(all_of((custom("a", |_| 0.5), custom("a", |reply| reply.text.parse::<f64>()))));
        is(custom("a", |_| Score::new(true, "why")));
        use ScoreErrorKind::*;
        super::named([BadArgument, BadScore, Unmeasured, Unavailable, Other]);
    }

    struct Cites<'a>(&'a str);

    impl Scorer for Cites<'_> {
        fn signature(&self) -> Signature {
            Signature::new("cites").text(self.0)
        }

        fn score(&self, _: &Reply) -> Scoring {
            Score::new(false, "not cited").diagnosed(Category::MissingFact).into()
        }

        fn parts(&self, _: &Reply) -> Vec<Part> {
            let scoring = Scoring::later(async { ScoreError::unavailable("down") });
            vec![Part { signature: self.signature(), scoring }]
        }
    }

    async fn checked(reply: &Reply) -> Option<bool> {
        let ready = checks(number(1), reply).remove(0).ready()?.ok()?;
        Some(ready.passed && ready.why == checks(number(1), reply).remove(0).await.ok()?.why)
    }
}

mod tool_calls {
    use forge_harness::{
        agent::{
            Message, Recorded,
            rules::{Decision, Guard, Mode, Rules, Verifier},
        },
        prelude::*,
    };
    use serde_json::json;

    use super::{named, scorers::is};

    fn trajectories(t: &Trial, expected: Vec<ExpectedCall>, rules: &Rules, tool: Tool) {
        let patterns = [one_of(["km"]), optional("km"), anything(), including(json!({}))];
        is(called(call("find").with(json!({"id": patterns}))).times(2));
        is(all_of((never_called(call("find").including(json!({}))), no_calls(), max_steps(3))));
        is(all_of((calls_exactly(expected), calls_in_order(["find"]))));
        is(calls_in_any_order(["find"]).allow_others());
        is(follows_rules(rules, [tool]).after(&t.transcript().messages));
        named(serde_json::from_str::<(ExpectedCall, Rules, Recorded)>);
        named(Reply::new("").with_tool_call("find", json!({}), "paid").transcript.reviews);
    }

    async fn guards(tool: Tool, verifier: impl Verifier + 'static, next: Message) -> Result<()> {
        let rules = Rules::new().require("a").terminal("b").prerequisite("b", "a");
        let rules = rules.prerequisite_with_same("b", "a", ["id"]).or_returned_by("c");
        let rules = rules.allow_early_answers().error_prefix("Error").without_schemas();
        named([Mode::Shadow, Mode::Advisory, Mode::Enforce]);
        let guard = Guard::new(rules).retries(2).verifier(verifier, Mode::Shadow);
        match guard.watch([tool])?.review(&[], &next).await? {
            Decision::LetThrough => named(LlmAgent::new("a").guard(guard)),
            Decision::Withhold(nudge) => named(nudge),
            Decision::OutOfRetries(failure) => named(failure),
        }
        Ok(())
    }

    async fn recorded(t: Trial, log: Recorded) -> Result<()> {
        let turn = log.turns().last().ok_or("no question")?;
        is(calls_exactly(turn.reply().unwrap_or(log.reply()).transcript.tool_calls()));
        t.history(turn.history).ask(turn.question).await?;
        named(Turn::from(turn));
        Ok(())
    }
}

mod conversations {
    use forge_harness::{conversation::Conversation, prelude::*};

    use super::named;

    /// Does nothing.
    #[tool]
    fn idle() {}

    async fn converses(t: Trial) -> Result<()> {
        let state = State::new(0);
        t.tool(idle).tool(state.tool("add", "Adds.", |sum: &mut u32, _: ()| Result::Ok(*sum)));
        named((state.get(), state.with(|sum| *sum)));
        let chat: Conversation = t.script(["a", "b"]).await?;
        named((chat.reply(), &chat.replies()[0], chat.answers(), chat.goal_met()));
        let user = SimulatedUser::new("a", "goal").persona("a").opening("a").max_turns(6);
        use forge_harness::conversation::Ending::*;
        named([ScriptEnded, GoalMet, GaveUp, TurnLimit, t.converse(&user).await?.end().reason]);
        Ok(())
    }
}

mod judges {
    use forge_harness::{
        agent::Model,
        calibration::{Calibration, Labelled, Sample, calibrate, calibrate_async},
        prelude::*,
    };

    use super::{named, scorers::is};

    fn judges() {
        let judge = Judge::new("a").guidance("a");
        is(all_of((judge.rubric("a").graded(), judge.agrees_with("a"), judge.faithful_to("a"))));
        is(all_of((judge.faithful_to_tools(), Judge::new(Model::new("a")).relevant())));
        named(Reply::new("a").answering("a"));
    }

    async fn calibrates() -> Result<()> {
        let sample = |row: Labelled| Sample::new(token_f1(&row.expected), &row.reply(), row.good);
        let classified =
            |row: Labelled| Sample::classified(async { Ok(row.output) }, &row.input, "");
        calibrate_async("graded.jsonl", classified).await?;
        let it: Calibration = calibrate("graded.jsonl", sample)?.of("sha256:0");
        named([it.accuracy(), it.precision(), it.recall(), it.f1(), it.kappa()]);
        named([it.false_objections().rate(), it.false_objections().upper_bound()]);
        named((it.confusion("a", "b"), it.errors(), it.mistakes(), it.digest(), it.to_string()));
        named(serde_json::from_str::<Calibration>(&serde_json::to_string(&it)?)?);
        Ok(())
    }
}

mod models {
    use std::time::Duration;

    use forge_harness::agent::{
        Agent, Completion, LlmAgent, Message, Model, Prompt, Provider, ProviderError,
        ProviderErrorKind, Repair, Result, Spec, Token, Tool, Turn,
        calls::Price,
        mock::{Answer, Mock},
        redact,
        schemars::{self, JsonSchema},
        tool,
    };
    use serde_json::{Value, json};

    use super::named;

    /// Refunds an order.
    #[tool]
    async fn refund(
        /// The order's number.
        order: &str,
        cents: Option<u32>,
    ) -> Result<String> {
        Ok(format!("{order} {cents:?}"))
    }

    #[derive(serde::Deserialize, JsonSchema)]
    struct Invoice {
        total: f64,
    }

    async fn agents() -> Result<()> {
        named((refund().parameters(), refund::call("10", None).await?));
        let own = Tool::new("a", "a", json!({}), |it: Value| async { Result::Ok(it) });
        let agent: forge_harness_agent::LlmAgent = LlmAgent::new("a");
        let agent = agent.system("a").spec("AGENT.md").spec_at("AGENT.md", "main");
        let agent = agent.tool(refund).tool(own).output::<Invoice>().schema(json!({}));
        let agent = agent.max_steps(20).tool_timeout(Duration::ZERO).verbose();
        let agent = agent.provider(Provider::Ollama).base_url("a").api_key("a").retries(1);
        let agent = agent.temperature(0.0).max_tokens(1);
        fn is_send<T: Send>(future: T) -> T {
            future
        }
        is_send(agent.ask(Turn::new("a"))).await?;
        is_send(agent.stream("a", |token| named(matches!(token, Token::Text(_))))).await?;
        agent.stream_blocking("a", |token| named(matches!(token, Token::Restart)))?;
        let reply = agent.ask_blocking("a")?;
        let (transcript, call) = (&reply.transcript, &reply.transcript.calls[0]);
        named((reply.to_string(), transcript.usage(), transcript.cost(), transcript.latency));
        named((call.truncated, &call.warnings, redact("a"), Spec::open("AGENT.md")?));
        Ok(())
    }

    async fn models(price: Price) -> Result<()> {
        let model = Model::new("a").provider(Provider::OpenAi).temperature(0.0).max_tokens(1);
        let model = model.parameter("seed", 7).header("a", "b").price(price);
        let prompt = Prompt::new([Message::user("a")]).tools([refund()]).schema(json!({}));
        let it: Completion = model.complete(&prompt).await?;
        named((&it.text, &it.tool_calls, &it.finish, it.whole_text()?, it.json::<Invoice>()?));
        it.discard();
        use Provider::*;
        named([OpenAi, Anthropic, Azure, OpenRouter, Groq, Together, Mistral, Ollama]);
        use ProviderErrorKind::*;
        named([RateLimit, Server, Network, Unreachable, Auth, Quota, BadRequest, Setup]);
        named([Budget, Cache, TooLong, Malformed, Generation]);
        if let Err(error) = LlmAgent::new(model).ask("a").await {
            named(ProviderError::find(error.as_std()).map(ProviderError::kind));
        }
        Ok(())
    }

    fn mocks() {
        let mock = Mock::with(|request| Answer::text(request.tool_results().join("")));
        named((mock.url(), mock.agent(), mock.model(), mock.requests().len(), Mock::new(["a"])));
        named(Answer::tool_call("a", json!({})).and_tool_call("a", json!({})).usage(1, 1));
        named(Answer::error(429, "a").status(500).header("a", "b").truncated());
        named((Answer::raw("a").delay(Duration::ZERO).in_chunks(1).cut(), Answer::events(["a"])));
    }

    async fn repairs(mock: Mock) -> Result<()> {
        let repair = Repair::new(mock.agent(), mock.model()).output::<Invoice>().schema(json!({}));
        let mut repair = repair.filled(["a"]).in_document(["a"]).max_fields(16).system("a");
        repair.respond(&Turn::new("a")).await.map(drop)
    }
}

mod other_languages {
    use forge_harness::{
        agent::{Model, Provider, proxy::Standalone, rules::Rules},
        prelude::*,
    };

    use super::named;

    fn worker() -> impl Agent {
        let worker = WorkerAgent::new("a").arg("a").args(["a"]).env("a", "b").current_dir("a");
        worker.processes(2).upstream(Provider::Groq).guard(Rules::new()).without_proxy()
    }

    fn command() -> impl Agent {
        let command = CommandAgent::new("a").arg("a").args(["a"]).env("a", "b").current_dir("a");
        command.upstream("a").upstream(Model::new("a")).guard(Rules::new()).without_proxy()
    }

    fn endpoint() -> impl Agent {
        HttpAgent::new("a").header("a", "b").body(|turn| turn.text().to_owned()).answer_at("/a")
    }

    fn proxies(turn: &Turn) -> Result<()> {
        let proxy = turn.proxy()?;
        named((proxy.openai_url(), proxy.anthropic_url(), proxy.api_key()));
        let standalone = Standalone::new("a").listen("a".parse()?).guard(Rules::new()).token("a");
        let serving = standalone.start()?;
        named((serving.url(), serving.token()));
        serving.forever()
    }
}

mod verifiers {
    use forge_harness::{
        agent::rules::{Guard, Mode, Rules},
        prelude::*,
        verifier::{
            Classifier, Embedder, Entailment, Family, NoteStore, OnnxVerifier, Precision,
            Remembering, Source, ToolCallInput, VerifierInput, pull, pull_model,
        },
    };

    use super::{named, scorers::is};

    async fn verifies(valid: Vec<ToolCallInput>, tool: Tool) -> Result<()> {
        let source = Source::hub("a/b", "c").onnx_file("a").precision(Precision::Quantized);
        named((pull_model(&source).await?, pull(&[Family::FinalResponse], Precision::Full).await?));
        named((Classifier::load(&source).await?, Entailment::load(&source).await?));
        is(all_of((similar_to("a").model(source.clone()), grounded_in("a").model(source))));
        is(all_of((grounded_in_tools(), classified_as("a", Source::folder("a")).given("a"))));
        let it: forge_harness_verifier::OnnxVerifier = OnnxVerifier::pinned(Family::ToolCall);
        let it = it.threshold("a", 0.9, 1.01).proof_file("a");
        it.load().await?;
        let proof = it.calibrate(valid).await?;
        proof.save(proof.to_string())?;
        is(verified(&it, "a", &Rules::new(), [tool]).mode(Mode::Advisory));
        named((Guard::new(Rules::new()).verifier(it, Mode::Shadow), VerifierInput::of));
        named(serde_json::from_str::<ToolCallInput>);
        Ok(())
    }

    #[setup]
    async fn embedder() -> Result<Embedder> {
        Ok(Embedder::load(&Source::minilm()).await?)
    }

    fn remembers(store: impl NoteStore) -> impl Agent {
        Remembering::with_store(Remembering::new(LlmAgent::new("a"), embedder()), embedder(), store)
    }
}

mod reports {
    use std::{fs::File, io, path::Path};

    #[expect(unused_imports, reason = "importing it is the test")]
    use forge_harness::plan;
    use forge_harness::{
        report::{Report, html, markdown},
        run::Journal,
    };

    fn renders(path: &Path) -> io::Result<()> {
        let report = Report::read(path)?;
        super::named((markdown::render(&report), Journal::open(path)?.count()));
        html::write(&report, html::Transcripts::Of(path), &mut File::create(path)?)
    }
}

forge_harness::main!();
