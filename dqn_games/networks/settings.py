"""The `[network]` section of a config. These classes only hold values, which `runs/build.py` checks and uses.

To add a kind of neural network, add its class here and to `NetworkSettings`, and describe its layers in `models.py`.
"""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from dqn_games.support.settings import Scale, Settings, Share, Span, Whole, Width

Return = Annotated[float, Field(ge=-1e9, le=1e9)]


class NeuralSettings(Settings):
    """Every neural network has these settings."""

    kind: str
    encoder: str
    """How a position becomes the network's input. A board game has `cells` (one-hot), `mover` (one vector, from the
    mover's side), `grid` (planes) and `pixels`. Connect Four adds `planes`, `threats` and `pixels_mover`, and 2048 adds
    `log_tiles` and `neighbours`. An environment has `flat`, `observation` (scaled by its bounds) and `pixels_motion`.
    OpenSpiel's tensor is `observation`."""
    output: Literal["linear", "tanh"]
    """The function after the last layer. The learner of λ-returns fits `tanh` by cross-entropy."""
    output_scale: Scale = 1.0
    """The output is multiplied by this."""
    mirror: bool
    """In play, Q is averaged over the board's symmetries."""
    normalize_inputs: bool = False
    """Each input is centred and scaled by its running mean and spread, and clipped to ±5."""
    normalize_returns: bool = False
    """Q is scaled by the running size of the returns, and `support` widens to hold them. Learning awaits a reward."""

    @property
    def sees_pixels(self) -> bool:
        return self.encoder.startswith("pixels")


class DescribedSettings(NeuralSettings):
    """The networks that `models.py` describes have these settings too."""

    atoms: Annotated[Whole, Field(ge=1, le=1001)] = 1
    """Above 1, the network predicts a distribution over this many returns."""
    support: Annotated[list[Return], Field(min_length=2, max_length=2)] = [-1.0, 1.0]  # noqa: RUF012
    """The lowest and the highest of those returns. The others are evenly spaced between them."""
    noise: Share = 0.0
    """Above 0, dense layers are noisy. Their spread starts at this, divided by √(the layer's number of inputs)."""


class Convolution(Settings):
    """A convolution has SAME padding, and is followed by ReLU."""

    filters: Width
    """The number of planes that it gives."""
    size: Span
    """The side of its square window."""
    stride: Span
    """The cells by which the window moves."""
    pool: Span
    """Above 1, a max pool of this size and stride follows."""


class LayersSettings(DescribedSettings):
    """This network is a plain stack of ReLU layers: convolutions, and then dense layers."""

    kind: Literal["layers"]
    input_scale: Scale
    """The input is multiplied by this."""
    convolutions: Annotated[list[Convolution], Field(max_length=32)]
    """The first layers, as `[{filters = 32, size = 3, stride = 1, pool = 2}, ...]`."""
    dense: Annotated[list[Width], Field(max_length=32)]
    """The widths of the dense layers, as `[128, 64]`."""
    init: Literal["truncated_normal", "he"]
    """How the first weights are drawn. `he` scales each layer by its number of inputs."""
    init_stddev: Scale
    """The standard deviation of the first weights, for `truncated_normal`."""
    init_bias: Share
    """The first value of each bias, for `truncated_normal`."""
    dueling: bool
    """Q is a value for the position plus an advantage for the move."""
    layer_norm: bool = False
    """Each dense layer is followed by layer normalisation."""
    grid_filters: Annotated[Whole, Field(ge=0, le=1024)] = 0
    """Above 0, the grid in an environment's observation first goes through a convolution with this many filters."""


class ColumnsSettings(DescribedSettings):
    """The column network is for games whose moves are the board's columns."""

    kind: Literal["columns"]
    width: Width
    """The size of each column's vector."""
    blocks: Span
    """The number of residual blocks."""
    dueling: bool = True
    """Q is a value for the position plus an advantage for the move."""


class GridSettings(DescribedSettings):
    """The grid network is a small convolutional one, which gives the Q of each cell's moves at that cell."""

    kind: Literal["grid"]
    width: Width
    """The size of each cell's vector."""
    blocks: Span
    """The number of residual blocks."""


class KerasSettings(NeuralSettings):
    """This network is a Keras model of the user's own."""

    kind: Literal["keras"]
    function: str
    """The name of the function that makes it, which `--network` sets. It is only compared, and never imported."""

    atoms: ClassVar[int] = 1
    noise: ClassVar[float] = 0.0


class TableSettings(Settings):
    """A Q-table has a row for each board."""

    kind: Literal["table"]

    mirror: ClassVar[bool] = False
    sees_pixels: ClassVar[bool] = False


class TuplesSettings(Settings):
    """An n-tuple network has a table for each of a few tuples of cells."""

    kind: Literal["tuples"]
    cells: Annotated[list[str], Field(min_length=1, max_length=32)]
    """Each tuple's cells, as hexadecimal digits. The board's cells are numbered row by row."""

    mirror: ClassVar[bool] = False
    sees_pixels: ClassVar[bool] = False


NetworkSettings = LayersSettings | ColumnsSettings | GridSettings | TableSettings | TuplesSettings | KerasSettings
