"""A Numba type for several floats that move through arithmetic together.

The scan gives each lane its own frequency. LLVM's vectoriser only takes innermost loops, and
cannot keep a tile of sums in registers, so the vectors are spelt out here. They are generic LLVM
vectors, which compile to AVX-512, AVX2 or NEON alike. Everything here works inside kernels only.

Lanes hold float64, unless loaded from a float32 array. A scalar takes the precision of the lanes
that it meets, and lanes of both precisions meet in float64.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.imputils import impl_ret_borrowed
from numba.core.registry import cpu_target
from numba.core.types import Type
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

# Four vectors fill half of the registers. Numba keys its cache by these same CPU features.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
LANES = 32 if "+avx512f" in _FEATURES else 8
CACHE_LINE = 64

_SINGLES = ir.VectorType(ir.FloatType(), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)

Lanes = Any
Values = Sequence[ir.Value]
# An intrinsic's signature and the builder of its code, or None for types that it does not take.
Implementation = tuple[Signature, Callable[..., ir.Value]] | None
# Callers leave out an intrinsic's first argument, which Numba's own annotations do not know.
intrinsic: Callable[..., Any] = extending.intrinsic


class _LanesType(types.Type):
    def __init__(self, dtype: Type) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


_LANES_OF: dict[Type, _LanesType] = {
    dtype: _LanesType(dtype) for dtype in (types.float32, types.float64)
}
_singles, _lanes = _LANES_OF.values()
_VECTOR_OF = {_singles: _SINGLES, _lanes: _DOUBLES}
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR_OF[kind])
)


def _common(*kinds: Type) -> _LanesType | None:
    return _lanes if _lanes in kinds else _singles if _singles in kinds else None


def _convert(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: Type, wanted: _LanesType
) -> ir.Value:
    """A scalar copied to every lane, or lanes in the wanted precision."""
    vector = _VECTOR_OF[wanted]
    if kind == wanted:
        return value
    if kind in _VECTOR_OF:
        return (builder.fpext if wanted == _lanes else builder.fptrunc)(value, vector)
    scalar = context.cast(builder, value, kind, wanted.dtype)
    first = builder.insert_element(vector(None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INDICES(None))


def _lanewise(build: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    """Code for a call whose arguments are first made into lanes of one precision."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        wanted = _common(*signature.args) or _lanes
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(_convert(context, builder, *pair, wanted) for pair in pairs))

    return generate


def _define_operator(instruction: str, *functions: Callable[..., object]) -> None:
    def typer(left: Type, right: Type) -> Type | None:
        return _common(left, right)

    # Fusing a multiply and an add is allowed; the kernel's own policy may allow more.
    build = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for function in functions:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, _LanesType, _LanesType)(build)
        lower_builtin(function, _LanesType, types.Number)(build)
        lower_builtin(function, types.Number, _LanesType)(build)


_define_operator("fadd", operator.add, operator.iadd)
_define_operator("fsub", operator.sub, operator.isub)
_define_operator("fmul", operator.mul, operator.imul)
_define_operator("fdiv", operator.truediv)


def _address(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
) -> ir.Value:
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
    return cgutils.get_item_pointer2(context, builder, array.data, shape, None, "C", index)


def _lanes_in(array: types.Array) -> _LanesType:
    if array.layout != "C":
        raise TypeError("lanes come from C-contiguous arrays")
    return _LANES_OF[array.dtype]


@intrinsic
def load(typing: TypingContext, array: types.Array, index: Type) -> Implementation:
    """The LANES values from array[index] on, unchecked. `index` may leave out a last axis."""
    kind = _lanes_in(array)

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        first = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(first, _VECTOR_OF[kind].as_pointer()), align=4)

    return kind(array, index), build


@intrinsic
def pick(typing: TypingContext, array: types.Array, index: Type, lane: Type) -> Implementation:
    """One lane of what `load` would give, without the tests that Numba's own indexing makes."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        first = _address(context, builder, signature, values)
        return builder.load(builder.gep(first, [values[2]]))

    return _lanes_in(array).dtype(array, index, types.intp), build


@intrinsic
def store(typing: TypingContext, array: types.Array, index: Type, value: Type) -> Implementation:
    """The counterpart of `load`, which rounds to the array's precision."""
    kind = _lanes_in(array)

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        vector = _convert(context, builder, values[2], value, kind)
        first = _address(context, builder, signature, values)
        builder.store(vector, builder.bitcast(first, vector.type.as_pointer()), align=4)

    return types.void(array, index, value), build


@intrinsic
def aligned(typing: TypingContext, array: types.Array) -> Implementation:
    """A matrix less its last row, moved up to a cache line so that no load straddles two."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        view, number = context.make_array(array)(context, builder, values[0]), cgutils.intp_t
        gap = builder.and_(builder.neg(builder.ptrtoint(view.data, number)), number(CACHE_LINE - 1))
        view.data = builder.gep(view.data, [builder.udiv(gap, view.itemsize)])
        rows, width = cgutils.unpack_tuple(builder, view.shape)
        rows = builder.sub(rows, number(1))
        view.shape, view.nitems = (
            cgutils.pack_array(builder, [rows, width]),
            builder.mul(rows, width),
        )
        return impl_ret_borrowed(context, builder, array, view._getvalue())

    return array(array), build


@intrinsic
def zeros_like(typing: TypingContext, array: types.Array) -> Implementation:
    """Lanes of 0 in the array's precision."""
    kind = _lanes_in(array)
    return kind(array), lambda *_: _VECTOR_OF[kind](None)


@intrinsic
def repeat(typing: TypingContext, value: Type) -> Implementation:
    """A number in every lane."""
    return _lanes(value), _lanewise(lambda builder, vector: vector)


@intrinsic
def lane_numbers(typing: TypingContext) -> Implementation:
    """0, 1, 2 and so on."""
    return _lanes(), _lanewise(lambda builder: _DOUBLES([float(i) for i in range(LANES)]))


@intrinsic
def reverse(typing: TypingContext, value: Type) -> Implementation:
    order = _INDICES(list(reversed(range(LANES))))
    return value(value), _lanewise(lambda builder, x: builder.shuffle_vector(x, x, order))


@intrinsic
def last_lane(typing: TypingContext, value: Type) -> Implementation:
    last = ir.IntType(32)(LANES - 1)
    return types.float64(value), _lanewise(lambda builder, x: builder.extract_element(x, last))


@intrinsic
def fading_sums(typing: TypingContext, value: Type, decay: Type) -> Implementation:
    """In each lane, the one before plus `decay` times the one before that, and so on."""

    def build(builder: ir.IRBuilder, x: ir.Value, decay: ir.Value) -> ir.Value:
        def delayed(lanes: ir.Value, by: int) -> ir.Value:
            places = _INDICES(list(range(LANES - by, 2 * LANES - by)))
            return builder.shuffle_vector(_DOUBLES(None), lanes, places)

        sums, name = delayed(x, 1), f"llvm.fmuladd.v{LANES}f64"
        for doubling in range(LANES.bit_length() - 1):
            sums = _call(builder, name, _DOUBLES, decay, delayed(sums, 1 << doubling), sums)
            decay = builder.fmul(decay, decay)
        return sums

    return _lanes(value, decay), _lanewise(build)


@intrinsic
def if_less(
    typing: TypingContext, left: Type, right: Type, then: Type, otherwise: Type
) -> Implementation:
    """`then` in the lanes where left < right. A NaN is never less, nor greater."""

    def build(
        builder: ir.IRBuilder, left: ir.Value, right: ir.Value, then: ir.Value, otherwise: ir.Value
    ) -> ir.Value:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    kinds = left, right, then, otherwise
    kind = _common(*kinds)
    return None if kind is None else (kind(*kinds), _lanewise(build))


@intrinsic
def nearest_whole(typing: TypingContext, value: Type) -> Implementation:
    name = f"llvm.rint.v{LANES}f64"
    return _lanes(value), _lanewise(lambda builder, x: _call(builder, name, _DOUBLES, x))


@intrinsic
def binary_exponent(typing: TypingContext, value: Type) -> Implementation:
    """The whole number e for which a positive value is m 2^e, with m in [1, 2)."""

    def build(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        biased = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS([52] * LANES))
        exponent = builder.sub(builder.trunc(biased, _INDICES), _INDICES([1023] * LANES))
        return builder.sitofp(exponent, _DOUBLES)

    return _lanes(value), _lanewise(build)


@intrinsic
def mantissa(typing: TypingContext, value: Type) -> Implementation:
    """The m of `binary_exponent`."""

    def build(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        fraction = builder.and_(builder.bitcast(x, _INTEGERS), _INTEGERS([2**52 - 1] * LANES))
        return builder.bitcast(builder.or_(fraction, _INTEGERS([1023 << 52] * LANES)), _DOUBLES)

    return _lanes(value), _lanewise(build)


@intrinsic
def sum_lanes(typing: TypingContext, value: Type) -> Implementation:
    def build(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        double = ir.DoubleType()
        kind, name = ir.FunctionType(double, [double, _DOUBLES]), "llvm.vector.reduce.fadd"
        add = cgutils.get_or_insert_function(builder.module, kind, f"{name}.v{LANES}f64")
        return builder.call(add, [double(0.0), x], fastmath=["reassoc"])

    return types.float64(value), _lanewise(build)


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def from_c(name: str) -> Callable[[Lanes], Lanes]:
    """A function of the C library, which takes the lanes one by one."""

    def build(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        values = cgutils.alloca_once_value(builder, x)
        first = builder.bitcast(values, ir.DoubleType().as_pointer())
        with cgutils.for_range(builder, cgutils.intp_t(LANES)) as loop:
            own = builder.gep(first, [loop.index])
            builder.store(_call(builder, name, ir.DoubleType(), builder.load(own)), own)
        return builder.load(values)

    def function(typing: TypingContext, value: Type) -> Implementation:
        return _lanes(value), _lanewise(build)

    return cast(Callable[[Lanes], Lanes], intrinsic(function))


@intrinsic
def square_root(typing: TypingContext, value: Type) -> Implementation:
    name = f"llvm.sqrt.v{LANES}f64"
    return _lanes(value), _lanewise(lambda builder, x: _call(builder, name, _DOUBLES, x))


@intrinsic
def multiply_add(typing: TypingContext, a: Type, b: Type, c: Type) -> Implementation:
    """a b + c as one step, which the compiler does not reorder."""
    name = f"llvm.fmuladd.v{LANES}f64"
    return _lanes(a, b, c), _lanewise(lambda builder, *abc: _call(builder, name, _DOUBLES, *abc))


@intrinsic
def power_of_two(typing: TypingContext, exponent: Type) -> Implementation:
    """For a whole exponent from -1023, which gives 0, to 1024, which gives infinity."""

    def build(builder: ir.IRBuilder, k: ir.Value) -> ir.Value:
        biased = builder.bitcast(builder.fadd(k, _DOUBLES([2.0**52 + 1023] * LANES)), _INTEGERS)
        return builder.bitcast(builder.shl(biased, _INTEGERS([52] * LANES)), _DOUBLES)

    return _lanes(exponent), _lanewise(build)


def _up_to_end(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
) -> tuple[ir.Value, ir.Value, list[ir.Value]]:
    """An address, whether all lanes lie within the last axis, and arguments for masking the rest.

    Masks are slow on some processors, so they serve only at the end.
    """
    array = context.make_array(signature.args[0])(context, builder, values[0])
    size, first = (cgutils.unpack_tuple(builder, each)[-1] for each in (array.shape, values[1]))
    left = builder.sub(size, first)
    spread = builder.insert_element(_INTEGERS(None), left, ir.IntType(32)(0))
    spread = builder.shuffle_vector(spread, spread, _INDICES(None))
    address = builder.bitcast(_address(context, builder, signature, values), _DOUBLES.as_pointer())
    inside = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), spread)
    whole = builder.icmp_signed(">=", left, left.type(LANES))
    return address, whole, [address, ir.IntType(32)(8), inside]


@intrinsic
def load_within(typing: TypingContext, array: types.Array, index: Type) -> Implementation:
    """As `load` for float64 and a whole index, with zeros past the end of the last axis."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> ir.Value:
        address, whole, masked = _up_to_end(context, builder, signature, values)
        name, result = f"llvm.masked.load.v{LANES}f64.p0", cgutils.alloca_once(builder, _DOUBLES)
        with builder.if_else(whole) as (inside, at_end):
            with inside:
                builder.store(builder.load(address, align=8), result)
            with at_end:
                builder.store(_call(builder, name, _DOUBLES, *masked, _DOUBLES(None)), result)
        return builder.load(result)

    return _lanes_in(array)(array, index), build


@intrinsic
def store_within(
    typing: TypingContext, array: types.Array, index: Type, value: Type
) -> Implementation:
    """The counterpart of `load_within`."""

    def build(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, values: Values
    ) -> None:
        address, whole, masked = _up_to_end(context, builder, signature, values)
        name = f"llvm.masked.store.v{LANES}f64.p0"
        with builder.if_else(whole) as (inside, at_end):
            with inside:
                builder.store(values[2], address, align=8)
            with at_end:
                _call(builder, name, ir.VoidType(), values[2], *masked)

    return types.void(array, index, _lanes_in(array)), build
