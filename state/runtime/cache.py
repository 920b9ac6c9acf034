"""Where compiled kernels are kept, and when one is stale.

numba's own cache looks at one source file, and so misses an edit to what a kernel calls. This one
goes by all that the kernel refers to, however that was imported and wherever it is.
"""

import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numba.cpython.hashing  # its import defines symbols that a cached kernel may name
import numpy as np
from numba.core import caching
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from state.runtime.records import RecordClass

log = logging.getLogger("segue")


@cache
def fingerprint(function: Any) -> str:
    """A digest of a function's code, and of every value and function that it names."""
    parts = "\n".join(_described(function, (), set()))
    return hashlib.sha256(f"{_runtime_digest()}{parts}".encode()).hexdigest()[:20]


def _described(value: Any, attributes: tuple[str, ...], seen: set[object]) -> Iterator[str]:
    """Of a module, only the `attributes` count."""
    value = getattr(value, "py_func", None) or getattr(value, "_defn", None) or value
    if isinstance(value, FunctionType) and not value.__module__.startswith(("numba", "numpy")):
        yield f"{value.__module__}.{value.__code__.co_qualname}"
        if value not in seen:
            seen.add(value)
            codes = list(_nested(value.__code__))
            names = tuple(name for code in codes for name in code.co_names)
            named = [value.__globals__[name] for name in names if name in value.__globals__]
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            for part in (*codes, value.__defaults__, *cells, *named):
                yield from _described(part, names, seen)
    elif isinstance(value, CodeType):
        constants = [it for it in value.co_consts if not isinstance(it, CodeType)]
        yield repr((value.co_code, value.co_names, value.co_argcount, constants))
    elif isinstance(value, ModuleType):
        if (value, attributes) not in seen:
            seen.add((value, attributes))
            for name in filter(vars(value).__contains__, attributes):
                yield from _described(vars(value)[name], attributes, seen)
    elif isinstance(value, tuple):
        yield repr(getattr(value, "_fields", len(value)))
        for item in value:
            yield from _described(item, attributes, seen)
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape, value.tobytes()))
    elif isinstance(value, RecordClass):
        yield repr(value.dtype)
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
        yield repr(value)
    else:
        yield repr([getattr(value, it, None) for it in ("__qualname__", "__name__", "_fields")])


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@cache
def _runtime_digest() -> str:
    """This package tells numba how to compile, which no kernel names."""
    sources = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
    versions = repr((numba.__version__, np.__version__, numba.config.BOUNDSCHECK))
    return hashlib.sha256(b"".join([versions.encode(), *sources])).hexdigest()


@cache
def _folder() -> Path:
    folder = Path(numba.config.CACHE_DIR or user_cache_dir("segue", appauthor=False), "kernels")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    log.warning("Cannot cache kernels in %s: set NUMBA_CACHE_DIR", folder)
    return Path(tempfile.mkdtemp(prefix="segue-kernels-"))


@cache
def _announce_compiling() -> None:
    log.warning("Compiling kernels. This happens once, and they are cached.")


class _Locator(caching._CacheLocator):
    """Keyed on the code and not on its place, so that every install shares one cache."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, function: Callable[..., Any], file: str) -> _Locator:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(_folder() / f"{self._function.__name__}-{self.get_source_stamp()}")

    def get_source_stamp(self) -> str:
        return fingerprint(self._function)

    def get_disambiguator(self) -> str:
        return ""


class _CacheFiles(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _FunctionCache(caching.FunctionCache):
    _impl_class = _CacheFiles

    def _index_key(self, signature: object, codegen: Any) -> object:
        return signature, codegen.magic_tuple()

    def load_overload(self, signature: object, context: object) -> object:
        """numba would first import all that compiling needs, scipy among it."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)


class KernelCache(caching.NullCache):
    """It looks at a kernel when that is first called, and all that it names is defined."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> _FunctionCache:
        return _FunctionCache(self._function)

    def load_overload(self, signature: object, context: object) -> object:
        compiled = self._files.load_overload(signature, context)
        if compiled is None:
            _announce_compiling()
        return compiled

    def save_overload(self, signature: object, compiled: object) -> None:
        if self._function.__module__ in sys.modules:  # Loading a kernel imports its module.
            self._files.save_overload(signature, compiled)
