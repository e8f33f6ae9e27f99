"""Checking a request's address or body against a description of its fields."""

from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request

from millwatch.errors import InvalidValue, MillwatchError
from millwatch.report.tables import FORMULA

_MAX_BODY = 16_384


def _tidy(text: str | None) -> str | None:
    return " ".join((text or "").split()) or None


def _no_formula(label: str | None) -> str | None:
    if label and FORMULA.match(label):
        raise ValueError("it must not begin with = + - or @, since a spreadsheet would run it as a formula")
    return label


Text = Annotated[Annotated[str, Field(max_length=500)] | None, AfterValidator(_tidy)]
Label = Annotated[Text, AfterValidator(_no_formula)]


class Asked(BaseModel):
    """The base class for the fields that a route accepts. Any other field is refused."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


T = TypeVar("T", bound=Asked)


def query_of(request: Request, query_type: type[T]) -> T:
    try:
        return query_type.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise _refusal(error) from None


async def body_of(request: Request, body_type: type[T]) -> T:
    content = b""
    async for part in request.stream():
        content += part
        if len(content) > _MAX_BODY:
            raise HTTPException(413, f"The request is too large. It may have up to {_MAX_BODY} bytes.")
    try:
        return body_type.model_validate_json(content or b"{}")
    except ValidationError as error:
        raise _refusal(error) from None


def _refusal(error: ValidationError) -> MillwatchError:
    invalid = InvalidValue.first_in(error)
    name = str(invalid.place[0]) if invalid.place else "The request"
    return MillwatchError(f"{invalid.describe(name, show_value=False)}.")
