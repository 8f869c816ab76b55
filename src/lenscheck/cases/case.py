"""A case: what an agent was shown and asked, and what it answered."""

import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, ValidationInfo, WrapValidator, field_validator, model_validator

from lenscheck import limits
from lenscheck.cases.embedded import has_printed_image, lift_media
from lenscheck.cases.values import as_text, image_source, is_blank, is_image, plain, text_or_data_url
from lenscheck.errors import CaseError
from lenscheck.text.hashing import digest

SHOWN_TEXTS = ("instruction", "context", "response")

Name = Annotated[str, Field(max_length=limits.MAX_NAME_CHARACTERS)]
# True and false stay booleans, because on a scale of 1-5 a pass must not be read as 1.
Label = Annotated[
    FiniteFloat, WrapValidator(lambda label, as_number: label if isinstance(label, bool) else as_number(label))
]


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
        kept = {name: value for name, value in given.items() if not is_blank(value)}
        if "response" in given:
            kept.setdefault("response", given["response"] if isinstance(given["response"], str) else None)
        return kept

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
        value = plain(value, text_or_data_url)
        if (length := len(as_text(value))) > limits.MAX_TEXT_CHARACTERS:
            length = len(as_text(lift_media(value, [])))
        if length > limits.MAX_TEXT_CHARACTERS:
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
        if not images and not self.text_only and not self.sources:
            raise ValueError('"image" is missing; add it, or set "text_only": true to judge without one')
        if len(images) > limits.MAX_IMAGES_IN_CASE:
            raise ValueError(f"it has {len(images)} images, over the limit of {limits.MAX_IMAGES_IN_CASE}; split it")
        if not all(map(is_image, images)):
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
    def sources(self) -> tuple[str, ...]:
        """Every file that the judge sees: the images, then the media inside the text."""
        return self.as_shown().images

    def as_shown(self) -> Self:
        """The case with the media inside its text moved to `image`, and a marker in the place of each."""
        sources = list(self.images)
        texts = {name: lift_media(getattr(self, name), sources) for name in SHOWN_TEXTS}
        return self.model_copy(update={**texts, "image": sources, "text_only": not sources})

    def check_media_can_be_shown(self) -> None:
        for name in (*SHOWN_TEXTS, "reference"):
            if has_printed_image(as_text(getattr(self, name))):
                raise CaseError(f'"{name}" holds an image printed with str(); give the image itself, or its base64')
        if lift_media(self.reference, []) != self.reference:
            raise CaseError('"reference" holds a picture, and a reference must be text; move it to "context"')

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
