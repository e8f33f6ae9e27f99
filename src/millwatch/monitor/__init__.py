"""Running models live: sources, alarms, the journal, and the outputs to the control system."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
