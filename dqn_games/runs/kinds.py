"""The one list of networks, and of learners. A config's `kind` chooses among them."""

from dqn_games.learners.afterstate import AfterstateSettings
from dqn_games.learners.dqn_settings import DQNSettings
from dqn_games.learners.returns import CellsSettings, FullWidthSettings, LookaheadSettings
from dqn_games.networks.keras import KerasSettings
from dqn_games.networks.models import ColumnsSettings, GridSettings, LayersSettings
from dqn_games.networks.table import TableSettings
from dqn_games.networks.tuples import TuplesSettings

NETWORKS = (
    LayersSettings,
    ColumnsSettings,
    GridSettings,
    TableSettings,
    TuplesSettings,
    KerasSettings,
)
LEARNERS = (
    DQNSettings,
    FullWidthSettings,
    LookaheadSettings,
    CellsSettings,
    AfterstateSettings,
)
