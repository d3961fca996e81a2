"""Processor instructions that numba has no word for. Only compiled code can call them."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import extending

LANES = 8
# numba's own type for it asks callers for the first argument, which numba supplies.
intrinsic: Callable[[Any], Any] = extending.intrinsic


def _address(context: Any, builder: Any, kind: Any, entry: Any, to: Any) -> Any:
    array, index = entry
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """`prefetch(array, index)` starts to bring that entry into the cache."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address, flag = _address(context, builder, array, given, ir.IntType(8)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], shape)
        builder.call(hint, [address, flag(0), flag(2), flag(1)])  # to read, soon, as data
        return context.get_dummy_value()

    return numba.void(array, numba.uint64), generate


@intrinsic
def add_scaled(_: Any, sums: Any, to: Any, terms: Any, at: Any, factor: Any) -> Any:
    """`sums[to : to + LANES] += terms[at : at + LANES] * factor`, on contiguous float32."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        lanes = ir.VectorType(ir.FloatType(), LANES)
        target = _address(context, builder, sums, given[:2], lanes)
        source = _address(context, builder, terms, given[2:4], lanes)
        factors = lanes(ir.Undefined)
        for lane in range(LANES):
            factors = builder.insert_element(factors, given[4], ir.IntType(32)(lane))
        scaled = builder.fmul(builder.load(source, align=4), factors)
        builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)
        return context.get_dummy_value()

    return numba.void(sums, numba.uint64, terms, numba.uint64, numba.float32), generate


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    """`count_ones(bits)` is the number of set bits in a uint64."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.ctpop(given[0])

    return numba.int64(numba.uint64), generate
