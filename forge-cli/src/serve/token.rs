//! The server's token, and the code in the link that signs a browser in.

use std::{
    collections::HashSet,
    sync::{Mutex, PoisonError},
};

use anyhow::{Result, anyhow, ensure};
use forge_harness_core::Secret;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// The fewest characters of a token that guards a server on a network.
const STRONG_LENGTH: usize = 32;
/// The fewest different ones, which rules out `aaaa…` and `12341234…`.
const STRONG_VARIETY: usize = 8;
const ADVICE: &str = "`openssl rand -hex 32` makes one";

/// What a request has to carry.
#[derive(Clone, Debug)]
pub struct Token(Secret);

impl Token {
    /// One that the user chose.
    pub fn given(text: &str) -> Result<Self> {
        let secret = Secret::new(text);
        ensure!(
            secret.expose().bytes().all(|byte| byte.is_ascii_graphic()),
            "FORGE_TOKEN has a space or a character that is not ASCII, so no header can carry it; \
             {ADVICE}"
        );
        Ok(Self(secret))
    }

    /// One that nobody can guess.
    pub fn random() -> Result<Self> {
        let half = || getrandom::u64().map_err(|error| anyhow!("can't make a token: {error}"));
        Ok(Self(Secret::new(&format!("{:016x}{:016x}", half()?, half()?))))
    }

    /// `token`, if there is one and it would stand up to guessing from a network.
    pub fn strong(token: Option<Self>) -> Result<Self> {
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

    /// Whether `offered` is it. Digests are compared, so the time taken hides even its length.
    pub fn is(&self, offered: &str) -> bool {
        Sha256::digest(self.expose())[..].ct_eq(&Sha256::digest(offered)[..]).into()
    }

    /// The token itself.
    pub fn expose(&self) -> &str {
        self.0.expose()
    }
}

/// Buys the token, once. A link holds this and not the token, since browsers remember links.
#[derive(Debug)]
pub struct SignInCode(Mutex<Option<Token>>);

impl SignInCode {
    pub fn new(code: Option<Token>) -> Self {
        Self(Mutex::new(code))
    }

    /// Whether `offered` is the code, which is then used up.
    pub fn redeem(&self, offered: &str) -> bool {
        let mut code = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        code.take_if(|code| code.is(offered)).is_some()
    }
}
