"""Writes a random sample of a deployment's cases for people to label. The judge's verdicts stay out of it."""

import io
import random
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from lenscheck.cases import Case, as_text
from lenscheck.cases.sheets import GUARDED
from lenscheck.cloud.deployment import Deployment
from lenscheck.cloud.judged_cases import JudgedCases
from lenscheck.errors import LenscheckError, SetupError
from lenscheck.media import ImageFile
from lenscheck.results.spreadsheet import csv_line
from lenscheck.stores.dynamodb.items import result_of
from lenscheck.stores.dynamodb.queries import ResultQueries, Selection
from lenscheck.stores.dynamodb.table import Item

SHEET = "cases.csv"


@dataclass
class Sample:
    sheet: Path
    cases: int = 0
    passed_over: list[str] = field(default_factory=list)


def write_sample(deployment: Deployment, selection: Selection, size: int, folder: Path) -> Sample:
    sample = Sample(folder / SHEET)
    if sample.sheet.exists():
        raise SetupError(f"{sample.sheet} exists, and may hold labels; name another folder")
    queries, judged = ResultQueries(deployment.client("dynamodb"), deployment.table), JudgedCases(deployment)
    rows: list[tuple[Case, list[str], list[str]]] = []
    for entries in _shuffled_cases(queries.entries(selection)):
        results = [result_of(item) for item in queries.whole(entries[:100])]
        if not results:
            continue  # expired since it was listed
        rubrics = sorted({result.rubric for result in results})
        try:
            case, images = judged.read(results[0])
        except LenscheckError as error:
            sample.passed_over.append(f"{results[0].case_id}: {error}")
            continue
        rows.append((case, [_save(image, folder) for image in images], rubrics))
        if len(rows) == size:
            break
    if not rows:
        cause = f" ({sample.passed_over[0]})" if sample.passed_over else ""
        raise SetupError(f"there is no scored case to sample{cause}; check --agent, --rubric and --since")
    _write_sheet(sample.sheet, rows)
    sample.cases = len(rows)
    return sample


def _shuffled_cases(entries: Iterable[Item]) -> list[list[Item]]:
    """By content: by result, more rubrics would make a case likelier, and by id, a reused id would hide cases."""
    cases: dict[str, list[Item]] = {}
    for entry in entries:
        if entry["status"]["S"] == "scored":
            cases.setdefault(entry["case_hash"]["S"], []).append({"pk": entry["pk"], "sk": entry["sk"]})
    return random.sample(list(cases.values()), len(cases))


def _save(image: ImageFile, folder: Path) -> str:
    """The name is ours, and the extension is that of the content: a person will double-click this file."""
    try:
        extension = str(Image.open(io.BytesIO(image.data)).format).lower().replace("mpo", "jpeg")
    except (OSError, Image.DecompressionBombError):
        extension = "pdf" if b"%PDF" in image.data[:1024] else "jpeg" if image.data[:2] == b"\xff\xd8" else "heic"
    name = f"images/{image.sha256[:12]}.{extension}"
    (folder / "images").mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(image.data)
    return name


def _guarded(text: str) -> str:
    """On saving, a spreadsheet would turn 84.20 into 84.2 and reformat dates, and then the case would be another."""
    changeable = len(text) < 40 and text[:1] not in "{[" and re.search(r"\d|^\s*(true|false)\s*$", text, re.IGNORECASE)
    return f"'{text}" if changeable or text.startswith(("'", " ")) else text


def _write_sheet(sheet: Path, rows: list[tuple[Case, list[str], list[str]]]) -> None:
    labels = sorted({rubric for _, _, rubrics in rows for rubric in rubrics})
    texts = ("instruction", "context", "response", "reference")
    header = [
        "image",
        *texts,
        *(f"label.{name}" for name in labels),
        "id",
        "agent",
        "version",
        "rubrics",
        "text_only",
        GUARDED,
    ]
    lines = [csv_line(header)]
    for case, images, rubrics in rows:
        inline = {rubric.get("name"): rubric for rubric in case.rubrics or () if isinstance(rubric, dict)}
        asked = [inline.get(name, name) for name in rubrics]
        lines.append(
            csv_line(
                [
                    images if len(images) > 1 else "".join(images),
                    *(_guarded(as_text(getattr(case, name))) for name in texts),
                    *[""] * len(labels),
                    *map(_guarded, (case.id, case.agent, case.version or "")),
                    asked if inline else ", ".join(rubrics),
                    "true" * case.text_only,
                    1,
                ]
            )
        )
    sheet.parent.mkdir(parents=True, exist_ok=True)
    sheet.write_text("\r\n".join(lines) + "\r\n", "utf-8-sig", newline="")  # Excel needs the byte-order mark
