"""The time that capture adds to a call: the time inside its hooks, on a real client that gets a canned reply."""

import json
import os
import statistics
import tempfile
import time

import boto3
from botocore.awsrequest import AWSResponse

import lenscheck.capture

CALLS = 9
IMAGE_BYTES = 100_000
REPLY = {"output": {"message": {"role": "assistant", "content": [{"text": "Done."}]}}, "stopReason": "end_turn"}


def history(steps):
    def image():
        return {"image": {"format": "png", "source": {"bytes": b"\x89PNG\r\n\x1a\n" + os.urandom(IMAGE_BYTES)}}}

    messages = [{"role": "user", "content": [{"text": "Buy the red mug."}, image()]}]
    for step in range(steps - 1):
        use = {"toolUseId": f"use{step}", "name": "click", "input": {"x": step, "y": 7}}
        result = {"toolUseId": f"use{step}", "content": [image()]}
        messages.append({"role": "assistant", "content": [{"text": "Next."}, {"toolUse": use}]})
        messages.append({"role": "user", "content": [{"toolResult": result}]})
    return messages


def measure(steps, folder):
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url="http://127.0.0.1:1", **keys)
    client.meta.events.register("before-call", lambda **_: (AWSResponse("", 200, {}, None), dict(REPLY)))
    capture = lenscheck.capture.attach(client, folder)
    marks = []
    for event in ("before-parameter-build", "after-call"):
        for register in (client.meta.events.register_first, client.meta.events.register_last):
            register(
                f"{event}.bedrock-runtime.Converse", lambda **_: marks.append((time.perf_counter(), time.thread_time()))
            )
    messages, added, computed, background = history(steps), [], [], []
    for _ in range(CALLS):
        marks.clear()
        client.converse(modelId="model", messages=messages)
        for times, (first, second, third, fourth) in zip((added, computed), zip(*marks, strict=True), strict=True):
            times.append(second - first + fourth - third)
        started = time.process_time()
        capture.flush()
        background.append(time.process_time() - started)
    assert capture.written == CALLS
    figures = {"added_ms": added, "added_cpu_ms": computed, "background_cpu_ms": background}
    return {"steps": steps} | {name: round(1000 * statistics.median(times), 2) for name, times in figures.items()}


if __name__ == "__main__":
    for steps in (1, 30, 200):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(measure(steps, folder)))
