from .journal.export import export as export
from .loop import Monitor as Monitor
from .plant_file import check_plant as check_plant
from .plant_file import read_plant as read_plant
from .running import opened as opened
from .running import run as run
from .settings import Plant as Plant
