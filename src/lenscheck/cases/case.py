"""A case: what an agent was shown and asked, and what it answered."""

import base64
import io
import json
import math
import os
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, ValidationInfo, WrapValidator, field_validator, model_validator

from lenscheck import limits
from lenscheck.errors import CaseError
from lenscheck.text.hashing import digest

LONGEST_INTEGER_BITS = 14_000  # Python refuses to write out an integer of over 4,300 digits

Name = Annotated[str, Field(max_length=limits.MAX_NAME_CHARACTERS)]
# True and false stay booleans, because on a scale of 1-5 a pass must not be read as 1.
Label = Annotated[
    FiniteFloat, WrapValidator(lambda label, as_number: label if isinstance(label, bool) else as_number(label))
]


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def is_blank(value: Any) -> bool:
    """True for null, an empty cell, and the NaN that pandas uses for an empty cell."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def plain(value: Any, depth: int = 0) -> Any:
    """Converts a value to one that strict JSON can hold."""
    if depth > limits.MAX_NESTING:
        raise ValueError(f"it is nested over {limits.MAX_NESTING} levels deep; flatten it")
    if isinstance(value, str):
        # Half of a surrogate pair, left by cutting text in the middle of an emoji, cannot be stored or sent.
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, BaseModel):
        return plain(value.model_dump(mode="json"), depth)
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, int) and value.bit_length() > LONGEST_INTEGER_BITS:
        raise ValueError("it holds a number with thousands of digits; put that in quotes")
    return value if value is None or isinstance(value, int | float) else str(value)


def image_source(image: Any) -> str:
    if isinstance(image, str | os.PathLike):
        return str(plain(os.fsdecode(image)))
    if not isinstance(image, bytes | bytearray):
        from PIL import ImageOps

        kind = "PNG" if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA") else "TIFF"
        try:
            ImageOps.exif_transpose(image).save(saved := io.BytesIO(), kind)
        except (OSError, ValueError, AssertionError, AttributeError):  # the last two are Pillow's for a closed file
            raise CaseError("its Pillow image is closed or damaged; keep it open, or give its path") from None
        image = saved.getvalue()
    return "data:application/octet-stream;base64," + base64.b64encode(image).decode()


class Case(BaseModel, frozen=True, extra="forbid"):
    """`image` is a path, a URL, bytes or a Pillow image, or a list of them."""

    id: Name = ""
    agent: Name = "default"
    version: Name | None = None
    image: Any = None
    instruction: str
    context: Any = None
    response: Any = None
    reference: Any = None
    text_only: bool = False
    rubrics: tuple[Any, ...] | None = Field(None, min_length=1, max_length=limits.MAX_RUBRICS_IN_CASE)
    labels: dict[str, Label] = {}
    metadata: dict[str, Any] = {}
    source: str | None = Field(None, exclude=True, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_fields(cls, given: Any) -> Any:
        """Drops blank fields. An empty response is kept, because it is an answer and is judged."""
        if not isinstance(given, Mapping):
            return given
        return {name: value for name, value in given.items() if name == "response" or not is_blank(value)}

    @field_validator("id", "agent", "version", mode="before")
    @classmethod
    def _normalise_name(cls, name: Any, info: ValidationInfo) -> Any:
        if isinstance(name, float) and name.is_integer() and info.field_name == "id":
            name = int(name)
        name = plain(name)
        # macOS writes an accent as a character of its own, which would split one agent into two.
        return unicodedata.normalize("NFC", str(name).strip()) if isinstance(name, str | int | float) else name

    @field_validator("instruction", "context", "response", "reference", mode="before")
    @classmethod
    def _check_text_length(cls, value: Any) -> Any:
        value = plain(value)
        if (length := len(as_text(value))) > limits.MAX_TEXT_CHARACTERS:
            raise ValueError(
                f"it has {length:,} characters, over the limit of {limits.MAX_TEXT_CHARACTERS:,}; split it"
            )
        return value

    @field_validator("metadata", "labels", mode="before")
    @classmethod
    def _plain_json(cls, value: Any) -> Any:
        return plain(value)

    @field_validator("rubrics", mode="before")
    @classmethod
    def _list_rubrics(cls, rubrics: Any) -> Any:
        if rubrics is None:
            return None
        listed = plain(rubrics if isinstance(rubrics, list | tuple) else [rubrics])
        if not all(isinstance(rubric, str | dict) for rubric in listed):
            raise ValueError('give each rubric as a name, or as {"name": ..., "criteria": ...}')
        return listed or None

    @model_validator(mode="after")
    def _check_images_and_set_id(self) -> Self:
        images = self._given_images()
        if not images and not self.text_only:
            raise ValueError('"image" is missing; add it, or set "text_only": true to judge without one')
        if len(images) > limits.MAX_IMAGES_IN_CASE:
            raise ValueError(f"it has {len(images)} images, over the limit of {limits.MAX_IMAGES_IN_CASE}; split it")
        if not all(
            isinstance(one, str | bytes | bytearray | os.PathLike) or hasattr(one, "getbands") for one in images
        ):
            raise ValueError('"image" must be a path or a URL, or a list of them')
        if not self.id:
            object.__setattr__(self, "id", digest(self.text_hash, self.images, self.metadata, length=16))
        return self

    def _given_images(self) -> list[Any]:
        images = self.image if isinstance(self.image, list | tuple) else [self.image]
        return [] if self.text_only else [image for image in images if not is_blank(image)]

    @property
    def images(self) -> tuple[str, ...]:
        """Each image as a path or a URL."""
        return tuple(map(image_source, self._given_images()))

    @property
    def response_text(self) -> str:
        return as_text(self.response)

    @property
    def text_hash(self) -> str:
        """Hashes everything that a verdict depends on except the images. Labels and metadata are not included."""
        texts = [as_text(text) for text in (self.instruction, self.context, self.response, self.reference)]
        return digest(self.id, self.agent, self.version, texts)

    def hash_with(self, image_sha256s: list[str]) -> str:
        """A result's `case_hash`."""
        return digest(self.text_hash, image_sha256s)

    def to_row(self) -> dict[str, Any]:
        """The case in the form that a file or a message holds."""
        row = self.model_dump(exclude_defaults=True, exclude={"image"})
        return {**row, "id": self.id, "image": list(self.images), "response": self.response}
