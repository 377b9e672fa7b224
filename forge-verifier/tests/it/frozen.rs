//! The files that release 0.1.0 stored still open.

use forge_harness_agent::rules::{Guard, Mode, Rules, ToolDefinition};
use forge_harness_verifier::{Family, OnnxVerifier, Source};

#[test]
#[ignore = "needs the runtime of .ci/verifier"]
fn the_proof_still_lets_its_verifier_enforce() {
    let model = Source::folder("../tests/frozen/0.1.0/verifier");
    let verifier = OnnxVerifier::new(Family::ToolCall, model);
    let enforce = |verifier| {
        Guard::new(Rules::new().without_schemas())
            .verifier(verifier, Mode::Enforce)
            .watch(Vec::<ToolDefinition>::new())
    };
    enforce(verifier.clone()).unwrap_err();
    enforce(verifier.proof_file("../tests/frozen/0.1.0/proof.json")).unwrap();
}
