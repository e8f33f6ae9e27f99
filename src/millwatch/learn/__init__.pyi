from .pnn import PNNClassifier as PNNClassifier
from .swarm import SwarmResult as SwarmResult
from .swarm import aepso as aepso
from .tuned_pnn import AEPSOPNNClassifier as AEPSOPNNClassifier
