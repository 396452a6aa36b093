"""Elementwise operators and conversions, against torch."""

import math

import pytest
import torch
import torch.nn.functional as nn

import pypto
from pypto import CastMode, SaturationMode

FLOATS = [torch.float32, torch.float16, torch.bfloat16]
SIGNED = [torch.int16, torch.int32]
ARITHMETIC = FLOATS + SIGNED
BYTES = [torch.int8, torch.uint8]
INTEGERS = [*BYTES, *SIGNED, torch.uint16, torch.uint32]
SHAPE = (3, 5, 37)


def sample(dtype, low=-9, high=9, shape=SHAPE):
    if dtype.is_floating_point:
        return torch.empty(shape).uniform_(low, high).to(dtype)
    low = math.ceil(max(low, torch.iinfo(dtype).min))
    return torch.randint(low, high + 1, shape).to(dtype)


def pypto_dtype(dtype):
    return pypto.from_torch(torch.empty(1, dtype=dtype)).dtype


def widened(reference, *inputs, dtype=None):
    """The reference, computed in 64 bits and rounded once."""
    wide = [x.double() if x.is_floating_point() else x.long() for x in inputs]
    result = reference(*wide)
    return result if result.dtype is torch.bool else result.to(dtype or inputs[0].dtype)


# Name: the parameter, the dtypes, and the range of the inputs.
UNARY = {
    **dict.fromkeys("log log2 log10 sqrt rsqrt".split(), ("input", FLOATS, 0.01, 90)),
    **dict.fromkeys("exp sinh cosh asinh erfc sigmoid".split(), ("input", FLOATS, -9, 9)),
    **dict.fromkeys("sin cos atan erf cbrt isnan".split(), ("self", FLOATS, -9, 9)),
    **dict.fromkeys("asin acos".split(), ("self", FLOATS, -1, 1)),
    **dict.fromkeys("ceil floor trunc round".split(), ("input", ARITHMETIC, -9, 9)),
    **dict.fromkeys("neg relu signbit".split(), ("a", ARITHMETIC, -9, 9)),
    **dict.fromkeys("abs sign".split(), ("a", [*ARITHMETIC, torch.int8], -9, 9)),
    "reciprocal": ("a", FLOATS, 0.01, 90),
    "exp2": ("input", ARITHMETIC + BYTES, -9, 9),
    "expm1": ("input", ARITHMETIC, -9, 9),
    "log1p": ("input", FLOATS, -0.9, 9),
    "acosh": ("input", FLOATS, 1, 90),
    "atanh": ("input", FLOATS, -0.99, 0.99),
    "tan": ("x", FLOATS, -1.5, 1.5),
    "tanh": ("a", FLOATS, -9, 9),
    "isfinite": ("self", ARITHMETIC + BYTES, -9, 9),
    "logical_not": ("input", ARITHMETIC + BYTES, -1, 1),
    "bitwise_not": ("self", INTEGERS, -99, 99),
}


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_tensor(form, name):
    parameter, dtypes, low, high = UNARY[name]
    reference = getattr(torch, name, lambda x: x.sign() * x.abs() ** (1 / 3))
    for dtype in dtypes:
        x = sample(dtype, low, high)
        if dtype.is_floating_point:
            x[0, 0, :5] = torch.tensor([0.0, -0.0, math.inf, -math.inf, math.nan])
        gives_float = name in ("exp2", "expm1") and not dtype.is_floating_point
        expected = reference(x.float()) if gives_float else widened(reference, x)
        form.check(lambda x: getattr(pypto, name)(**{parameter: x}), [x], expected)


def shifted_up(a, b):
    return -(-a // b)


# Name: the parameters, the dtypes, and the reference if torch has none of that name.
BINARY = {
    **dict.fromkeys(["add", "sub", "mul"], ("input_tensor other", ARITHMETIC, None)),
    **dict.fromkeys(["div", "remainder", "maximum", "minimum"], ("input other", ARITHMETIC, None)),
    **dict.fromkeys("eq ne lt le gt ge greater fmod".split(), ("input other", FLOATS, None)),
    "floor_div": ("input other", [*FLOATS, *BYTES, torch.int32], torch.floor_divide),
    "ceil_div": ("self other", [torch.int32], shifted_up),
    "hypot": ("self other", FLOATS, None),
    "atan2": ("y x", FLOATS, None),
    "copysign": ("input other", FLOATS, None),
    "gcd": ("input other", BYTES + SIGNED, None),
    "expand_exp_dif": ("input other", FLOATS, lambda a, b: (a - b).exp()),
    "logical_and": ("input other", ARITHMETIC + BYTES, None),
    "bitwise_and": ("self other", INTEGERS, None),
    "bitwise_or": ("input1 input2", INTEGERS, None),
    "bitwise_xor": ("first second", INTEGERS, None),
}
TENSORS_ONLY = ("hypot", "atan2", "copysign", "expand_exp_dif", "logical_and")


@pytest.mark.parametrize("name", BINARY)
def test_a_function_of_two_tensors_or_of_one_and_a_number(form, name):
    parameters, dtypes, reference = BINARY[name]
    function, reference = getattr(pypto, name), reference or getattr(torch, name)
    for dtype in dtypes:
        a = (sample(dtype).double() * 4).round().div(4).to(dtype)  # so that some are equal
        b = sample(dtype, shape=(3, 1, 37)).double().round()
        b = b.masked_fill(b == 0, 2).to(dtype)
        number = 2.5 if dtype.is_floating_point else 3
        out = torch.float32 if name == "div" and not dtype.is_floating_point else dtype
        expected = [widened(reference, a, b, dtype=out)]
        if name not in TENSORS_ONLY:
            expected.append(widened(reference, a, torch.tensor(number), dtype=out))

        def both(a, b, number=number):
            results = [function(**dict(zip(parameters.split(), (a, b), strict=True)))]
            return results if name in TENSORS_ONLY else [*results, function(a, number)]

        form.check(both, [a, b], expected)


@pytest.mark.parametrize(
    "shapes",
    [
        [(4, 1), (1, 9)],
        [(9,), (5, 9)],
        [(2, 3, 4, 1), (2, 1, 4, 40)],
        [(1,), (3, 2, 7)],
        [(70, 300), (70, 1)],
    ],
    ids=str,
)
def test_tensors_broadcast_as_in_torch(form, shapes):
    a, b = map(torch.randn, shapes)
    form.check(lambda a, b: [a - b, b / a], [a, b], [a - b, b / a])


def test_pythons_operators(form):
    def expressions(a, b):
        arithmetic = [a + b, a - 2, a * b, a / b, 2 + a, 2 - a, 2 * a, 2 / b, a // b, a % b, b**a]
        return [*arithmetic, a**2, -a, +a, a == b, a != b, a < b, a <= 1.0, a > b, a >= b, 1 < a]

    a, b = sample(torch.float32, -4, 4).round(), sample(torch.float32, 1, 4).round()
    form.check(expressions, [a, b], expressions(a, b))


def test_methods_forward_to_functions(form):
    names = """sin cos sinh cosh asinh acosh tanh sigmoid relu exp exp2 expm1 erfc log log1p log2
        log10 sqrt rsqrt reciprocal sign signbit ceil floor trunc round logical_not clone""".split()
    binary = "add sub mul div fmod remainder hypot greater maximum".split()

    def methods(a, b):
        return [getattr(a, name)() for name in names] + [getattr(a, name)(b) for name in binary]

    a, b = torch.rand(2, 4, 8) + 1
    form.check(methods, [a, b], methods(a, b))


def test_a_number_may_come_first(form):
    x = sample(torch.int16, 1, 5)
    three = torch.tensor(3, dtype=torch.int16)
    form.exact(
        lambda x: [
            pypto.remainder(3, x),
            pypto.maximum(3, x),
            pypto.minimum(pypto.Element(pypto.DT_INT16, 3), x),
            pypto.bitwise_left_shift(3, x),
            pypto.bitwise_right_shift(99, x),
        ],
        [x],
        [three % x, x.clamp(min=3), x.clamp(max=3), three << x, three * 33 >> x],
    )


@pytest.mark.parametrize("dtype", [torch.int16, torch.uint16], ids=str)
def test_shifts(form, dtype):
    x, by = sample(dtype, -30000, 30000), sample(dtype, 0, 15)
    form.exact(
        lambda x, by: [
            pypto.bitwise_left_shift(input=x, other=by),
            pypto.bitwise_right_shift(input=x, other=by),
            pypto.bitwise_right_shift(x, 3),
        ],
        [x, by],
        [t.to(dtype) for t in (x.long() << by.long(), x.long() >> by.long(), x.long() >> 3)],
    )


@pytest.mark.parametrize("dtype", ARITHMETIC + BYTES, ids=str)
def test_pow(form, dtype):
    base, power = sample(dtype, -3, 3), sample(torch.int32, 0, 4).to(dtype)
    expected = [widened(torch.pow, base, power), widened(lambda x: x**3, base)]
    form.check(lambda a, b: [pypto.pow(base=a, other=b), pypto.pow(a, 3)], [base, power], expected)


def test_pow_alone_promotes(form):
    i, h, b, f = (sample(d, 1, 3) for d in (torch.int32, torch.half, torch.bfloat16, torch.float))
    form.check(
        lambda i, h, b, f: [h**f, i**h, b**i, h**b, i**0.5, f**-1.5],
        [i, h, b, f],
        [h**f, i**h, b**i, h.float() ** b.float(), i**0.5, f**-1.5],
    )


def test_nothing_else_promotes(form):
    f, h, i = (torch.ones(8, dtype=dtype) for dtype in (torch.float, torch.half, torch.int32))
    form.refuses(lambda f, h: f + h, [f, h], "fp32.*fp16")
    form.refuses(lambda i: i * 0.5, [i], "int32")
    form.refuses(lambda a, b: a + b, [torch.ones(3), torch.ones(4)], "broadcast")


def test_a_number_is_converted_to_the_dtype_of_the_tensor(form):
    x = sample(torch.float16)
    form.exact(lambda x: [x * 0.1, x + 2], [x], [x * torch.tensor([0.1]).half(), x + 2])


def test_each_operator_rounds_to_its_dtype(form):
    x = sample(torch.bfloat16)
    form.exact(lambda x: (x + 256.0) - 256.0, [x], (x + 256.0) - 256.0)


def test_precision_types_agree(form):
    x = sample(torch.float32, 1, 9)

    def expression(x):
        kinds = list(pypto.PrecisionType)
        return [pypto.exp(x, precision_type=kinds[1]), pypto.div(x, 3.0, kinds[0])]

    form.check(expression, [x], [x.exp(), x / 3])


@pytest.mark.parametrize("dtype", ARITHMETIC, ids=str)
def test_clip_and_where(form, dtype):
    x, low, high = sample(dtype), sample(dtype, -5, 0, (37,)), sample(dtype, 0, 5, (5, 1))
    chosen = torch.rand(5, 37) < 0.5
    two = pypto.Element(pypto_dtype(dtype), 2)

    def expressions(x, low, high, chosen):
        assert pypto.clip(x) is x
        clipped = [pypto.clip(x, low, high), pypto.clip(x, min=-2, max=two), pypto.clip(x, max=1)]
        picked = pypto.where(condition=chosen, input=x, other=low)
        return [*clipped, picked, pypto.where(chosen, x, two), pypto.where(chosen, two, x)]

    expected = [x.clamp(low, high), x.clamp(-2, 2), x.clamp(max=1), x.where(chosen, low)]
    expected += [x.where(chosen, 2), x.where(~chosen, 2)]
    form.exact(expressions, [x, low, high, chosen], expected)


def test_bare_numbers_in_where_are_fp32(form):
    chosen = torch.rand(4, 9) < 0.5
    form.exact(lambda c: pypto.where(c, 1.5, 0), [chosen], torch.where(chosen, 1.5, 0.0))


def test_logic_on_bools(form):
    a, b = torch.rand(2, 4, 9) < 0.5
    form.exact(
        lambda a, b: [pypto.logical_and(a, b), pypto.logical_not(a), pypto.bitwise_not(a)],
        [a, b],
        [a & b, ~a, ~a],
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_activations_with_parameters(form, dtype):
    x, slopes = sample(dtype), sample(dtype, 0, 1, (5,))
    form.check(
        lambda x, slopes: [
            pypto.lrelu(other=x),
            pypto.lrelu(x, negative_slope=0.25),
            pypto.prelu(self=x, weight=slopes),
            x.prelu(slopes),
        ],
        [x, slopes],
        [nn.leaky_relu(x), nn.leaky_relu(x, 0.25), nn.prelu(x, slopes), nn.prelu(x, slopes)],
    )
    form.refuses(lambda x: pypto.lrelu(x, -1.0), [x], "negative")


@pytest.mark.parametrize("decimals", [2, -1])
def test_round_to_decimals(form, decimals):
    x = sample(torch.float32, -99, 99)
    form.check(lambda x: pypto.round(x, decimals=decimals), [x], x.round(decimals=decimals))


@pytest.mark.parametrize("dtypes", [FLOATS[:2], FLOATS[:1] * 2, FLOATS[1:2] * 2], ids=str)
def test_axpy_changes_y(form, dtypes):
    y, x = map(sample, dtypes)
    expected = (0.3 * x.float() + y.float()).to(y.dtype)

    def body(y, x):
        assert pypto.axpy_(y=y, x=x, alpha=0.3) is y

    form(body, y, x)
    torch.testing.assert_close(y, expected)


def test_cast_without_a_mode_equals_torch(form):
    dtypes = [*FLOATS, *INTEGERS, torch.int64, torch.bool]
    for source in dtypes:
        x = sample(torch.float32, 0, 120, (2, 19)).to(source)
        expected = [x.to(dtype) for dtype in dtypes]
        form.exact(lambda x: [pypto.cast(x, dtype=pypto_dtype(d)) for d in dtypes], [x], expected)


def test_cast_to_the_same_dtype_gives_its_input(form):
    def body(x):
        assert pypto.cast(x, pypto.DT_FP32) is x

    form(body, torch.ones(4))


ROUNDINGS = {
    CastMode.CAST_RINT: torch.round,
    CastMode.CAST_ROUND: lambda x: (x.abs() + 0.5).floor().copysign(x),
    CastMode.CAST_FLOOR: torch.floor,
    CastMode.CAST_CEIL: torch.ceil,
    CastMode.CAST_TRUNC: torch.trunc,
}


@pytest.mark.parametrize("mode", ROUNDINGS, ids=str)
def test_cast_modes(form, mode):
    x = torch.arange(-40, 40) / 4
    between_halves = (x + x.sign() * 1100)[x != 0]  # FP16 has only whole numbers here
    form.exact(
        lambda x, y: [
            pypto.cast(input=x, dtype=pypto.DT_INT32, mode=mode),
            pypto.cast(x, pypto.DT_FP32, mode),
            pypto.cast(y, pypto.DT_FP16, mode),
        ],
        [x, between_halves],
        [ROUNDINGS[mode](x).int(), ROUNDINGS[mode](x), ROUNDINGS[mode](between_halves).half()],
    )


def test_cast_to_odd_and_its_fallback(form):
    x = torch.tensor([1024.0, 1024.25, 1025.0, 1025.75, -1026.5])
    odd = torch.tensor([1024.0, 1025, 1025, 1025, -1027]).half()
    dtypes = pypto.DT_FP16, pypto.DT_INT32
    form.exact(lambda x: [pypto.cast(x, d, CastMode.CAST_ODD) for d in dtypes], [x], [odd, x.int()])


def test_saturation(form):
    x = torch.tensor([-300.0, -128, 5, 127, 128, 300]).half()
    form.exact(
        lambda x: [pypto.cast(x, pypto.DT_INT8, satmode=mode) for mode in SaturationMode],
        [x],
        [x.int().to(torch.int8), x.clamp(-128, 127).to(torch.int8)],
    )


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2], ids=str)
def test_cast_to_eight_bit_floats_and_back(form, dtype):
    x, narrow = sample(torch.float32, -400, 400), pypto_dtype(dtype)
    form.exact(lambda x: pypto.cast(pypto.cast(x, narrow), pypto.DT_FP32), [x], x.to(dtype).float())


def test_four_bit_values_come_low_nibble_first(form):
    packed = torch.tensor([0x21, 0xF7, 0x08], dtype=torch.uint8)
    dtypes = pypto.DT_INT4, pypto.DT_FP4_E2M1
    form.exact(
        lambda x: [pypto.cast(pypto.view(x, dtype=dtype), pypto.DT_FP16) for dtype in dtypes],
        [packed],
        list(torch.tensor([[1, 2, 7, -1, -8, 0], [0.5, 1, 6, -6, 0, 0]]).half()),
    )


def test_hifloat8_matches_the_vendors_cast(form):
    import torch_npu

    x = torch.randn(500) * 2.0 ** torch.randint(-20, 13, (500,))
    codes = torch_npu.npu_dtype_cast(x, torch_npu.hifloat8)
    back = torch_npu.npu_dtype_cast(codes, torch.float32, input_dtype=torch_npu.hifloat8)

    def there_and_back(x):
        narrow = pypto.cast(x, pypto.DT_HF8)
        return pypto.view(narrow, dtype=pypto.DT_UINT8), pypto.cast(narrow, pypto.DT_FP32)

    form.exact(there_and_back, [x], [codes, back])


@pytest.mark.parametrize("axis", [-1, -2])
def test_quantize_and_dequantize(form, axis):
    x = sample(torch.float32, -99, 99)
    shape = (3, 5) if axis == -1 else (3, 37)
    scale, zero = torch.rand(shape) * 2, torch.randint(100, 140, shape).float()
    s, z = scale.unsqueeze(axis), zero.unsqueeze(axis)
    signed = (x * s).round().clamp(-128, 127).to(torch.int8)
    unsigned = (x * s + z).round().clamp(0, 255).to(torch.uint8)
    form.check(
        lambda x, q, scale, zero: [
            pypto.quantize(input=x, scale=scale, otype=pypto.DT_INT8, axis=axis),
            pypto.quantize(x, scale, pypto.DT_UINT8, axis, zero_points=zero),
            pypto.dequantize(input=q, scale=scale, otype=pypto.DT_FP32, axis=axis),
            pypto.dequantize(q, scale, pypto.DT_FP32, axis, zero_points=zero),
        ],
        [x, signed, scale, zero],
        [signed, unsigned, signed * s, (signed - z) * s],
    )
