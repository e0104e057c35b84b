"""The typed settings of Q-functions and learners. Their values and meanings are written in `configs/`."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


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
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Convolution(Settings):
    filters: Width
    size: Span
    stride: Span
    pool: Span


class NetworkSettings(Settings):
    encoder: str
    output: Literal["linear", "tanh"]
    mirror: bool


class LayersSettings(NetworkSettings):
    kind: Literal["layers"]
    input_scale: Scale
    convolutions: Annotated[list[Convolution], Field(max_length=32)]
    dense: Annotated[list[Width], Field(max_length=32)]
    init: Literal["truncated_normal", "he"]
    init_stddev: Scale
    init_bias: Share
    dueling: bool


class ColumnsSettings(NetworkSettings):
    kind: Literal["columns"]
    width: Width
    blocks: Span


class TableSettings(Settings):
    kind: Literal["table"]


class TuplesSettings(Settings):
    kind: Literal["tuples"]
    cells: Annotated[list[str], Field(min_length=1, max_length=32)]

    @model_validator(mode="after")
    def _are_hex(self) -> Self:
        for cells in self.cells:
            if not re.fullmatch("[0-9a-f]+", cells) or len(set(cells)) < len(cells):
                raise ValueError(f"a tuple is distinct cells in hex, such as '0145', not '{cells[:20]}'")
        return self


class LearnerSettings(Settings):
    learning_rate: Scale
    schedule_steps: Count
    decay_share: Annotated[float, Field(gt=0, le=1)]

    def rate_at(self, step: int) -> float:
        """Constant, then falling to zero over the last `decay_share` of `schedule_steps`, if that is set."""
        if not self.schedule_steps:
            return self.learning_rate
        left = (1 - step / self.schedule_steps) / self.decay_share
        return self.learning_rate * min(1.0, max(0.0, left))


class BufferedSettings(LearnerSettings):
    gamma: Share
    batch_size: Annotated[Whole, Field(ge=1, le=65_536)]
    buffer_size: Positive
    learning_starts: Count
    moves_per_update: Positive

    @model_validator(mode="after")
    def _batch_fits(self) -> Self:
        if self.batch_size > self.buffer_size:
            raise ValueError(f"batch_size {self.batch_size} is larger than buffer_size {self.buffer_size}")
        return self


class ReplaySettings(BufferedSettings):
    kind: Literal["replay"]
    reward: str
    epsilon_initial: Share
    epsilon_final: Share
    epsilon_updates: Positive
    epsilon_in_use: bool
    opening_moves: Opening
    useless_moves: bool
    bootstrap_terminal: bool
    epochs: Annotated[Whole, Field(ge=0, le=1000)]
    minibatch_size: Positive
    target_every: Count
    double: bool
    n_step: Span
    loss: Literal["squared", "huber"]

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.epsilon_final > self.epsilon_initial:
            raise ValueError("epsilon_final is above epsilon_initial, but ε only falls")
        if self.double and not self.target_every:
            raise ValueError("double needs a target network; set learner.target_every, for example to 1000")
        return self


class FullWidthSettings(BufferedSettings):
    kind: Literal["full_width"]
    full_width: bool
    trace_decay: Share
    trace_fade: Scale
    temperature: Scale
    epsilon: Share
    opening_moves: Opening
    augment: bool

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.trace_decay and not self.full_width:
            raise ValueError("a λ-return needs every move's value; set trace_decay = 0 or full_width = true")
        return self


class AfterstateSettings(LearnerSettings):
    kind: Literal["afterstate"]
    trace_decay: Share
    horizon: Span
    coherence: bool
