use forge_harness::prelude::*;

#[task(cases = "cases.jsonl")]
async fn questions(t: Trial, case: Case) -> Result<()> {
    let reply = t.ask(&case.input).await?;
    t.check(&reply, equals(&case.expected));
    t.check(&reply, contains("answer"));
    t.check(&reply, matches(r"\d+\.$"));
    Ok(())
}
