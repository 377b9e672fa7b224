"""A command whose behaviour lies in a module that the test rewrites."""

import sys
from importlib import import_module

from client import chat

settings = import_module("settings")
system = {"role": "system", "content": settings.SYSTEM}
question = {"role": "user", "content": sys.stdin.read()}
print(chat([system, question])["content"] + settings.SUFFIX)
