use std::io;

use forge_harness_core::Secret;
use hyper::HeaderMap;

/// A key that nobody can guess. As a [`Secret`], it is redacted like a provider's.
pub(super) fn random() -> io::Result<Secret> {
    let mut bytes = [0; 16];
    #[allow(deprecated, reason = "that is about key exchange, not random numbers")]
    let source = rustls::crypto::ring::default_provider().secure_random;
    source.fill(&mut bytes).map_err(|_| io::Error::other("the system has no random numbers"))?;
    Ok(Secret::new(&format!("forge-{:032x}", u128::from_le_bytes(bytes))))
}

/// Whether a request carries the token where a client puts its key.
pub(super) fn is_sent(token: &Secret, headers: &HeaderMap) -> bool {
    let token = token.expose().as_bytes();
    let keys = ["authorization", "x-api-key", "api-key"].map(|name| headers.get(name));
    keys.into_iter().flatten().any(|key| {
        let key = key.as_bytes().strip_prefix(b"Bearer ").unwrap_or(key.as_bytes());
        // Every byte is compared, so that the time taken says nothing about the token.
        key.len() == token.len() && key.iter().zip(token).fold(0, |sum, (a, b)| sum | a ^ b) == 0
    })
}
