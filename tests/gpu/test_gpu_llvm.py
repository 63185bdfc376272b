"""What the LLVM worker translates or lowers itself, beside the operations of the sweep."""

import numpy as np
import pytest

from matrices import ELEMENTWISE
from on_gpu import cupy_module, needs_gpu

pytestmark = needs_gpu

LANES = np.arange(32)


@pytest.mark.parametrize("values", [LANES * 5 + 1, np.full(32, 7), np.full(32, 8), LANES * 2 + 1])
def test_libnvvms_shuffles_votes_and_matches(cli, values):
    import cupy

    module, _ = cupy_module(cli, "libnvvm_intrinsics.ptx")
    out = cupy.zeros((10, 32, 2), "u4")
    module.get_function("warp")((1,), (32,), (cupy.asarray(values, "i4"), out))
    numbers, truths = out.get()[..., 0], out.get()[..., 1]
    for row, source in enumerate([np.full(32, 3), LANES - 3, LANES + 3, LANES ^ 3]):
        inside = (source >= 0) & (source < 32)
        np.testing.assert_array_equal(numbers[row], values[np.where(inside, source, LANES)])
        np.testing.assert_array_equal(truths[row], inside)
    odd, same = values % 2, len(set(values)) == 1
    for row, vote in enumerate([odd.all(), odd.any(), len(set(odd)) == 1], 4):
        np.testing.assert_array_equal(truths[row], vote)
    np.testing.assert_array_equal(numbers[7], (odd << LANES).sum())
    np.testing.assert_array_equal(numbers[8:], 0xFFFFFFFF * same)
    np.testing.assert_array_equal(truths[8:], same)


def test_libnvvms_matrix_product(cli):
    import cupy

    module, _ = cupy_module(cli, "libnvvm_intrinsics.ptx")
    a, b, c = np.random.default_rng(1).integers(-8, 8, (3, 16, 32))
    b, c = b[:, :16], c[:, :16]
    arrays = [cupy.asarray(x.astype(kind, "C")) for x, kind in [(a, "f2"), (b.T, "f2"), (c, "f4")]]
    module.get_function("multiply")((1,), (32,), tuple(arrays))
    np.testing.assert_array_equal(arrays[2].get(), a[:, :16] @ b + c)


def test_odd_integers_ignore_their_padding(cli):
    import cupy

    module, _ = cupy_module(cli, "odd_names_and_types.ptx")
    out = cupy.zeros(5, "i8")
    wide = np.array([1, 0x12345678_FFFFFFFD], "u8").view("c16")[0]
    arguments = (out, np.uint32(0xAB000001), np.uint8(0xF9), np.uint64(0xCDCD << 48 | 5), wide)
    module.get_function("model_forward")((1,), (1,), arguments)
    assert out.get().tolist() == [-1, 9, 2**40 + 5, -3, 3]


def test_elementwise_operations_on_matrices(cli):
    import cupy

    references = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "divf": np.divide,
        "divs": lambda a, b: np.trunc(a / b),
        "divu": lambda a, b: a.view("u4") // b.view("u4"),
        "max": np.maximum,
        "min": np.minimum,
        "neg": lambda a, b: -a,
    }
    module, _ = cupy_module(cli, "matrices.ptx")
    for name, element in ELEMENTWISE:
        dtype = {"f16": "f2", "f32": "f4", "i32": "i4"}[element]
        a, b = (np.random.default_rng(1).integers(-50, 50, (2, 16, 16)) | 1).astype(dtype)
        if element != "i32":
            a[0, 0] = b[1, 1] = np.nan
        result = cupy.zeros((16, 16), dtype)
        arguments = (cupy.asarray(a), cupy.asarray(b), result)
        module.get_function(f"{name}_{element}")((1,), (32,), arguments)
        wanted = references.get(name, references.get(name[:3]))(a, b).astype(dtype)
        np.testing.assert_array_equal(result.get(), wanted, f"{name} {element}")
