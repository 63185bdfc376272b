"""An entry with a `name` holds that kernel alone, with the instructions that nvcc gives it."""

from real_nvcc import machine_code, run_nvcc

# cicc passes N into the helper before it inlines it, unless callers with another N are there too.
TEMPLATE = """
__device__ __forceinline__ unsigned place(unsigned a, unsigned b) {
  unsigned sum = 0;
  for (; a > b; a /= b + 1) sum += a % 7;
  return sum + a / b;
}
template <int N> __global__ void k(const float* in, float* out) {
  __shared__ float kept;
  kept = in[place(blockIdx.x, N)];
  __syncthreads();
  out[place(threadIdx.x, N)] = kept;
}
"""
SIZES = [8, 16, 32, 64]
MANIFEST = f"""targets = ["sm_90"]
[[kernel]]
id = "k{{n}}"
source = "k.cu"
name = "k<{{n}}>"
matrix = {{ n = {SIZES} }}
"""


def instances(sizes):
    return "".join(f"template __global__ void k<{n}>(const float*, float*);\n" for n in sizes)


def code_of_entries(cli):
    cli.run("unpack", "k.bundle")
    return [machine_code(cli, path) for path in sorted(cli.folder.glob("k*.sm_90.cubin"))]


def nvccs_code(cli, sizes):
    cli.write("peer.cu", TEMPLATE + instances(sizes))
    run_nvcc(cli, "-cubin", "-arch=sm_90", "peer.cu")
    return machine_code(cli, "peer.cubin")


def test_a_source_with_all_the_instances_is_compiled_once_and_split(new_cli, new_server):
    server = new_server()
    cli = new_cli(server)
    cli.write("k.cu", TEMPLATE + instances([*SIZES, 128]))
    cli.build(MANIFEST)
    stats = server.stats()
    assert [stats[f"{tool}_runs"] for tool in ["cc1plus", "cicc", "ptxas"]] == [1, 1, len(SIZES)]
    entries = code_of_entries(cli)
    assert [len(kernels) for kernels in entries] == [1] * len(SIZES)
    whole = nvccs_code(cli, [*SIZES, 128])
    assert all(kernels.items() <= whole.items() for kernels in entries)
    cli.run("verify", "k.bundle", "--rebuild")


def test_instances_that_only_names_ask_for_get_the_code_of_a_lone_compile(cli):
    cli.write("k.cu", TEMPLATE)
    cli.build(MANIFEST)
    ours = {symbol: code for kernels in code_of_entries(cli) for symbol, code in kernels.items()}
    together = nvccs_code(cli, SIZES)
    assert ours.keys() == together.keys()
    for size in SIZES[:2]:
        ((symbol, alone),) = nvccs_code(cli, [size]).items()
        assert ours[symbol] == alone
        # This is why they are not compiled in one run.
        assert alone != together[symbol]


def test_a_name_that_the_source_spells_otherwise_is_found_and_stands_alone(cli):
    cli.write("k.cu", TEMPLATE + instances(SIZES) + "constexpr int kEight = 8;\n")
    cli.build('targets = ["sm_90"]\n[[kernel]]\nid = "k"\nsource = "k.cu"\nname = "k<kEight>"')
    (kernels,) = code_of_entries(cli)
    assert list(kernels) == ["_Z1kILi8EEvPKfPf"]


def test_ptx_keeps_what_its_kernel_uses_and_loses_the_rest(cli):
    cli.write(
        "k.cu",
        """__device__ __noinline__ int mine(int x) { return x * x; }
        __device__ __noinline__ int theirs(int x) { return x + 5; }
        __device__ __noinline__ int pointed(int x) { return x - 1; }
        __device__ int (*table)(int) = pointed;
        extern "C" __global__ void wanted(int* p) { *p = mine(*p); }
        extern "C" __global__ void other(int* p) { *p = theirs(*p) + table(2); }
        """,
    )
    cli.run("compile", "k.cu", "-t90", "-o", "all.ptx")
    for source in ["k.cu", "all.ptx"]:
        cli.build(
            f'targets = "9.0+PTX"\n[[kernel]]\nid = "k"\nsource = "{source}"\nname = "wanted"'
        )
        cli.run("unpack", "k.bundle", "-o", source + ".files")
        (ptx,) = (cli.folder / (source + ".files")).glob("*.ptx")
        text = ptx.read_text()
        assert all(word in text for word in [".entry wanted", "_Z4minei", "_Z7pointedi"])
        assert ".entry other" not in text
        assert "_Z6theirsi" not in text


def test_compile_with_a_name_keeps_the_other_kernels(cli):
    cli.write("k.cu", TEMPLATE + instances([8]))
    assert len(cli.compile("k.cu", "--name=k<16>")["kernels"]) == 2


def test_ptx_with_debug_info_stays_whole(cli):
    cli.write("k.cu", TEMPLATE + instances([8, 16]))
    cli.run("compile", "k.cu", "-t90", "-G", "-o", "all.ptx")
    cli.build('targets = ["sm_90"]\n[[kernel]]\nid = "k"\nsource = "all.ptx"\nname = "k<8>"')
    assert [len(kernels) for kernels in code_of_entries(cli)] == [2]
