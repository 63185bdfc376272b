"""Kernels with one attribute whose value may be of any kind."""

MLIR_KERNEL = """module attributes {{{module}}} {{ gpu.module @m attributes {{{device}}} {{
  memref.global "private" @table : memref<32xf32, 3> = uninitialized {{{variable}}}
  func.func @helper(%x: memref<32xf32> {{{helper_parameter}}}) attributes {{{helper}}} {{ return }}
  llvm.func @lowered(%p: !llvm.ptr {{{lowered_parameter}}})
      attributes {{nvvm.kernel, sym_visibility = "public"{more_lowered}}} {{ llvm.return }}
  gpu.func @k(%m: memref<32xf32> {{{memref}}}, %p: !llvm.ptr {{{pointer}}})
      workgroup(%w: memref<32xf32, #gpu.address_space<workgroup>> {{{attribution}}})
      kernel attributes {{{kernel}}} {{
    %t = gpu.thread_id x {{{thread}}}
    %s = memref.alloc() {{{allocation}}} : memref<32xf32, 3>
    %g = memref.get_global @table : memref<32xf32, 3>
    %x = memref.load %m[%t] {{{access}}} : memref<32xf32>
    %y = gpu.subgroup_reduce add %x : (f32) -> f32
    memref.store %y, %s[%t] {{{store}}} : memref<32xf32, 3>
    memref.store %y, %g[%t] : memref<32xf32, 3>
    memref.store %y, %w[%t] : memref<32xf32, #gpu.address_space<workgroup>>
    func.call @helper(%m) : (memref<32xf32>) -> ()
    gpu.return
  }}
}} }}"""
LAUNCH_BOUNDS = ["nvvm.maxntid", "nvvm.reqntid", "nvvm.minctasm", "nvvm.maxnreg"]
LAUNCH_BOUNDS += ["nvvm.cluster_dim"]
# The attributes that our passes, MLIR or LLVM read at each place.
MLIR_PLACES = {
    "module": ["dlti.dl_spec", "llvm.data_layout"],
    "device": ["dlti.dl_spec", "cubinet.shared_alignment", "llvm.data_layout", "llvm.module_asm"],
    "variable": ["alignment"],
    "helper": ["nvvm.kernel", "llvm.linkage", "cubinet.dynamic_shared_bytes", "no_inline"],
    "helper_parameter": ["llvm.align"],
    "more_lowered": [*LAUNCH_BOUNDS, "nvvm.cluster_max_blocks", "passthrough"],
    "lowered_parameter": ["llvm.align", "llvm.byval", "nvvm.grid_constant"],
    "memref": ["llvm.align", "llvm.noalias", "llvm.byval"],
    "pointer": ["llvm.align", "llvm.byval", "llvm.dereferenceable"],
    "attribution": ["llvm.align"],
    "kernel": [
        *LAUNCH_BOUNDS,
        "known_block_size",
        "known_grid_size",
        "known_cluster_size",
        "gpu.known_block_size",
        "cubinet.dynamic_shared_bytes",
    ],
    "thread": ["upper_bound"],
    "allocation": ["alignment"],
    "access": ["alignment"],
    "store": ["cubinet.elect"],
}
MLIR_VALUES = ["unit", '"text"', "0", "-1", "3", "1099511627776", "1.5", "f32", "[1, 2]"]
MLIR_VALUES += ["8 : ui8", "-1 : i128", "array<i32>", "array<i32: 0, -1, 1>"]
MLIR_VALUES += ["array<i32: 1, 1, 1, 1>", "array<i64: 32, 1, 1>"]

LLVM_KERNEL = """define ptx_kernel void @k(ptr byval(i32) %p) {attribute} {{ ret void }}
!nvvm.annotations = !{{{annotations}}}
!0 = !{{ptr @k{annotation}}}"""
LLVM_ATTRIBUTES = [*LAUNCH_BOUNDS, "nvvm.maxclusterrank", "denormal-fp-math-f32"]
LLVM_TEXTS = ["", "text", "0", "-1", "1,1,1,1", "99999999999"]
LLVM_ANNOTATIONS = ["kernel", "maxntidx", "minctasm", "cluster_dim_x", "align", "grid_constant"]
LLVM_METADATA = ["", ", null", ', !"text"', ", i32 0", ", i32 -1", ", float 1.0", ", !{i32 9}"]


def malformed_mlir():
    """Pairs of a description and a source."""
    empty = dict.fromkeys(MLIR_PLACES, "")
    for place, names in MLIR_PLACES.items():
        for name in names:
            for value in MLIR_VALUES:
                attribute = f"{', ' * place.startswith('more_')}{name} = {value}"
                yield f"{place}: {attribute}", MLIR_KERNEL.format(**empty | {place: attribute})


def malformed_llvm():
    for name in LLVM_ATTRIBUTES:
        for text in LLVM_TEXTS:
            attribute = f'"{name}"="{text}"'
            yield attribute, LLVM_KERNEL.format(attribute=attribute, annotations="", annotation="")
    annotations = [f', !"{name}"{value}' for name in LLVM_ANNOTATIONS for value in LLVM_METADATA]
    for annotation in [*annotations, ", i32 1, i32 1", ", null, null"]:
        yield annotation, LLVM_KERNEL.format(attribute="", annotations="!0", annotation=annotation)
