"""Signal processing on arrays. Time is the last axis, and leading axes are a batch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
