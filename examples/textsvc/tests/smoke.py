"""Ask a running service for some labels. usage: smoke.py PORT"""

import json
import sys
import urllib.request

for text in ("Please refund my last invoice.", "I cannot sign in any more."):
    body = json.dumps({"text": text}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{sys.argv[1]}/label", body, {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request, timeout=120) as response:
        answer = json.load(response)
    print("label", answer["topic"], answer["score"])
