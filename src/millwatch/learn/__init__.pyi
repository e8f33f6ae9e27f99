from .pnn import PNNClassifier as PNNClassifier
from .swarm import SwarmResult as SwarmResult
from .swarm import aepso as aepso
from .transformers import EWTDenoiser as EWTDenoiser
from .transformers import MultiscaleEntropy as MultiscaleEntropy
from .transformers import WithinClassWhitener as WithinClassWhitener
from .tuned_pnn import AEPSOPNNClassifier as AEPSOPNNClassifier
