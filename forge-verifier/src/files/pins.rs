//! The repositories, commits and checksums of the default models.

use std::path::Path;

use super::receipt::Receipt;

pub const MINILM: (&str, &str) =
    ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9");
pub const NLI_DEBERTA: (&str, &str) =
    ("cross-encoder/nli-deberta-v3-small", "fa2804872c3b4bd748f38c0185cc85775361e735");
pub const TOOL_CALL: (&str, &str) = (
    "cowWhySo/toolcall-verifier-classifier-production",
    "f4f5cfe96aa93fd6b3bf028157895b7ec0113c89",
);
pub const FINAL_RESPONSE: (&str, &str) = (
    "cowWhySo/final-response-verifier-classifier-production",
    "bb11f0aaece9cae6f9b553e7522cb6d75d9cafbc",
);

/// The pinned SHA-256 of a file. A file without one is checked against the checksum that the hub
/// announces for it.
pub(super) fn sha256(repo: &str, commit: &str, file: &str) -> Option<&'static str> {
    Some(match ((repo, commit), file) {
        (MINILM, "onnx/model.onnx") => {
            "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
        }
        (MINILM, "onnx/model_quantized.onnx") => {
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        }
        (MINILM, "tokenizer.json") => {
            "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
        }
        (MINILM, "config.json") => {
            "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7"
        }
        (NLI_DEBERTA, "tokenizer.json") => {
            "5124ef2ead1a10a717703bc436de7f353da76d6340e4587719b42b1693707964"
        }
        (NLI_DEBERTA, "config.json") => {
            "885d0dceae8fa5c136da9209121ec9eb11160488e840de3bc1f29353674e5712"
        }
        _ => return None,
    })
}

/// Whether a file was downloaded from a default verifier's repository, at any commit. This goes by
/// the file's receipt, so it also holds in a copy of the folder.
pub(crate) fn is_from_default_verifier(file: &Path) -> bool {
    Receipt::beside(file).is_some_and(|receipt| {
        [TOOL_CALL.0, FINAL_RESPONSE.0].iter().any(|repo| repo.eq_ignore_ascii_case(&receipt.repo))
    })
}
