from .boost import CONTROLLER_W as CONTROLLER_W
from .boost import Boost as Boost
from .boost import deck_text as deck_text
from .design import design_boost as design_boost
from .fixed import BoostTable as BoostTable
from .fixed import characterise_boost as characterise_boost
from .tracking import TrackingTable as TrackingTable
from .tracking import characterise_tracking as characterise_tracking
