"""Loops and branches: what both forms share, then what only jit gives to Python's syntax."""

import dataclasses
import itertools

import pytest
import torch

import pypto
from pypto import DT_FP32
from pypto.error import FeError, ParserError


def integers(*values):
    return torch.tensor(values, dtype=torch.int32)


def append(log, value):
    """log[0] counts the entries that follow it."""
    log[0] = log[0] + 1
    log[log[0]] = value


def logged(form, body, *inputs):
    log = torch.zeros(64, dtype=torch.int32)
    form(body, log, *inputs)
    return log[1 : log[0] + 1].tolist()


@pytest.mark.parametrize("bounds", [(4,), (2, 5), (1, 9, 3), (7, 0, -2), (0,), (5, 2)], ids=str)
def test_a_loop_counts_as_range_does_and_is_recorded_once(form, bounds):
    calls = []

    def body(log, given):
        for i in pypto.loop(*bounds, name="constant", idx_name="i", unroll_list=[4], misspelt=1):
            calls.append(i)
            append(log, i)
        for i in pypto.loop(*(given[n] for n in range(len(bounds))), submit_before_loop=True):
            append(log, i)

    assert logged(form, body, integers(*bounds)) == [*range(*bounds)] * 2
    assert len(calls) == 1


def test_an_index_cannot_subscript_a_list(form):
    def body():
        for i in pypto.loop(2):
            [1, 2][i]

    form.refuses(body, [], "when the kernel runs", ValueError)


def test_move_carries_state_and_python_loops_unroll(form):
    x = torch.randn(6, 8)

    def total(x):
        sums = pypto.zeros(8)
        for i in pypto.loop(3):
            for half in range(2):
                sums[:] = sums + x[i * 2 + half]
        return sums

    form.check(total, [x], x.sum(0))


def test_a_tensor_declared_outside_a_loop_is_started_on_its_first_iteration(form):
    x, y = torch.randn(3, 5, 8), torch.empty(3, 8)

    def body(x, y):
        for b in pypto.loop(3):
            total = pypto.tensor([8], DT_FP32, "total")
            for i in pypto.loop(5):
                if pypto.cond(pypto.is_loop_begin(i)):
                    total[:] = x[b, i]
                else:
                    total[:] = total + x[b, i]
                if pypto.cond(pypto.is_loop_end(i)):
                    y[b] = total

    form(body, x, y)
    torch.testing.assert_close(y, x.sum(1))


def test_the_ends_of_a_loop_with_a_step(form):
    def body(log):
        for i in pypto.loop(2, 10, 3):
            append(log, pypto.is_loop_begin(i) * 10 + pypto.is_loop_end(i))

    assert logged(form, body) == [10, 0, 1]


def test_conditions_chain_and_nest(form):
    def body(log, x):
        for i in pypto.loop(6):
            if pypto.cond(x[i] < 0):
                append(log, -1)
            elif pypto.cond((x[i] > 2) & ~(i == 5)):
                for j in pypto.loop(x[i]):
                    if pypto.cond(j % 2 == 0):
                        append(log, 100 + j)
            else:
                append(log, i)
            if pypto.cond(i == 1):
                append(log, 77)

    assert logged(form, body, integers(-4, 0, 3, 2, -1, 9)) == [-1, 1, 77, 100, 102, 3, -1, 5]


def test_a_condition_may_read_what_its_own_iteration_computed(jit, block):
    def body(log, x):
        for i in pypto.loop(3):
            shifted = x + pypto.full([3], i, pypto.DT_INT32)
            if pypto.cond(shifted[i] > 2):
                append(log, i)

    assert logged(jit, body, integers(5, 1, 1)) == [0, 2]
    assert logged(block, body, integers(5, 1, 1)) == [0, 2]


def test_loop_unroll(form):
    def body(log, count):
        for i, factor in pypto.loop_unroll(count[0], unroll_list=[2, 4, 2]):
            assert type(factor) is int
            append(log, i * 10 + factor)

    assert logged(form, body, integers(10)) == [4, 44, 82]
    assert logged(form, body, integers(3)) == [2, 21]
    assert logged(form, body, integers(0)) == []


def test_loop_unroll_with_a_step(form):
    def body(log):
        for i, size in pypto.loop_unroll(1, 14, 2, unroll_list=[4]):
            append(log, i * 10 + size)

    assert logged(form, body) == ([18, 92, 112, 132] if form.is_jit else [14, 91, 111, 131])


def test_tile_shapes_revert_when_a_body_ends(form):
    def body():
        pypto.set_vec_tile_shapes(8, 8)
        for _ in pypto.loop(2):
            assert pypto.get_vec_tile_shapes() == [8, 8]
            pypto.set_vec_tile_shapes(pypto.SymbolicScalar(4))
            assert pypto.get_vec_tile_shapes() == [4]
        assert pypto.get_vec_tile_shapes() == [8, 8]

    form(body)
    assert pypto.get_vec_tile_shapes() == []


def test_a_loop_cannot_be_left_early(form):
    def breaks():
        for _ in pypto.loop(2):
            break

    def returns():
        for _ in pypto.loop(2):
            return

    for body in breaks, returns:
        form.refuses(body, [], "test_control_flow.py", ParserError)


def test_in_a_block_rebinding_carries_nothing_and_side_effects_occur_once_per_path(block):
    paths = []

    def body(log):
        count = 0
        for _ in pypto.loop(3):
            count += 1
        append(log, count)
        for i in pypto.loop(1):
            paths.append((bool(pypto.cond(i > 0)), bool(pypto.cond(i > 1))))

    assert logged(block, body) == [1]
    assert sorted(paths) == sorted(itertools.product([False, True], repeat=2))


def test_in_a_block_a_plain_if_says_what_to_write(block):
    def body():
        for i in pypto.loop(3):
            if i > 0:
                pass

    block.refuses(body, [], "pypto.cond", ValueError)


def test_names_are_carried_round_a_loop_and_out_of_it(jit):
    x = torch.randn(5, 8)

    def fibonacci(x, count):
        a, b, steps, last = x[0], x[1], 0, x[4]
        for i in pypto.loop(count[0]):
            a, b = b, a + b
            steps += i
            last = x[i]
        return a, b, pypto.full([1], steps, pypto.DT_INT32), last

    jit.check(fibonacci, [x, integers(0)], [x[0], x[1], integers(0), x[4]])
    expected = [x[0] + 2 * x[1], 2 * x[0] + 3 * x[1], integers(3), x[2]]
    jit.check(fibonacci, [x, integers(3)], expected)


def test_arms_give_tensors_and_scalars_that_may_bound_a_loop(jit):
    x = torch.randn(8)

    def repeated(x, choice):
        if choice[0] == 0:
            term, count = x, 2
        elif choice[0] == 1:
            term, count = -x, choice[1]
        else:
            term, count = x * x, 1
        total = pypto.zeros(8)
        for _ in pypto.loop(count):
            total = total + term
        return total

    for choice, expected in enumerate([2 * x, -5 * x, x * x]):
        jit.check(repeated, [x, integers(choice, 5)], expected)


def test_a_name_may_first_be_assigned_on_the_first_iteration(jit):
    x = torch.randn(4, 8)

    def highest(x):
        for i in pypto.loop(4):
            if pypto.is_loop_begin(i):
                best = x[i]
            else:
                best = pypto.maximum(best, x[i])
        return best

    jit.exact(highest, [x], x.amax(0))


def test_one_arm_may_leave_a_name_alone(jit):
    def body(log, x):
        longest, at = 0, -1
        for i in pypto.loop(5):
            size = 10
            if x[i] > longest:
                longest, at, size = x[i], i, 20
            append(log, size)
        append(log, longest * 100 + at)

    assert logged(jit, body, integers(3, 1, 7, 7, 2)) == [20, 10, 20, 10, 10, 702]


def test_lists_dicts_and_objects_carry_their_items(jit):
    @dataclasses.dataclass
    class State:
        total: object

    x = torch.randn(3, 8)

    def totals(x):
        zero = pypto.zeros(8)
        listed, keyed, state, pair = [zero, zero], {"total": zero}, State(zero), (zero, 0)
        for i in pypto.loop(3):
            listed[1] = listed[1] + x[i]
            keyed["total"] += x[i] * 2
            if i > 0:
                state.total = state.total + x[i]
            pair = pair[0] - x[i], pair[1] + 1
        return *listed, keyed["total"], state.total, pair[0]

    jit.check(totals, [x], [torch.zeros(8), x.sum(0), 2 * x.sum(0), x[1:].sum(0), -x.sum(0)])


def clamped(value, limit):
    if value < 0:
        value = 0
    return min(value, limit)


@pypto.frontend.function
def log_clamped(log, values):
    for i in pypto.loop(values.shape[0]):
        append(log, max([clamped(values[i], 5), 1]))


def test_called_functions_are_interpreted_too(jit):
    assert logged(jit, log_clamped, integers(-3, 2, 9)) == [1, 2, 5]


def test_min_and_max_work_in_comprehensions_and_lambdas(jit):
    def body(log, x):
        capped = lambda value: min(value, 4)  # noqa: E731
        for value in [max(x[n], 2) for n in range(2)] + list(map(capped, [x[0], x[1]])):
            append(log, value)

    assert logged(jit, body, integers(1, 9)) == [2, 9, 1, 4]


def test_constant_control_flow_is_plain_python(jit):
    def body(log):
        n = 0
        while True:
            n += 1
            if n == 2 or not n:
                continue
            if pypto.SymbolicScalar(n) > 3:
                break
            append(log, n if n > 1 else -n)
        for n in range(9):
            if n:
                return
            append(log, 50)

    assert logged(jit, body) == [-1, 3, 50]


def test_what_cannot_be_decided_at_run_time_is_refused(jit):
    def continues(x):
        for i in pypto.loop(2):
            if x[i] > 0:
                continue

    def carries_a_float(x):
        scale = 1.0
        for _ in pypto.loop(2):
            scale *= 0.5

    def merges_floats(x):
        if x[0] > 0:
            scale = 0.5
        else:
            scale = 2.0
        pypto.ones(8) * scale

    def tests_a_tensor(x):
        if x > 0:
            pass

    x = integers(1, 2)
    jit.refuses(continues, [x], "continue cannot leave", ParserError)
    jit.refuses(carries_a_float, [x], "scale changes", ParserError)
    jit.refuses(merges_floats, [x], "scale, whose value depends", FeError)
    jit.refuses(tests_a_tensor, [x.float()], "pypto.where", ParserError)
    jit.refuses(lambda x: x[0] and x[1], [x], "&", ValueError)


def test_a_name_may_be_unset_while_nothing_reads_it(jit):
    x = torch.randn(4, 8)

    def guarded(x, limit):
        total, count = pypto.zeros(8), 0
        for i in pypto.loop(limit[0]):
            scratch = x[i]
        for i in pypto.loop(4):
            if i >= 2:
                late, count = x[i] * 2, count + 1
            if i == 1:
                scratch = x[3]
            if i >= 2:
                total = total + late + scratch
        return total

    for limit in 0, 2:
        jit.check(guarded, [x, integers(limit)], 2 * x[2] + 4 * x[3])


def test_a_name_bound_in_one_arm_is_moved_into_by_the_other(jit):
    x = torch.randn(2, 4, 8)

    def sums(x):
        y = pypto.tensor([2, 8], DT_FP32)
        for b in pypto.loop(2):
            for i in pypto.loop(4):
                if pypto.is_loop_begin(i):
                    total = x[b, i]
                else:
                    total[:] = total + x[b, i]
                if pypto.is_loop_end(i):
                    y[b] = total
        return y

    jit.check(sums, [x], x.sum(1))


def test_a_declared_tensor_may_be_rebound_and_moved_into(jit):
    x = torch.randn(4, 8)

    def mixed(x):
        total, unused = pypto.tensor([8], DT_FP32), pypto.tensor()
        for i in pypto.loop(4):
            if i == 0:
                total[:] = x[i]
                unused = x[i]
            elif i == 1:
                total = total * x[i] + unused
            else:
                total.move(total + x[i])
        return total

    jit.check(mixed, [x], x[0] * x[1] + x[0] + x[2] + x[3])
