"""Cases and verdicts for tests of the judging path, and ways to read what the stand-in was sent."""

import base64
import json

from tests.media.pages import page, saved

FOUR = ["overall_quality", "correctness", "faithfulness", "instruction_following"]
IMAGE = "data:image/png;base64," + base64.b64encode(saved(page((80, 60)))).decode()


def case(**fields):
    return {"image": IMAGE, "instruction": "What is the total?", "response": "84.20", **fields}


def verdict(**fields):
    return {"reason": "The total is printed.", "issues": [], "judgeable": True, "rating": 1, **fields}


def tool_call(value):
    return {"toolUse": {"toolUseId": "one", "name": "record_verdict", "input": value}}


def sent(call):
    return json.dumps(call.request)


def blocks(call):
    return call.request["messages"][0]["content"]


def calls_paid(bedrock):
    return [call for call in bedrock.calls if call.status == 200]
