from .crusher.experiment import reproduce_crusher as reproduce_crusher
from .findings import Findings as Findings
from .mill.experiment import reproduce_mill as reproduce_mill
