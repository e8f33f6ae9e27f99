"""Simulated machines. They show that the software works, not that a method works in a plant."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
