import json

import pytest

from tests.media.pages import AWKWARD

pytestmark = pytest.mark.stack


def test_awkward_images_reach_the_model_as_a_person_would_see_them(stack, bedrock):
    s3, bucket = stack.deployment.client("s3"), stack.deployment.bucket
    folder = "inbox/run 12:30"
    rows = [
        {"agent": "awkward", "image": f"images/{name}", "instruction": "Total?", "response": name} for name in AWKWARD
    ]
    # The case file goes first, as `aws s3 sync` may send it.
    s3.put_object(Bucket=bucket, Key=f"{folder}/año+1.json", Body=json.dumps(rows))
    for name, awkward in AWKWARD.items():
        s3.put_object(Bucket=bucket, Key=f"{folder}/images/{name}", Body=awkward.make())

    results = stack.wait_for_results(4 * len(AWKWARD), agent="awkward")

    assert {result.status for result in results} == {"scored"}
    for name, awkward in AWKWARD.items():
        awkward.check(next(call.images for call in bedrock.calls if call.response == name))
