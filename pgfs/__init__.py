"""Buy only the features worth their price, one case at a time, on probabilistic graphs."""

import lazy_loader

__version__ = "0.2.0"

# The public names are listed in __init__.pyi; each one's module loads on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
