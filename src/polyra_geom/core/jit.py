"""How every kernel is compiled: on first call, cached on disk, and free of the GIL."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import caching, event
from numba.extending import intrinsic

from polyra_geom.core.parallel import announce_compiling

Function = TypeVar("Function", bound=Callable[..., Any])


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, except that a damaged file or a full disk only costs a compilation."""

    def load_overload(self, *args: Any) -> Any:
        try:
            return super().load_overload(*args)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *args: Any) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(*args)


def kernel(function: Function) -> Function:
    """Compile a function. Without `fastmath`, so that sums round as `ordered_dot` does."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # with nowhere to write, each process compiles for itself
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    options = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # Helpers allocate nothing, so they can do without counting references to their arrays.
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **options)(function))


def _larger(context: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type
        maxnum = builder.module.declare_intrinsic(
            "llvm.maxnum", [kind], ir.FunctionType(kind, [kind, kind])
        )
        return builder.call(maxnum, values, fastmath=("nnan", "nsz"))

    number = numba.float32 if first == second == numba.float32 else numba.float64
    return number(number, number), emit


larger: Callable[[Any, Any], Any] = intrinsic(_larger)
"""`max` of two floats that are not NaN. Loops over it vectorise, as those over `max` do not."""


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith(
            ("polyra_geom", "polyra_logic")
        ):
            announce_compiling()

    def on_end(self, ended: Any) -> None:
        """Nothing is said when compiling ends."""


event.register("numba:compile", _Announcer())
