import json

import pytest

from tests.e2e.running import RunningStack
from tests.pipeline import png
from tests.standin.openai_server import OpenAIStandIn

pytestmark = [pytest.mark.stack, pytest.mark.slow]

SETTINGS = """
rubrics = ["faithfulness"]

[stack]
retention_days = 30
kms_key_arn = "arn:aws:kms:us-east-1:111122223333:key/not-on-the-emulator"

[[watch]]
bucket = "traces"
prefix = "vision/"

[screen]
model = "openai:vision"
audit = 1

[models."openai:vision"]
base_url = "{url}"
api_key_env = "SCREEN_KEY"
api_key_secret = "arn:aws:secretsmanager:us-east-1:000000000000:secret:screen-AbC123"
"""


@pytest.fixture
def screen_server():
    with OpenAIStandIn() as standin:
        standin.key = "the-screen-s-key"
        yield standin


def test_upload_to_a_watched_prefix_is_judged_and_the_owner_s_notification_still_arrives(
    bedrock, openai_server, screen_server, tmp_path, monkeypatch
):
    """The same stack judges on two OpenAI-compatible servers, one key from the environment and one from a secret."""
    openai_server.key = "the-judge-s-key"
    monkeypatch.setenv("OPENAI_API_KEY", openai_server.key)
    config = tmp_path / "lenscheck.toml"
    config.write_text(SETTINGS.format(url=screen_server.url))
    with RunningStack(tmp_path / "state", bedrock_url=bedrock.url, model="openai:org/vision", config=config) as stack:
        stack.deployment.client("secretsmanager").create_secret(Name="screen-AbC123", SecretString=screen_server.key)
        s3, sqs = stack.deployment.client("s3"), stack.sqs
        theirs = sqs.create_queue(QueueName="theirs")["QueueUrl"]
        arn = sqs.get_queue_attributes(QueueUrl=theirs, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        s3.create_bucket(Bucket="traces")
        s3.put_object(Bucket="traces", Key="pages/1.png", Body=png())
        s3.put_bucket_notification_configuration(
            Bucket="traces",
            NotificationConfiguration={
                "QueueConfigurations": [{"QueueArn": arn, "Events": ["s3:ObjectCreated:*"]}],
                "EventBridgeConfiguration": {},
            },
        )
        checked = stack.lenscheck("doctor", "--config", config, SCREEN_KEY=screen_server.key)

        for key, agent in [("other/cases.json", "outside"), ("vision/run 12:30/año+1%20.json", "inside")]:
            case = {"agent": agent, "image": "s3://traces/pages/1.png", "instruction": "Total?", "response": "84.20"}
            s3.put_object(Bucket="traces", Key=key, Body=json.dumps(case))
        stack.wait_for_results(1, agent="inside")
        stack.wait_until_idle()

        assert [(result.agent, result.status) for result in stack.results()] == [("inside", "scored")]
        heard = sqs.receive_message(QueueUrl=theirs, MaxNumberOfMessages=10)["Messages"]
        assert sum("ObjectCreated" in message["Body"] for message in heard) == 2
        assert "ok    Watched bucket: s3://traces/vision/" in checked
        dashboards = stack.deployment.client("cloudwatch").list_dashboards()["DashboardEntries"]
        assert [dashboard["DashboardName"] for dashboard in dashboards] == ["Lenscheck-us-east-1"]
        assert [(result.route, result.decided_by) for result in stack.results()] == [("audit", "openai:org/vision")]

    assert [call.status for call in (*screen_server.calls, *openai_server.calls)] == [200] * 6  # four are doctor's
    assert not bedrock.calls
    kept = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(openai_server.key.encode() in content for content in kept)
