"""Gives the judge that a model id stands for."""

from collections.abc import Mapping
from typing import Any

from lenscheck.aws import new_client
from lenscheck.judges.prompt import Prompt
from lenscheck.judges.verdict import Judge
from lenscheck.providers.bedrock import BedrockJudge, Pace
from lenscheck.providers.catalog import OCR_MODEL, ModelEntry, look_up


def choose_judge(
    model: str,
    models: Mapping[str, ModelEntry],
    prompt: Prompt,
    pace: Pace,
    *,
    read_timeout: float,
    pool: int,
    client: Any = None,
) -> Judge:
    if model == OCR_MODEL:
        from lenscheck.judges.ocr import OcrJudge

        return OcrJudge()
    # One attempt: `pace` decides what is tried again, and a hidden retry could be paid for unseen.
    client = client or new_client("bedrock-runtime", attempts=1, read_timeout=read_timeout, pool=pool)
    return BedrockJudge(client, model, look_up(model, models), prompt, pace)
