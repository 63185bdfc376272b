"""Kernels for each operation of gpu.subgroup_mma_elementwise, on matrices of 16 by 16."""

ON_FLOATS = ["addf", "subf", "mulf", "divf", "maxf", "minf", "negatef"]
ON_INTEGERS = ["addi", "subi", "muli", "divs", "divu", "negates"]
ELEMENTWISE = [(name, element) for name in ON_FLOATS for element in ["f16", "f32"]]
ELEMENTWISE += [(name, "i32") for name in ON_INTEGERS]


def elementwise_kernel(name, element, shape="16x16", role="COp", operands=None):
    """NAME_ELEMENT(a, b, result). Only an accumulator can be stored."""
    memory = f"memref<{shape}x{element.lstrip('su')}>"
    matrix = f'!gpu.mma_matrix<{shape}x{element}, "{role}">'
    place = f"[%zero, %zero] {{leadDimension = {shape.split('x')[1]} : index}}"
    count = operands or (1 if name.startswith("negate") else 2)
    arguments, types = ", ".join(["%x", "%y", "%x"][:count]), ", ".join([matrix] * count)
    store = f"gpu.subgroup_mma_store_matrix %z, %result{place} : {matrix}, {memory}"
    return f"""gpu.func @{name}_{element}(%a: {memory}, %b: {memory}, %result: {memory}) kernel {{
      %zero = arith.constant 0 : index
      %x = gpu.subgroup_mma_load_matrix %a{place} : {memory} -> {matrix}
      %y = gpu.subgroup_mma_load_matrix %b{place} : {memory} -> {matrix}
      %z = gpu.subgroup_mma_elementwise {name} {arguments} : ({types}) -> {matrix}
      {store if role == "COp" else ""}
      gpu.return
    }}"""


def elementwise_kernels():
    kernels = [elementwise_kernel(name, element) for name, element in ELEMENTWISE]
    return "\n".join(["gpu.module @matrices {", *kernels, "}"])
