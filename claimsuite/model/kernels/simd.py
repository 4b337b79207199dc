"""Vector arithmetic for numba kernels.

LLVM unrolls a loop as short as an attention head and then leaves it scalar, which makes attention several
times slower. So the loops that matter are written as vector instructions, of a width D known when
compiling. They take flat float32 arrays and offsets into them, and check no bounds.

numba's cache watches only a kernel's own file: after editing this one, touch numba_kernels.py.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import alloca_once_value, for_range, get_or_insert_function
from numba.extending import intrinsic

f32 = np.float32
FLOAT = ir.FloatType()
instructions: Any = intrinsic(prefer_literal=True)  # callers leave out the first argument


def _vector_at(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int) -> Any:
    """The address of array[offset : offset + width], and its values."""
    vector = ir.VectorType(FLOAT, width)
    data = context.make_array(array_type)(context, builder, array).data
    address = builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())
    return address, builder.load(address, align=4)


def _multiply_add(builder: Any, scalar: Any, vector: Any, addend: Any) -> Any:
    first_lane = ir.Constant(ir.VectorType(ir.IntType(32), vector.type.count), None)
    scalars = builder.shuffle_vector(
        builder.insert_element(vector, scalar, ir.IntType(32)(0)), vector, first_lane
    )
    return builder.fadd(addend, builder.fmul(scalars, vector, flags=["contract"]), flags=["contract"])


@instructions
def dot(_: Any, a: Any, i: Any, b: Any, j: Any, D: Any) -> Any:
    """a[i : i + D] @ b[j : j + D]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = D.literal_value
        lanes = np.gcd(width, 8).item()
        total = ir.Constant(ir.VectorType(FLOAT, lanes), [-0.0] * lanes)
        for start in range(0, width, lanes):
            offsets = (builder.add(offset, offset.type(start)) for offset in (args[1], args[3]))
            x, y = (
                _vector_at(context, builder, kind, array, offset, lanes)[1]
                for kind, array, offset in zip((a, b), (args[0], args[2]), offsets, strict=True)
            )
            total = builder.fadd(total, builder.fmul(x, y, flags=["contract"]), flags=["contract"])
        kind = ir.FunctionType(FLOAT, [FLOAT, total.type])
        add_lanes = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{lanes}f32")
        return builder.call(add_lanes, [FLOAT(-0.0), total], fastmath=["reassoc"])

    return types.float32(a, types.intp, b, types.intp, D), generate


@instructions
def add_scaled(_: Any, a: Any, i: Any, scale: Any, b: Any, j: Any, D: Any) -> Any:
    """a[i : i + D] += scale * b[j : j + D]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        width = D.literal_value
        address, x = _vector_at(context, builder, a, args[0], args[1], width)
        y = _vector_at(context, builder, b, args[3], args[4], width)[1]
        builder.store(_multiply_add(builder, args[2], y, x), address, align=4)

    return types.void(a, types.intp, types.float32, b, types.intp, D), generate


@instructions
def weighted_sum(
    _: Any, a: Any, i: Any, weights: Any, b: Any, starts: Any, j: Any, count: Any, D: Any
) -> Any:
    """a[i : i + D] = sum(weights[n] * b[starts[n] + j :][:D] for n in range(count)), kept in registers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        width = D.literal_value
        total = alloca_once_value(builder, ir.Constant(ir.VectorType(FLOAT, width), None))
        with for_range(builder, args[6]) as loop:
            weight, start = (
                builder.load(
                    builder.gep(context.make_array(kind)(context, builder, array).data, [loop.index])
                )
                for kind, array in ((weights, args[2]), (starts, args[4]))
            )
            y = _vector_at(context, builder, b, args[3], builder.add(start, args[5]), width)[1]
            builder.store(_multiply_add(builder, weight, y, builder.load(total)), total)
        builder.store(
            builder.load(total), _vector_at(context, builder, a, args[0], args[1], width)[0], align=4
        )

    return types.void(a, types.intp, weights, b, starts, types.intp, types.intp, D), generate


@njit(inline="always")
def exp(x: f32) -> f32:
    """e**x as 2**n times a Taylor polynomial, for |x| up to 60. Unlike libm's, it vectorises."""
    power = min(max(x, f32(-60)), f32(60)) * f32(1.4426950409)
    n = np.floor(power + f32(0.5))
    r = (power - n) * f32(0.6931471806)
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * tail))) * np.int32((np.int32(n) + 127) << 23).view(f32)
