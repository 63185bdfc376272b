"""MLIR kernels that convert between float types."""

WIDE = ["f32", "f16", "bf16"]
FP8 = ["f8E4M3FN", "f8E5M2"]


def conversions(narrow_types=FP8):
    """Each thread of FROM_TO_WIDTH converts WIDTH elements, of which there are up to 2**26."""
    kernels = []
    for narrow in narrow_types:
        for wide in WIDE:
            for width in [1, 4]:
                kernels.append(conversion("truncf", wide, narrow, width))
                kernels.append(conversion("extf", narrow, wide, width))
    return "gpu.module @kernels {" + "".join(kernels) + "}"


def conversion(operation, source, result, width):
    x, y = (f"memref<67108864x{element}>" for element in [source, result])
    if width > 1:
        before, after = (f"vector<{width}x{element}>" for element in [source, result])
        load, store = (
            f"vector.load %x[%i] : {x}, {before}",
            f"vector.store %new, %y[%i] : {y}, {after}",
        )
    else:
        before, after = source, result
        load, store = f"memref.load %x[%i] : {x}", f"memref.store %new, %y[%i] : {y}"
    return f"""
  gpu.func @{source}_{result}_{width}(%x: {x}, %y: {y}) kernel {{
    %thread = gpu.global_id x
    %width = arith.constant {width} : index
    %i = arith.muli %thread, %width : index
    %old = {load}
    %new = arith.{operation} %old : {before} to {after}
    {store}
    gpu.return
  }}
"""
