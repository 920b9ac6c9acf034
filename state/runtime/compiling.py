"""The two ways to compile a function."""

import copy
from collections.abc import Callable
from typing import Any, NoReturn

import numba
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher

from state.runtime.cache import KernelCache, fingerprint

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    dispatcher = numba.jit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return dispatcher


class _RoutineLibrary(JITCodeLibrary):
    """Code that is only ever linked into kernels.

    numba would optimise it and make machine code, with all that it calls, at each level of calls.
    That is over half of the time that compiling takes, and no result of it is used.
    """

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(copy.copy(codegen), name)
        self._codegen.set_env = lambda _name, _environment: None

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, _name: str) -> int:
        self._ensure_finalized()
        return 0


class _RoutineCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _RoutineLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Routine(CPUDispatcher):
    def __call__(self, *_arguments: object, **_keywords: object) -> NoReturn:
        raise TypeError(f"{self.__name__} is a @routine: call it from a @kernel, not from Python")

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        # Otherwise numba compiles it again for each width of integer, and each literal.
        widened = (
            types.int64 if isinstance(it, types.Integer) else types.unliteral(it)
            for it in arguments
        )
        return super().get_call_template(tuple(widened), keywords)

    def compile(self, signature: Any) -> Any:
        # Cached kernels from different runs meet in one process, where a name must mean one thing.
        if self.py_func.__closure__ and "@" not in self.py_func.__qualname__:
            self.py_func.__qualname__ += "@" + fingerprint(self.py_func)
        return super().compile(signature)


def routine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. With no door for Python, it compiles sooner."""
    options = _OPTIONS | {"no_cpython_wrapper": True}
    return _Routine(function, targetoptions=options, pipeline_class=_RoutineCompiler)
