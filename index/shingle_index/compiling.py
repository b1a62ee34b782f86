"""How loops are compiled, and the machine instructions that numba does not offer by itself."""

import logging
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import int64, njit, types
from numba.core import event
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])
# Not "ninf": a cost may be infinite.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"nnan", "nsz", "contract", "reassoc", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_ours: set[object] = set()


def compiled(function: Function) -> Function:
    """Compile on the first call. Numba caches beside the source, or else in the user's cache."""
    try:
        dispatcher = njit(cache=True, **OPTIONS)(function)
    except RuntimeError:  # it can write to neither
        dispatcher = njit(**OPTIONS)(function)
    _ours.add(dispatcher)

    @wraps(function)
    def call(*arguments: object) -> object:
        try:
            return dispatcher(*arguments)
        except OSError:  # the cache's disk is full; what was compiled is kept in memory
            return dispatcher(*arguments)

    return cast(Function, call)


def inner(function: Function) -> Function:
    """A function that only compiled ones call, and that is cached as a part of them."""
    options: dict[str, Any] = OPTIONS | {"no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, njit(**options)(function))


class _Announcer(event.Listener):
    """Numba tells of a compilation only when its cache does not have the result."""

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] in _ours:
            _announce()

    def on_end(self, ended: Any) -> None:
        pass


@cache
def _announce() -> None:
    logging.getLogger(__package__).warning(
        "Compiling the search for this machine. This takes some seconds, and is done once."
    )


event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]


def _popcount(_: Any, word: Any) -> Any:
    return int64(int64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


def _trailing_zeros(_: Any, word: Any) -> Any:
    return int64(int64), lambda _context, builder, _signature, args: builder.cttz(
        args[0], ir.IntType(1)(0)
    )


def _loader(bits: int) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.IntType(bits)
        value = builder.load(builder.inttoptr(args[0], kind.as_pointer()), align=1, typ=kind)
        return builder.zext(value, ir.IntType(64))

    def load(_: Any, address: Any) -> Any:
        return int64(int64), generate

    return intrinsic(load)


def _prefetch(_: Any, address: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        for_reading, into_every_cache, as_data = number(0), number(3), number(1)
        place = builder.inttoptr(args[0], pointer)
        builder.call(function, [place, for_reading, into_every_cache, as_data])

    return types.void(int64), generate


popcount: Any = intrinsic(_popcount)
trailing_zeros: Any = intrinsic(_trailing_zeros)
load32, load64 = _loader(32), _loader(64)  # the unsigned word at an address, unchecked
prefetch: Any = intrinsic(_prefetch)
