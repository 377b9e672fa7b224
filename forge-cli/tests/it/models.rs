use forge_harness::agent::mock::{Answer, Mock};
use forge_harness_tests::Repo;

use crate::cli;

#[test]
fn pull_asks_the_hub_for_the_pinned_commit_of_the_model() {
    for (words, pinned) in [
        (
            "models pull final-response --quantized",
            "/cowWhySo/final-response-verifier-classifier-production/resolve/bb11f0aa",
        ),
        ("models pull embedder", "/all-MiniLM-L6-v2/resolve/"),
        ("models pull", "/all-MiniLM-L6-v2/resolve/"),
    ] {
        let (repo, hub) = (Repo::empty(), Mock::with(|_| Answer::error(403, "refused")));
        let pull = cli(repo.root(), words)
            .env("HF_ENDPOINT", hub.origin())
            .env("HF_HUB_OFFLINE", "0")
            .env("FORGE_CLASSIFIER_CACHE_DIR", repo.path("cache"));
        pull.run().exits(2).says("HF_TOKEN");
        assert!(hub.requests()[0].path().contains(pinned), "{words}");
    }
}
