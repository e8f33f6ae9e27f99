from .campaigns import crushing as crushing
from .campaigns import iron_schedule as iron_schedule
from .campaigns import write_crusher as write_crusher
from .campaigns import write_mill as write_mill
from .crusher import Crusher as Crusher
from .mechanics import Simulated as Simulated
from .mill import LOAD_STATES as LOAD_STATES
from .mill import Mill as Mill
