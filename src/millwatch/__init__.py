"""millwatch tells how loaded a ball mill is, and what is entering a crusher, from vibration and sound.

Start with `read` for a recording, `evaluate` to see how well labelled recordings can be learnt, and `train` for a
model. The packages `dsp` and `learn` hold the signal processing and the estimators as building blocks.
"""

import lazy_loader

from millwatch.callable_package import make_callable

__version__ = "0.2.0.dev0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The package `features` may not import the function of that name, which is in a higher layer. So they are joined here.
make_callable("millwatch.features", lambda: __getattr__("feature_table"))
