//! A suite whose agent keeps notes, on the model at `OPENAI_BASE_URL`. `it/remembering.rs` runs it.

use forge_harness::{
    agent::LlmAgent,
    prelude::*,
    verifier::{Embedder, Remembering, Source},
};

#[setup]
async fn embedder() -> Result<Embedder> {
    Ok(Embedder::load(&Source::minilm()).await?)
}

#[setup]
fn shared() -> LlmAgent {
    LlmAgent::new("mock")
}

#[baseline]
fn before() -> impl Agent {
    Remembering::new(shared().clone(), embedder())
}

#[candidate]
fn after() -> impl Agent {
    Remembering::new(shared().clone(), embedder())
}

#[task(cases = [("peanuts", "1"), ("shellfish", "2"), ("gluten", "3"), ("sesame", "4")])]
async fn recalls_its_own_notes(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask("recall anything").await?, equals("[]"));
    let (car, allergy) =
        (format!("My car is on level {}.", case.expected), format!("I can't eat {}.", case.input));
    for note in [&car, &allergy, &car] {
        t.ask(&format!("remember {note}")).await?;
    }
    let diet: Vec<String> = t.ask("recall food allergies").await?.json()?;
    t.ensure("the allergy comes first", diet == [&*allergy, &*car]);
    let parking: Vec<String> = t.ask("recall where did I park?").await?.json()?;
    t.ensure("the car comes first", parking == [car, allergy]);
    Ok(())
}

forge_harness::main!();
