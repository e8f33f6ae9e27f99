from .calibration import calibrate as calibrate
from .labelled_windows import load_windows as load_windows
from .model import Model as Model
from .storage import load_model as load_model
from .training import train as train
