"""A Numba type for several float64 values that move through arithmetic together.

The scan gives each lane its own frequency. LLVM's vectoriser only takes innermost loops, and
cannot keep a tile of sums in registers, so the vectors are spelt out here. They are generic LLVM
vectors, which compile to AVX-512, AVX2 or NEON alike. Everything here works inside kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

# Four vectors fill half of the registers. Numba keys its cache by these same CPU features.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 32 if "+avx512f" in _FEATURES else 8

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)

Lanes = Any
# Callers leave out an intrinsic's first argument, which Numba's own annotations do not know.
intrinsic: Callable[..., Any] = extending.intrinsic


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with a scalar copied to every lane."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _lanes:
            scalar = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_DOUBLES(None), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _INDICES(None))
        vectors.append(value)
    return vectors


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: build(builder, *_vectors(context, builder, *call))


def _define_operator(instruction: str, *functions: Any) -> None:
    def typer(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    # Fusing a multiply and an add is allowed; the kernel's own policy may allow more.
    build = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for function in functions:
        type_callable(function)(lambda context: typer)
        for operands in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
            lower_builtin(function, *operands)(build)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Where array[index] starts. Axes that `index` leaves out are taken at 0."""
    kind, index_kind = signature.args[:2]
    index = [
        context.cast(builder, value, value_kind, types.intp)
        for value, value_kind in zip(
            cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True
        )
    ]
    array = context.make_array(kind)(context, builder, values[0])
    shape = cgutils.unpack_tuple(builder, array.shape)
    if len(index) < kind.ndim:
        # The last axis is one vector long; saying so turns multiplications into shifts.
        index, shape[-1] = [*index, cgutils.intp_t(0)], cgutils.intp_t(LANES)
    pointer = cgutils.get_item_pointer2(context, builder, array.data, shape, None, "C", index)
    return builder.bitcast(pointer, _DOUBLES.as_pointer())


def _holds_lanes(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The LANES values from array[index] on, unchecked. `index` may leave out a last axis."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=8)

    return (_lanes(array, index), build) if _holds_lanes(array) else None


@intrinsic
def pick(typing: Any, array: Any, index: Any, lane: Any) -> Any:
    """One lane of what `load` would give, without the tests that Numba's own indexing makes."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = _address(context, builder, signature, values)
        first = builder.bitcast(first, ir.DoubleType().as_pointer())
        return builder.load(builder.gep(first, [values[2]]))

    return (types.float64(array, index, types.intp), build) if _holds_lanes(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """The counterpart of `load`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=8)

    return (types.void(array, index, _lanes), build) if _holds_lanes(array) else None


@intrinsic
def repeat(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return _lanes(value), _lanewise(lambda builder, vector: vector)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, 2 and so on."""
    return _lanes(), _lanewise(lambda builder: _DOUBLES([float(i) for i in range(LANES)]))


@intrinsic
def reverse(typing: Any, value: Any) -> Any:
    order = _INDICES(list(reversed(range(LANES))))
    return _lanes(value), _lanewise(lambda builder, x: builder.shuffle_vector(x, x, order))


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left < right. A NaN is never less, nor greater."""

    def build(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _lanes(left, right, then, otherwise), _lanewise(build)


@intrinsic
def nearest_whole(typing: Any, value: Any) -> Any:
    def build(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        rint = cgutils.get_or_insert_function(builder.module, kind, f"llvm.rint.v{LANES}f64")
        return builder.call(rint, [x])

    return _lanes(value), _lanewise(build)


@intrinsic
def binary_exponent(typing: Any, value: Any) -> Any:
    """The whole number e for which a positive value is m 2^e, with m in [1, 2)."""

    def build(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS([52] * LANES))
        exponent = builder.sub(builder.trunc(biased, _INDICES), _INDICES([1023] * LANES))
        return builder.sitofp(exponent, _DOUBLES)

    return _lanes(value), _lanewise(build)


@intrinsic
def mantissa(typing: Any, value: Any) -> Any:
    """The m of `binary_exponent`."""

    def build(builder: Any, x: Any) -> Any:
        fraction = builder.and_(builder.bitcast(x, _INTEGERS), _INTEGERS([2**52 - 1] * LANES))
        return builder.bitcast(builder.or_(fraction, _INTEGERS([1023 << 52] * LANES)), _DOUBLES)

    return _lanes(value), _lanewise(build)


@intrinsic
def sum_lanes(typing: Any, value: Any) -> Any:
    def build(builder: Any, x: Any) -> Any:
        double = ir.DoubleType()
        kind, name = ir.FunctionType(double, [double, _DOUBLES]), "llvm.vector.reduce.fadd"
        add = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}f64")
        return builder.call(add, [double(0.0), x], fastmath=["reassoc"])

    return types.float64(value), _lanewise(build)
