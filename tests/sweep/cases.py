"""An operation on one set of types in one shape: its kernel, its inputs, and the check.

The kernel takes an array for each operand and each result. A thread works on one scalar or vector
of each.
"""

import functools
import itertools
import math
import random
from dataclasses import dataclass

from sweep.elements import UNCOMPUTED, Float, integer
from sweep.operations import OPERATIONS, Operation
from sweep.references import AnyOf, Near

# A multiple of each shape's size times the threads of a block, and enough for all pairs of edges.
ROWS = 1152
BLOCK = 96
# None is a scalar. Four elements pack into registers, and three leave a rest.
SHAPES = {"mlir": [None, (4,), (2, 3), ()], "llvm": [None, (4,), (3,)]}


@dataclass(frozen=True)
class Array:
    name: str
    element: object
    # Of what one thread loads or stores.
    shape: tuple | None

    @property
    def lanes(self):
        return math.prod(self.shape or ())

    def mlir_type(self):
        if self.shape is None:
            return self.element.mlir
        return f"vector<{'x'.join([*map(str, self.shape), self.element.mlir])}>"

    def llvm_type(self, element=None):
        name = (element or self.element).llvm
        return name if self.shape is None else f"<{self.lanes} x {name}>"

    def memref(self):
        return f"memref<{ROWS * self.lanes}x{self.element.mlir}>"


def mlir_access(array, loads):
    name, whole = array.name, array.mlir_type()
    place = f"%p{name}[%i{name}] : {array.memref()}"
    lines = [f"%n{name} = arith.constant {array.lanes} : index"]
    lines += [f"%i{name} = arith.muli %thread, %n{name} : index"]
    if array.shape is None:
        access = f"%{name} = memref.load {place}" if loads else f"memref.store %{name}, {place}"
        return [*lines, access]
    flat = f"vector<{array.lanes}x{array.element.mlir}>"
    if loads:
        lines += [f"%v{name} = vector.load {place}, {flat}"]
        return [*lines, f"%{name} = vector.shape_cast %v{name} : {flat} to {whole}"]
    lines += [f"%v{name} = vector.shape_cast %{name} : {whole} to {flat}"]
    return [*lines, f"vector.store %v{name}, {place}, {flat}"]


def llvm_access(array, loads):
    """Pads an i1 or an i24 as a memref does."""
    name, element, whole = array.name, array.element, array.llvm_type()
    stored = element if isinstance(element, Float) else integer(8 * element.size)
    padded, place = array.llvm_type(stored), f"ptr %e{name}, align {element.size}"
    lines = [f"%e{name} = getelementptr [{array.lanes} x {stored.llvm}], ptr %p{name}, i32 %thread"]
    if loads:
        cast = "bitcast" if padded == whole else "trunc"
        lines += [f"%v{name} = load {padded}, {place}"]
        return [*lines, f"%{name} = {cast} {padded} %v{name} to {whole}"]
    cast = "bitcast" if padded == whole else "zext"
    lines += [f"%v{name} = {cast} {whole} %{name} to {padded}"]
    return [*lines, f"store {padded} %v{name}, {place}"]


@dataclass(frozen=True)
class Case:
    operation: Operation
    operand_types: tuple
    result_types: tuple
    shape: tuple | None

    @property
    def language(self):
        return self.operation.language

    @property
    def types(self):
        return self.operand_types + self.result_types

    @functools.cached_property
    def operands(self):
        return [
            Array(name, element, None if name in self.operation.scalars else self.shape)
            for name, element in zip("abc", self.operand_types, strict=False)
        ]

    @functools.cached_property
    def results(self):
        shape = None if self.operation.reduces else self.shape
        return [Array(name, t, shape) for name, t in zip("rs", self.result_types, strict=False)]

    @property
    def threads(self):
        return ROWS // self.results[0].lanes

    def __str__(self):
        return f"{self.operation.name} ({', '.join(self.type_names().values())})"

    def type_names(self):
        arrays = self.operands + self.results
        return {a.name.upper(): getattr(a, f"{self.language}_type")() for a in arrays}

    def may_be_refused(self):
        return any(each in UNCOMPUTED for each in self.types)

    def source(self, kernel):
        arrays = self.operands + self.results
        if self.language == "mlir":
            parameters = ", ".join(f"%p{array.name}: {array.memref()}" for array in arrays)
            lines = [f"gpu.func @{kernel}({parameters}) kernel {{", "%thread = gpu.global_id x"]
            access, end = mlir_access, "gpu.return"
        else:
            parameters = ", ".join(f"ptr %p{array.name}" for array in arrays)
            lines = [
                f"define ptx_kernel void @{kernel}({parameters}) {{",
                "%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()",
                "%lane = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
                f"%first = mul i32 %block, {BLOCK}",
                "%thread = add i32 %first, %lane",
            ]
            access, end = llvm_access, "ret void"
        for array in self.operands:
            lines += access(array, loads=True)
        axes = ", ".join(map(str, range(len(self.shape or ()))))
        lines.append(self.operation.text.format(**self.type_names(), axes=axes))
        for array in self.results:
            lines += access(array, loads=False)
        return "\n".join([*lines, end, "}"])

    def rows(self):
        """Pairs of the operands' bits, a list for each, and the results that they must give."""
        reduces = self.operation.reduces
        lanes = tuple(array.lanes if reduces else 1 for array in self.operands)
        rows = defined_rows(self.operation, self.types, lanes)
        if reduces or not self.operation.scalars or self.shape is None:
            return rows
        # All lanes share the scalar operand, so they get the same row.
        lanes = self.results[0].lanes
        return [row for row in rows[::lanes] for _ in range(lanes)]

    def inputs(self):
        """The bytes of each operand's array."""
        rows, arrays = self.rows(), []
        for index, array in enumerate(self.operands):
            shared_by = self.results[0].lanes if array.shape is None else 1
            bits = [each for operands, _ in rows[::shared_by] for each in operands[index]]
            arrays.append(b"".join(each.to_bytes(array.element.size, "little") for each in bits))
        return arrays

    def faults(self, outputs):
        """Describes each wrong element in the bytes of the results' arrays."""
        found = []
        for index, (element, output) in enumerate(zip(self.result_types, outputs, strict=True)):
            for row, (operands, wanted) in enumerate(self.rows()):
                bits = int.from_bytes(output[row * element.size :][: element.size], "little")
                if not is_right(element, bits, wanted[index]):
                    given = decoded(self.operation, self.types, operands)
                    got = element.decode(bits, self.operation.signed)
                    found.append(f"{given} gives {got!r}, not {wanted[index]}")
        return found


def is_right(element, bits, wanted):
    if isinstance(wanted, AnyOf):
        return any(is_right(element, bits, each) for each in wanted)
    if not isinstance(element, Float):
        return element.encode(bits) == element.encode(wanted)
    value, ulps = (wanted.value, wanted.ulps) if isinstance(wanted, Near) else (wanted, 0)
    got = element.decode(bits)
    if math.isnan(got) or value != value:
        return math.isnan(got) and value != value
    if value == 0 or abs(value) == math.inf:
        ulps = 0
    return abs(bits - element.encode(value)) <= ulps


def decoded(operation, types, operands):
    values = [
        [element.decode(bits, operation.signed) for bits in lanes]
        for element, lanes in zip(types, operands, strict=False)
    ]
    is_list = [operation.reduces and name not in operation.scalars for name in "abc"]
    return [lanes if whole else lanes[0] for lanes, whole in zip(values, is_list, strict=False)]


def candidate_rows(operation, types, lanes):
    """Without end: edge values first, then edges mixed with random values."""
    generator = random.Random(1)
    edges = [[t.encode(v) for v in operation.values] if t == types[0] else [] for t in types]
    edges = [chosen or element.edges() for chosen, element in zip(edges, types, strict=True)]
    if operation.reduces:
        for same in edges[0]:
            yield [[same if t == types[0] else 1] * n for t, n in zip(types, lanes, strict=True)]
    elif len(types) == 1:
        yield from ([[bits]] for bits in [*edges[0], *types[0].ties()])
    elif len(types) == 2:
        yield from ([[a], [b]] for a, b in itertools.product(*edges))
    elif isinstance(types[0], Float):
        # The product is a tie, which the smallest addend must break.
        factors = [[types[0].encode(1) + 1], [types[0].encode(1.5)]]
        yield from ([*factors, [addend]] for addend in edges[0])

    def draw(element, choices):
        at_edge = operation.values or (len(lanes) > 1 and generator.random() < 0.6)
        return generator.choice(choices) if at_edge else element.random(generator)

    while True:
        yield [[draw(t, e) for _ in range(n)] for t, e, n in zip(types, edges, lanes, strict=True)]


@functools.lru_cache(maxsize=4)
def defined_rows(operation, types, lanes):
    rows = []
    for operands in candidate_rows(operation, types[: len(lanes)], lanes):
        wanted = operation.reference(types, *decoded(operation, types, operands))
        if wanted is not None:
            rows.append((operands, wanted if isinstance(wanted, tuple) else (wanted,)))
        if len(rows) == ROWS:
            break
    return rows


def shapes_of(operation):
    if operation.name.startswith("vector.multi_reduction"):
        return [(4,), (2, 3)]
    if operation.reduces:
        return [(3,), (8,)]
    vectors_only = operation.name == "vector.fma"
    return SHAPES[operation.language][vectors_only:]


def all_cases(language, every_shape=True):
    """Without `every_shape`, the shapes take turns."""
    cases = []
    operations = [each for each in OPERATIONS if each.language == language]
    for first, operation in enumerate(operations):
        for turn, (operands, results) in enumerate(operation.signatures, first):
            shapes = shapes_of(operation)
            for shape in shapes if every_shape else [shapes[turn % len(shapes)]]:
                cases.append(Case(operation, tuple(operands), tuple(results), shape))
    return cases
