"""The agent under test. Modules in the repository's root can be imported."""


def answer(question: str) -> str:
    """Call your agent here. This may be `async`, and may take `messages`, the whole conversation."""
    if "refund" in question:
        return "Refunds take 5 days."
    if "open" in question:
        return "We are open from 9 to 17."
    return "I can't help with that."
