"""Posts its question to a path below one variable's URL, with another as its key."""

import os
import sys
from urllib.request import Request, urlopen

url, path, key = sys.argv[1:]
headers = {"api-key": os.environ[key]}
request = Request(os.environ[url] + path, sys.stdin.buffer.read(), headers)
with urlopen(request) as reply:
    print(reply.status)
