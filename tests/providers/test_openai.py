import json
import sys
import threading
import traceback
from pathlib import Path

import pytest
from botocore.stub import Stubber

from lenscheck import evaluate
from lenscheck.aws import new_client
from lenscheck.cases import case_from
from lenscheck.engine.estimate import estimate_price
from lenscheck.engine.runner import Runner
from lenscheck.errors import CaseError, LostReplyError, SetupError, ThrottledError, TransientError, UnreachableError
from lenscheck.providers.catalog import ModelEntry, look_up
from lenscheck.providers.factory import create_provider
from lenscheck.providers.provider import CallOptions, Request
from lenscheck.settings import load_settings
from tests.judges.asking import case, verdict
from tests.standin.openai_server import REFUSALS, OpenAIStandIn, completion

MODEL = "openai:org/vision"
KEY = "sk-test/0123456789abcdef"
SECRET = "arn:aws:secretsmanager:us-east-1:111122223333:secret:judge-AbC123"
REQUEST = Request(["Say something."], max_tokens=500, system="You judge.", schema={"type": "object"})


def provider(timeout=30, **entry):
    return create_provider(MODEL, ModelEntry(**entry), CallOptions(timeout_seconds=timeout))


def judged(entry=None, **options):
    with Runner(load_settings(model=MODEL, models={MODEL: entry or {}}, **options)) as runner:
        return runner.judge(case_from(case(response="INVENTED"), Path()))


def error(message, **fields):
    return {"error": {"message": message, **fields}}


def test_keyless_server_judges_with_no_aws_settings(openai_server, monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    results = evaluate(case(), model=MODEL)
    assert [(one.passed, one.model, one.cost_usd) for one in results] == [(True, MODEL, None)] * 4
    assert {call.authorization for call in openai_server.calls} == {None}
    system, user = openai_server.calls[0].request["messages"]
    assert "Go through the dimensions" in system["content"]
    assert user["content"][0]["type"] == "image_url"


def test_cached_tokens_are_priced_apart(openai_server):
    results = judged({"price": {"input": 2, "output": 8, "cache_read": 0.5}})
    used = [call.usage for call in openai_server.calls]
    cached = sum(one["prompt_tokens_details"]["cached_tokens"] for one in used)
    cost = sum(2 * one["prompt_tokens"] + 8 * one["completion_tokens"] for one in used) - 1.5 * cached
    assert cached
    assert sum(one.cost_usd for one in results) == pytest.approx(cost / 1e6)
    assert not any(one.passed for one in results)


def test_cache_keeps_each_server_s_verdicts_apart(openai_server):
    judged(rubrics=["faithfulness"])
    judged({"base_url": f"{openai_server.url}/"}, rubrics=["faithfulness"])
    with OpenAIStandIn() as other:
        judged({"base_url": other.url}, rubrics=["faithfulness"])
    assert (len(openai_server.calls), len(other.calls)) == (1, 1)


def test_unknown_price_is_said_and_cannot_back_a_budget():
    assert "unknown price" in str(estimate_price(load_settings(model=MODEL), [case_from(case(), Path())]))
    with pytest.raises(SetupError, match="no known price"):
        load_settings(model=MODEL, budget={"daily_usd": 5})


def test_model_does_not_take_the_entry_of_another_with_the_same_last_name():
    assert look_up(MODEL, {"vision": ModelEntry(long_edge=200)}) == ModelEntry()
    assert look_up(MODEL, {"org/vision": ModelEntry(long_edge=200)}).long_edge == 200


@pytest.mark.parametrize("refused", [{"temperature"}, {"max_tokens"}, {"response_format"}, set(REFUSALS)])
def test_refused_feature_is_dropped_once_and_remembered(openai_server, refused):
    openai_server.refuses = refused
    assert [one.status for one in judged()] == ["scored"] * 4
    assert [call.status for call in openai_server.calls] == [400] * len(refused) + [200] * 4
    last = openai_server.calls[-1].request
    assert last.keys() & REFUSALS.keys() == REFUSALS.keys() - refused
    assert last["max_completion_tokens" if "max_tokens" in refused else "max_tokens"] == 500


def test_overflow_that_mentions_max_tokens_is_the_case_s_fault(openai_server):
    openai_server.context_tokens = 100
    with pytest.raises(CaseError, match="larger context"):
        provider().complete(REQUEST)
    assert len(openai_server.calls) == 1


@pytest.mark.parametrize(
    ("status", "body", "kind", "remedy"),
    [
        (429, error("Rate limit reached"), ThrottledError, "lower the concurrency"),
        (429, error("You exceeded your quota", code="insufficient_quota"), SetupError, "add credit"),
        (429, error("Request too large for tokens per min"), CaseError, "shorten"),
        (503, error("Loading model"), TransientError, "try again"),
        (504, "<html>Gateway Timeout</html>", LostReplyError, "try again"),
        (500, error("image input is not supported - hint: provide the mmproj"), SetupError, "takes no images"),
        (500, error("Context size has been exceeded."), TransientError, "lower the concurrency"),
        (
            400,
            error("request (1853 tokens) exceeds the available context size (512 tokens)"),
            CaseError,
            "larger context",
        ),
        (400, [error("API key not valid")], SetupError, "OPENAI_API_KEY"),
        (400, error("The image could not be decoded"), CaseError, "refused the case"),
        (400, error("Neither max_tokens nor max_completion_tokens"), SetupError, "refused"),
        (404, {"error": "model 'x' not found"}, SetupError, "model's name"),
        (307, "", SetupError, "check the address"),
        (200, "<html>Welcome</html>", SetupError, "ends in /v1"),
        (200, error("Upstream is busy", code=429), ThrottledError, "Upstream is busy"),
    ],
)
def test_error_is_classified_by_who_can_fix_it(openai_server, status, body, kind, remedy):
    openai_server.script = lambda call: (status, body)
    with pytest.raises(kind, match=remedy) as raised:
        provider().complete(REQUEST)
    assert raised.type is kind
    assert len(openai_server.calls) == (2 if "max_tokens" in str(body) else 1)


def test_no_connection_is_free_and_no_reply_is_not(openai_server):
    with pytest.raises(UnreachableError, match="start the server"):
        provider(base_url="http://127.0.0.1:1/v1").complete(REQUEST)
    released = threading.Event()
    openai_server.script = lambda call: released.wait(10) and None
    with pytest.raises(LostReplyError):
        provider(timeout=0.05).complete(REQUEST)
    released.set()


def test_reply_without_usage_is_counted_and_its_thinking_is_not_read(openai_server):
    text = f"<think>{json.dumps(verdict(rating=0))}</think>{json.dumps(verdict())}"
    openai_server.script = lambda call: (200, completion(text))
    [result] = judged(rubrics=["faithfulness"])
    assert result.passed
    assert result.usage.input_tokens > 500
    assert result.usage.output_tokens > 30


@pytest.mark.parametrize("status", [200, 400, 401, 403, 429, 500])
def test_echoed_key_reaches_no_error(openai_server, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    openai_server.script = lambda call: (status, f"{'x' * 275} {call.authorization}".replace("/", r"\/"))
    with pytest.raises((CaseError, SetupError, TransientError)) as raised:
        provider().complete(REQUEST)
    assert "sk-test" not in "".join(traceback.format_exception(raised.value))


def test_echoed_key_reaches_no_result(openai_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    openai_server.script = lambda call: (200, completion(json.dumps(verdict(reason=call.authorization))))
    assert [one.reason for one in judged(rubrics=["faithfulness"])] == ["Bearer [key]"]


def test_usual_key_goes_to_another_server_only_if_its_entry_names_it(openai_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with OpenAIStandIn() as other:
        other.key = KEY
        with pytest.raises(SetupError, match="api_key_env"):
            provider(base_url=other.url).complete(REQUEST)
        provider(base_url=other.url, api_key_env="OPENAI_API_KEY").complete(REQUEST)
    assert [call.authorization for call in other.calls] == [None, f"Bearer {KEY}"]


def test_secret_is_read_once_and_again_after_rotation(openai_server, monkeypatch):
    secrets = new_client("secretsmanager")
    monkeypatch.setattr("lenscheck.providers.openai_access.new_client", lambda *_, **__: secrets)
    with Stubber(secrets) as stub:
        for text in (KEY, json.dumps({"key": "sk-rotated-key"})):
            stub.add_response("get_secret_value", {"SecretString": text}, {"SecretId": SECRET})
        stub.add_client_error("get_secret_value", "ResourceNotFoundException")
        judge = provider(api_key_secret=SECRET)
        judge.complete(REQUEST)
        judge.complete(REQUEST)
        openai_server.key = "sk-rotated-key"
        judge.complete(REQUEST)
        with pytest.raises(SetupError, match="check api_key_secret"):
            provider(api_key_secret=SECRET).complete(REQUEST)
    assert [call.authorization[7:] for call in openai_server.calls] == [KEY, KEY, KEY, "sk-rotated-key"]


@pytest.mark.parametrize(
    "entry",
    [
        {"api_key": KEY},
        {"api_key_env": KEY},
        {"api_key_secret": KEY},
        {"base_url": KEY},
        {"base_url": "https://me:sk-test@models.example/v1"},
        {"base_url": f"https://models.example/v1?key={KEY}"},
    ],
)
def test_key_in_the_settings_is_refused_and_not_repeated(entry):
    with pytest.raises(SetupError) as raised:
        load_settings(model=MODEL, models={MODEL: entry})
    assert "sk-test" not in str(raised.value)


@pytest.mark.parametrize("typed", ["openai/gpt-4o", "gpt-4o", "OpenAI:gpt-4o", "ollama/gpt-4o", "openai:"])
def test_other_spellings_get_the_right_one(typed):
    with pytest.raises(SetupError, match='"openai:gpt-4o"'):
        load_settings(model=typed)


def test_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with pytest.raises(SetupError, match=r"pip install 'lenscheck\[openai\]'"):
        provider().complete(REQUEST)
