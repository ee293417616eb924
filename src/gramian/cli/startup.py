"""Settings that only a process of our own may make. They shorten a command's start."""

import gc
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

# scikit-learn imports these for the sake of features that most commands never reach.
UNUSED = ("pandas", "scipy.stats")


def hurry() -> None:
    # Imports make a great many objects and no garbage, so looking for some is wasted time.
    gc.set_threshold(1_000_000)
    sys.setswitchinterval(1e-4)  # lets the thread that reads a table get past the one that imports
    for name in UNUSED:
        defer(name)


def defer(name: str) -> None:
    """Let the package `name` be imported now, but run its code only when it is first used.

    `importlib.util.LazyLoader` will not do: a second `import` statement sets it off.
    """
    # Asked for a subpackage, `find_spec` would import its parent.
    parent = name.rpartition(".")[0]
    around = find_spec(parent) if parent else None
    spec = PathFinder.find_spec(name, around.submodule_search_locations if around else None)
    if name in sys.modules or spec is None or spec.loader is None:
        return
    loader, package = spec.loader, module_from_spec(spec)
    path = vars(package).pop("__path__")  # so that importing a part of it counts as a use

    def run(attribute: str) -> Any:
        del vars(package)["__getattr__"]
        package.__path__ = path
        loader.exec_module(package)
        return getattr(package, attribute)

    vars(package)["__getattr__"] = run
    sys.modules[name] = package


def wake_numba() -> None:
    """Do now the quarter second of loading that Numba would do at the first kernel's call."""
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()
