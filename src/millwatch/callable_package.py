"""A package that shares its name with a public function, as `millwatch.rotation` does."""

import inspect
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any


class _CallablePackage(ModuleType):
    # Importing a package binds its name in its parent, which would hide a function of that name. So the package itself
    # is made to act as the function.

    _find_function: Callable[[], Any]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._find_function()(*arguments, **keywords)

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        """The function's signature and docstring, which are what `help` should show."""
        return f"{self.__name__}{self.__signature__}\n\n{inspect.getdoc(self._find_function())}"

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self._find_function())


def make_callable(package: str, find_function: Callable[[], Any] | None = None) -> None:
    """Make a call of the package call the result of `find_function`, or else its own function of the same name."""
    module = import_module(package)
    vars(module)["_find_function"] = find_function or (lambda: getattr(module, package.rpartition(".")[2]))
    module.__class__ = _CallablePackage
