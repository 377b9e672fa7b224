/// The format of a request and its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's chat completions, which most servers speak.
    Chat,
    /// OpenAI's responses.
    Responses,
    /// OpenAI's compaction of a conversation of responses.
    Compaction,
    /// OpenAI's embeddings.
    Embeddings,
    /// Anthropic's messages.
    Messages,
}

impl Protocol {
    /// Its path below a base URL such as `https://api.openai.com/v1`.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Compaction => "responses/compact",
            Self::Embeddings => "embeddings",
            Self::Messages => "messages",
        }
    }

    /// The protocol that is spoken at `path`.
    pub(crate) fn at(path: &str) -> Option<Self> {
        [Self::Chat, Self::Responses, Self::Compaction, Self::Embeddings, Self::Messages]
            .into_iter()
            .find(|protocol| {
                path.strip_suffix(protocol.path()).is_some_and(|base| base.ends_with('/'))
            })
    }
}
