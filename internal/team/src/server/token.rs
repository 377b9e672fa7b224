//! The server's token, and the code in the link that signs a browser in.

use std::{collections::HashSet, sync::Mutex};

use anyhow::{Result, anyhow, ensure};
use forge_harness_core::{Secret, lock};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// The fewest characters of a token that guards a server on a network.
const STRONG_LENGTH: usize = 32;
/// The fewest distinct characters, which rules out `aaaa…` and `12341234…`.
const STRONG_VARIETY: usize = 8;
const ADVICE: &str = "`openssl rand -hex 32` makes one";

/// The bearer token that authenticates requests.
#[derive(Clone, Debug)]
pub struct ServerToken(Secret);

impl ServerToken {
    /// A token that the user chose.
    pub fn given(text: &str) -> Result<Self> {
        let secret = Secret::new(text);
        ensure!(
            secret.expose().bytes().all(|byte| byte.is_ascii_graphic()),
            "FORGE_TOKEN has a space or a character that is not ASCII, so no header can carry it; \
             {ADVICE}"
        );
        Ok(Self(secret))
    }

    /// A token of 128 random bits.
    pub fn random() -> Result<Self> {
        let half = || getrandom::u64().map_err(|error| anyhow!("can't make a token: {error}"));
        Ok(Self(Secret::new(&format!("{:016x}{:016x}", half()?, half()?))))
    }

    /// Returns `token` if there is one, and it would withstand guessing over a network.
    pub(super) fn strong(token: Option<Self>) -> Result<Self> {
        let is_strong = |token: &Self| {
            let text = token.expose();
            text.len() >= STRONG_LENGTH
                && text.bytes().collect::<HashSet<_>>().len() >= STRONG_VARIETY
        };
        token.filter(is_strong).ok_or_else(|| {
            anyhow!(
                "a server that others can reach needs a random FORGE_TOKEN of at least \
                 {STRONG_LENGTH} characters; {ADVICE}"
            )
        })
    }

    /// Compares digests in constant time, so that timing reveals not even the token's length.
    pub(super) fn matches(&self, offered: &str) -> bool {
        Sha256::digest(self.expose())[..].ct_eq(&Sha256::digest(offered)[..]).into()
    }

    /// The token itself.
    pub fn expose(&self) -> &str {
        self.0.expose()
    }
}

/// Can be traded for the token, once. The link holds this instead, as browsers remember links.
#[derive(Debug)]
pub struct SignInCode(Mutex<Option<ServerToken>>);

impl SignInCode {
    pub fn new(code: Option<ServerToken>) -> Self {
        Self(Mutex::new(code))
    }

    /// Whether `offered` is the code, which is then used up.
    pub fn redeem(&self, offered: &str) -> bool {
        lock(&self.0).take_if(|code| code.matches(offered)).is_some()
    }
}
