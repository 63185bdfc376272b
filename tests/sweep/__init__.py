"""Generated MLIR and LLVM IR, with what it must compute.

elements.py     the element types, their edge values, and exact rounding
references.py   what each operation means, in Python's integers and fractions and in long double
operations.py   how MLIR and LLVM IR spell each operation, and on which types
cases.py        an operation on one set of types in one shape, as a kernel with inputs and a check
programs.py     random programs for our own passes, each with a twin that gives them nothing to do
attributes.py   kernels with malformed attributes
batches.py      compiles many kernels at once

tests/e2e/test_sweep.py compiles a part of it, and tests/gpu/test_gpu_sweep.py runs all of it.
"""
