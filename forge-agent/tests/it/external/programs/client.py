"""A chat client that reads its variables once, as the official ones do."""

import json
import os
from typing import Any
from urllib.request import Request, urlopen

URL = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
HEADERS = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}


def chat(messages: list[Any], **fields: Any) -> Any:
    body = json.dumps({"model": "mock", "messages": messages, **fields}).encode()
    with urlopen(Request(URL, body, HEADERS)) as reply:
        return json.load(reply)["choices"][0]["message"]
