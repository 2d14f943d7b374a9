"""From EBSD scans to microstructure. The public names are listed in ``__init__.pyi``."""

import lazy_loader

from lattice_genome.core.progress import loading

__version__ = "0.1.0"
_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with loading():
        globals()[name] = found = _find(name)
    return found
