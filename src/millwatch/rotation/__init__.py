"""A mill's speed, the angles of its charge, and strikes on its liner, turn by turn. None of it needs training."""

import lazy_loader

from millwatch.callable_package import make_callable

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
make_callable(__name__)
