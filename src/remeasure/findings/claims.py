"""A post and its claims, from `data/published/`. They are written down before anything is measured."""

import tomllib
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from remeasure.chapters.chapter import Chapter
from remeasure.errors import BadInput, unknown
from remeasure.servers import catalogue

Kind = Literal["size", "direction", "same", "fact"]
Era = Literal["then", "now"]
Verdict = Literal["holds", "stronger", "weaker", "gone", "overturned", "inconclusive", "not-run"]


class _Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Post(_Declared):
    title: str
    date: str | None = None
    author: str | None = None
    address: str | None = Field(default=None, pattern="^https?://")
    stand_ins: list[str] = []  # The nearest releases to the post's that can be had.


class Needs(_Declared):
    """What a claim cannot be tried without. A run that lacks it gives one `not-run` finding."""

    subject: str
    remedy: str
    era: Era = "now"


class Premise(_Declared):
    """What a claim takes for granted, such as a table that outgrows the pool. Without it, the ratio is not judged."""

    parameter: str
    above: float
    so_that: str

    def unmet(self, values: Mapping[str, Any]) -> str | None:
        if values[self.parameter] > self.above:
            return None
        return f"Set {self.parameter} above {self.above:,.10g}, so that {self.so_that}."


class Claim(_Declared):
    id: str
    kind: Kind
    says: str
    question: str | None = None  # The title of its figure.
    source: str  # What the post reported, in a few words.
    ours: bool = False  # Added by the book, not made by the post.
    published: float | None = Field(default=None, gt=0)  # The post's ratio.
    published_on: dict[str, float] = {}  # Another of its ratios for "mariadb", or a series such as "mysql:5.7".
    least: float = Field(default=1, ge=1)  # For `direction`: the least ratio that counts.
    tolerance: float | None = Field(default=None, gt=1)  # For `same`: the largest factor that counts as no difference.
    ratio: str | None = None  # What is divided by what, as a sentence with {} for "3.6 times".
    ratio_if: dict[Literal["modelled", "emulated"], str] = {}  # That sentence, for evidence of another kind.
    stand_in_lacks: str | None = None  # Why a stand-in that fails this fact does not refute the post.
    needs: Needs | None = None
    premise: Premise | None = None
    advice: dict[Verdict, str] = {}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.kind == "size" and (self.published or 0) <= 1:
            raise ValueError("a size claim needs `published`, oriented to be above 1")
        if self.kind == "same" and self.tolerance is None:
            raise ValueError("a claim of no difference needs `tolerance`")
        if self.kind != "fact" and any("{}" not in said for said in (self.ratio or "", *self.ratio_if.values())):
            raise ValueError("a claim about a ratio needs `ratio`, a sentence with {} in it")
        if self.kind == "fact" and self.premise:
            raise ValueError("a fact takes no `premise`: its function can raise `Unavailable`")
        return self

    def on(self, flavour: str, version: str) -> "Claim":
        """With the post's figure for this release."""
        for series, ratio in self.published_on.items():
            if series == flavour or f"{flavour}:{version}.".startswith(f"{series}."):
                return self.model_copy(update={"published": ratio})
        return self

    def sentence(self, evidence: str) -> str | None:
        return next((said for kind, said in self.ratio_if.items() if kind == evidence), self.ratio)

    @property
    def threshold(self) -> float | None:
        """The figure that a measured ratio is held against."""
        return {"size": self.published, "direction": self.least, "same": self.tolerance}.get(self.kind)


class Published(_Declared):
    post: Post
    claims: list[Claim]
    tables: dict[str, Any] = {}

    def claim(self, name: str) -> Claim:
        claims = {claim.id: claim for claim in self.claims}
        if name not in claims:
            raise unknown("claim", name, claims)
        return claims[name]

    def era(self, flavour: str, version: str) -> Era:
        """`then` for a stand-in and anything older of its flavour."""
        for stand_in in self.post.stand_ins:
            newest = catalogue.version_tuple(stand_in)
            if stand_in.startswith(f"{flavour}:") and catalogue.version_tuple(version)[: len(newest)] <= newest:
                return "then"
        return "now"


def load(chapter: Chapter) -> Published:
    if chapter.is_command:
        return Published(post=Post(title=chapter.title), claims=[])
    try:
        published = Published.model_validate(tomllib.loads(chapter.claims_file.read_text(encoding="utf-8-sig")))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{chapter.claims_file}: {error}") from error
    except ValidationError as error:
        raise BadInput(f"{chapter.claims_file}: {first_fault(error)}") from error
    numbers = [name for name, one in chapter.parameters.items() if isinstance(one.default, int | float)]
    for claim in published.claims:
        if claim.premise and claim.premise.parameter not in numbers:
            fault = f"the premise of {claim.id} names {claim.premise.parameter}, which is not a numeric parameter"
            raise BadInput(f"{chapter.claims_file}: {fault}.")
    return published


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    return f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
