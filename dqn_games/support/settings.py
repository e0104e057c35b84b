"""The types that settings are made of. The presets in `configs/` give their values."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _whole(value: Any) -> Any:
    """`1e5` is a float to TOML and a count to people."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, BeforeValidator(_whole)]
Count = Annotated[Whole, Field(ge=0, le=10**13)]
Positive = Annotated[Whole, Field(ge=1, le=10**13)]
Share = Annotated[float, Field(ge=0, le=1)]
Scale = Annotated[float, Field(gt=0, le=1e6)]
Width = Annotated[Whole, Field(ge=1, le=16_384)]
Opening = Annotated[Whole, Field(ge=0, le=1000)]
Span = Annotated[Whole, Field(ge=1, le=64)]


class Settings(BaseModel):
    """The text under each field is that setting's description."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


def gigabytes(count: int) -> str:
    return f"{count / 2**30:,.1f} GB" if count < 2**60 else f"about 10^{count.bit_length() * 0.30103:.0f} bytes"
