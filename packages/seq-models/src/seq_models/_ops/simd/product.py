"""A matrix times a panel of L columns, six rows at a time.

The sums of 16 columns fill twelve registers of AVX2. With AVX-512 they are only six, too few to
keep its multipliers busy, and a wide panel of 64 columns is twice as fast. Both give the same bits.
"""

from collections.abc import Callable

from numba.core.registry import cpu_target

from seq_models._ops.simd import part
from seq_models._ops.simd.vectors import Pointer, Vector, at, fma, load, load_wide, store

# A start, the stride between rows and the stride between columns.
Matrix = tuple[Pointer, int, int]
# A start and the stride between rows. A row is one vector.
Panel = tuple[Pointer, int]
Product = Callable[[Panel, Matrix, Panel, int, int, Panel], None]


def has_wide_registers() -> bool:
    """Whether numba compiles for a CPU whose registers hold the sums of `wide_product`."""
    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    return "+avx512f" in features.split(",")


def _product_of(name: str, load: Callable[[Pointer, int], Vector]) -> Product:
    def product(out: Panel, left: Matrix, right: Panel, rows: int, depth: int, onto: Panel) -> None:
        """out [rows, L] = onto + left [rows, depth] @ right [depth, L]. `onto` may be `out`."""
        (c, c_row), (a, a_row, a_step), (b, b_row), (z, z_row) = out, left, right, onto
        last = rows - 1
        for r0 in range(0, rows, 6):
            # Past the end the last row is done again, which gives the same values.
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
            s0, s1, s2 = load(z, r0 * z_row), load(z, r1 * z_row), load(z, r2 * z_row)
            s3, s4, s5 = load(z, r3 * z_row), load(z, r4 * z_row), load(z, r5 * z_row)
            a0, a1, a2 = at(a, r0 * a_row), at(a, r1 * a_row), at(a, r2 * a_row)
            a3, a4, a5 = at(a, r3 * a_row), at(a, r4 * a_row), at(a, r5 * a_row)
            for k in range(depth):
                column, row = k * a_step, load(b, k * b_row)
                s0 = fma(row, a0[column], s0)
                s1 = fma(row, a1[column], s1)
                s2 = fma(row, a2[column], s2)
                s3 = fma(row, a3[column], s3)
                s4 = fma(row, a4[column], s4)
                s5 = fma(row, a5[column], s5)
            store(c, r0 * c_row, s0)
            store(c, r1 * c_row, s1)
            store(c, r2 * c_row, s2)
            store(c, r3 * c_row, s3)
            store(c, r4 * c_row, s4)
            store(c, r5 * c_row, s5)

    product.__qualname__ = name  # numba names its symbols by this, in cached kernels too
    return part(product)


product = _product_of("product", load)
wide_product = _product_of("wide_product", load_wide)
