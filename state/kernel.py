"""How kernels are compiled, and where they are cached."""

import hashlib
import logging
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba import types
from numba.core import caching
from numba.misc.appdirs import user_cache_dir

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).resolve().parent.parent
_IMPORT = re.compile(r"^from ((?:state|scoring)[.\w]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    dispatcher = numba.njit(error_model="numpy", no_cfunc_wrapper=True)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def routine(function: Function) -> Function:
    """Compile a function that only kernels call. Python cannot call it."""
    dispatcher = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(
        function
    )
    resolve = dispatcher.get_call_template

    def widened(kind: types.Type) -> types.Type:
        return types.int64 if isinstance(kind, types.Integer) else types.unliteral(kind)

    # Otherwise numba compiles it again for each width of integer, and each literal.
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(widened, args)), kws)
    return dispatcher


@cache
def _source_digest(module: str) -> str:
    """A digest of a module and all that it imports: numba's own looks at one file only."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            path = _ROOT / name.replace(".", "/")
            file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            sources[name] = file.read_text("utf-8")
            waiting += _IMPORT.findall(sources[name])
    versions = (numba.__version__, numba.config.BOUNDSCHECK)
    return hashlib.sha256(repr((versions, sorted(sources.items()))).encode()).hexdigest()[:16]


@cache
def _cache_folder() -> Path:
    folder = Path(numba.config.CACHE_DIR or user_cache_dir("segue", appauthor=False), "kernels")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    logging.getLogger("segue").warning("Cannot cache kernels in %s: set NUMBA_CACHE_DIR", folder)
    return Path(tempfile.mkdtemp(prefix="segue-kernels-"))


@cache
def _announce_compiling() -> None:
    logging.getLogger("segue").warning("Compiling kernels. This happens once, and they are cached.")


class _Locator(caching._CacheLocator):
    """Keyed on the source and not on its place, so that every install shares one cache."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._module, self._py_file = function.__module__, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_cache_folder() / f"{self._module}-{self.get_source_stamp()}")

    def get_source_stamp(self) -> str:
        return _source_digest(self._module)

    def get_disambiguator(self) -> str:
        return ""


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _CacheFiles

    def load_overload(self, signature: object, context: object) -> object:
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled
