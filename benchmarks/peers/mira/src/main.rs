//! A minimal suite on mira-eval, whose cold build is timed.

use mira::{Eval, Runner, Transcript, scorer::contains, subject::subject_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let eval = Eval::new("questions")
        .sample("first", "a question")
        .subject(subject_fn(|_, _| async { Transcript::response("The answer is 42.") }))
        .scorer(contains("answer"))
        .build();
    assert!(Runner::new().add(eval).run().await.all_passed());
}
