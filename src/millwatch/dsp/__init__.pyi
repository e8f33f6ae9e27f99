from .entropy.measures import fuzzy_entropy as fuzzy_entropy
from .entropy.measures import multiscale_entropy as multiscale_entropy
from .entropy.measures import partial_mean as partial_mean
from .entropy.measures import sample_entropy as sample_entropy
