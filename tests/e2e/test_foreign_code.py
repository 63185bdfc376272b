"""`inspect`, `diff` and the loader on what NVIDIA's own tools, linkers and archivers make."""

import json
import re
import struct
import zipfile

import pytest

from harness import CASES, toolchain_file

NVCC = toolchain_file("bin/nvcc")
FATBINARY = toolchain_file("bin/fatbinary", "cuda-13.5")
PRIVATE = """
namespace { __device__ int calls; __global__ void hidden(int* p) { *p = ++calls + VALUE; } }
static __global__ void local(int* p) { *p = VALUE; }
void* kernels[] = {(void*)hidden, (void*)local};
"""
WIDE_STORE = "st.global.v4.u32 [%p], {%v, %v, %v, %v};"
NARROW_STORES = "".join(f"st.volatile.global.u32 [%p+{4 * i}], %v;" for i in range(4))


def ptx(name="k", value=7, store="st.global.u32 [%p], %v;", head=""):
    return f""".version 8.0
.target sm_50
.address_size 64
{head}
.visible .entry {name}(.param .u64 out) {{
  .reg .b64 %p; .reg .b32 %v;
  ld.param.u64 %p, [out]; cvta.to.global.u64 %p, %p; mov.u32 %v, {value};
  {store}
  ret;
}}
"""


def assemble(cli, text, target, *options):
    ptxas = toolchain_file("bin/ptxas", "cuda-12.9" if int(target) < 75 else "cuda-13.0")
    source = cli.write(f"{target}.ptx", text)
    cli.launch(ptxas, f"-arch=sm_{target}", source, "-o", f"{target}.cubin", *options)
    return cli.read(f"{target}.cubin")


def fatbin(cli, text, targets=("90",), options=()):
    for target in targets:
        assemble(cli, text, target)
    images = [f"--image3=kind=elf,sm={target},file={target}.cubin" for target in targets]
    cli.launch(FATBINARY, "-64", "--create=made.fatbin", *images, *options)
    return cli.read("made.fatbin")


def wheel(cli, name, members):
    with zipfile.ZipFile(cli.folder / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in members.items():
            archive.writestr(path, content)
    return name


def listed(cli, file, *fields):
    kernels = cli.json("inspect", file, "--sass=false")["kernels"]
    return sorted(tuple(kernel[field] for field in fields) for kernel in kernels)


def diff(cli, old, new, *options, status=0):
    """Takes the two files' contents, and gives the text report."""
    return cli.run("diff", cli.write("old", old), cli.write("new", new), *options, status=status)


def test_every_command_reads_all_joined_fatbins(cli):
    first, second = fatbin(cli, ptx("k1")), fatbin(cli, ptx("k2"))
    cli.write("x.fatbin", first + bytes(8) + second)
    assert listed(cli, "x.fatbin", "name") == [("k1",), ("k2",)]
    assert cli.run("check", "x.fatbin", "--device=9.0").stdout == "k1: sm_90\nk2: sm_90\n"
    cli.use_fake_driver()
    cli.run("run", "x.fatbin", "--kernel=k2", "--block=1", "null")

    cli.write("x.fatbin", first + b"more")
    for command in [["inspect"], ["check", "--device=9.0"]]:
        assert "4 bytes are left over" in cli.run(*command, "x.fatbin", status=1).stderr


def test_the_loader_does_not_guess_between_kernels_of_one_name(cli):
    cli.write("x.fatbin", fatbin(cli, ptx(value=1)) + fatbin(cli, ptx(value=2)))
    assert cli.run("check", "x.fatbin", "--device=9.0").stdout == "k#1: sm_90\nk#2: sm_90\n"
    cli.use_fake_driver()
    launch = ["run", "x.fatbin", "--block=1", "null"]
    assert "such as k#1" in cli.run(*launch, "--kernel=k", status=1).stderr
    cli.run(*launch, "--kernel=k#2")


@pytest.mark.parametrize("options", [["--compress-mode=speed"], ["--ident=12345678"]])
def test_concatenated_entries(cli, options):
    targets = ["80", "86", "90", "100", "120"]
    texts = [f"--image3=kind=ptx,sm={target},file=80.ptx" for target in ["87", "89"]]
    options = [*options, "--concat", "--cmdline=-O2 -O2 ", *texts]
    cli.write("x.fatbin", fatbin(cli, ptx(), targets, options))
    assert set(cli.json("inspect", "x.fatbin", "--sass=false")["targets"]) == {
        *(f"sm_{target}" for target in targets),
        *("compute_87", "compute_89"),
    }
    assert cli.run("check", "x.fatbin", "--device=9.0").stdout == "k: sm_90\n"


def test_entries_that_cannot_be_read_are_named_and_compared_by_their_bytes(cli):
    known = fatbin(cli, ptx())
    unknown = known[:16] + struct.pack("<H", 77) + known[18:]
    cli.write("x.fatbin", known + unknown)
    assert "not read: an entry of kind 77 for sm_90" in cli.run("inspect", "x.fatbin").stdout
    assert "kind 77" in cli.run("check", "x.fatbin", "--device=9.0").stderr
    assert "only an entry of kind 77" in cli.run("list", cli.write("u", unknown), status=1).stderr
    out = diff(cli, known + unknown, known + unknown[:-1] + b"x").stdout
    assert "0 regressed, 1 changed, 1 unchanged" in out

    damaged = known.replace(b"\x7fELF", b"\x7fELV")
    done = cli.run("inspect", cli.write("x.fatbin", damaged + fatbin(cli, ptx("k2"))), status=1)
    assert "k2 (sm_90)" in done.stdout
    assert "not a cubin" in done.stderr


def test_code_that_cannot_be_disassembled_stops_nothing_and_is_still_compared(cli):
    targets = ["52", "75", "90"]
    old = fatbin(cli, ptx(store=WIDE_STORE), targets)
    done = diff(cli, old, fatbin(cli, ptx(store=NARROW_STORES), targets), status=1)
    assert "k (sm_90)\n  REGRESSION  global stores narrowed" in done.stdout
    assert re.search(r"k \(sm_52\)\n(  .*\n)* +the code differs, and could not be", done.stdout)
    assert " 0 unchanged" in done.stdout
    assert "only bytes and resources" in done.stderr
    kernels = cli.json("inspect", "old", "--sass")["kernels"]
    counts = {kernel["target"]: kernel["instructions"]["sass"] for kernel in kernels}
    assert (counts["sm_52"], counts["sm_90"]["STG.E.128"]) == (None, 1)
    assert "1 regressed, 0 changed" in cli.run("diff", "old", "new", "-t90", status=1).stdout


CONSTANTS = {
    "immediate": ("", "mov.u32 %v, 100@;"),
    "literal": (
        "",
        ".reg .f64 %d; ld.global.f64 %d, [%p]; mul.f64 %d, %d, 1.234567@; cvt.rzi.u32.f64 %v, %d;",
    ),
    "table": (".visible .const .u32 t[2] = {1, @};", "ld.const.u32 %v, [t+4];"),
    "pointer": (
        ".visible .const .u32 t[2] = {1, @};",
        ".reg .b64 %q; cvta.const.u64 %q, t; st.global.u64 [%p+8], %q;",
    ),
    "variable": (".visible .global .u32 g = @;", "ld.global.u32 %v, [g];"),
    "callee": (
        ".visible .func (.param .u32 r) f() { st.param.u32 [r], @; ret; }",
        ".param .u32 r; call (r), f; ld.param.u32 %v, [r];",
    ),
}


@pytest.mark.parametrize("form", ["ptx", "80", "120", "90 -c"])
def test_a_constant_changes_its_kernel_and_no_other(cli, form):
    bystander = ".visible .entry bystander() { ret; }"
    sides = {"old.whl": {}, "new.whl": {}}
    for name, (head, code) in CONSTANTS.items():
        text = ptx(name, store=code + "st.global.u32 [%p], %v;", head=head) + bystander
        for digit, members in zip("34", sides.values(), strict=True):
            source = text.replace("@", digit)
            content = source if form == "ptx" else assemble(cli, source, *form.split())
            members[f"{name}.{'ptx' if form == 'ptx' else 'cubin'}"] = content
    report = cli.json("diff", *(wheel(cli, name, members) for name, members in sides.items()))
    assert sorted(kernel["id"] for kernel in report["kernels"]) == sorted(CONSTANTS)
    assert report["identical"] == len(CONSTANTS)


def test_a_changed_operand_is_shown(cli):
    old, new = (assemble(cli, ptx(value=value), "90") for value in [7, 8])
    out = diff(cli, old, new, "--html=d.html").stdout
    assert re.search(r"first at instruction \d+: .*7.* -> .*8", out)
    assert "0 regressed, 1 changed, 0 unchanged" in out
    assert cli.read("d.html").count(b"class=added") == 1


def test_a_library_of_device_functions_is_compared(cli):
    head = ".version 8.0\n.target sm_80\n.address_size 64\n"
    function = ".visible .func (.param .u32 r) {}() {{ st.param.u32 [r], {}; ret; }}\n"
    old, new = (
        assemble(cli, head + function.format("f", 1) + function.format("g", value), "80", "-c")
        for value in [1, 2]
    )
    out = diff(cli, old, new).stdout
    assert out.startswith("g (sm_80, relocatable)\n")
    assert "1 changed, 1 unchanged" in out


def compile_object(cli, path, value, *options):
    """As `nvcc -c` does, but for the host code. Every folder gives other ids to private names."""
    source = cli.write(f"{path}.cu", PRIVATE)
    options = [*options, "-arch=sm_90", f"-DVALUE={value}"]
    cli.launch(NVCC, "-fatbin", source, *options, "-o", f"{path}.fatbin")
    section = "__nv_relfatbin" if "-rdc=true" in options else ".nv_fatbin"
    cli.write("embed.s", f'.section {section}, "a"\n.balign 8\n.incbin "{path}.fatbin"\n')
    cli.launch("as", "--noexecstack", "embed.s", "-o", f"{path}.o")
    return f"{path}.o"


def test_objects_libraries_and_wheels(cli):
    for folder, value, tag in [("old", 2, "311"), ("new", 3, "312")]:
        objects = [compile_object(cli, f"{folder}/a", 1), compile_object(cli, f"{folder}/b", value)]
        relocatable = compile_object(cli, f"{folder}/c", 4, "-rdc=true")
        # The order of a link is no change.
        cli.launch("g++", "-shared", *objects[:: 1 if folder == "old" else -1], "-o", "ops.so")
        cli.launch("ar", "rc", f"{folder}/libops.a", objects[0], relocatable)
        members = {
            "pkg/__init__.py": "",
            f"pkg/_C.cpython-{tag}.so": cli.read("ops.so"),
            "pkg/café lib/libops.a": cli.read(f"{folder}/libops.a"),
        }
        wheel(cli, f"{folder}.whl", members)
    assert listed(cli, "old/c.o", "symbol") != listed(cli, "new/c.o", "symbol")
    assert listed(cli, "old/a.o", "name") == [("(anonymous namespace)::hidden",), ("local",)]
    assert [member for (member,) in listed(cli, "new.whl", "member")] == [
        *["pkg/_C.cpython-312.so"] * 4,
        *["pkg/café lib/libops.a/a.o"] * 2,
        *["pkg/café lib/libops.a/c.o"] * 2,
    ]
    text = cli.run("inspect", "new/libops.a", "local").stdout
    assert "local (sm_90, relocatable)" in text
    assert text.count("1 STG.E") == 2

    report = cli.json("diff", "old.whl", "new.whl")
    assert not report["regression"]
    assert {(kernel["id"], kernel["member"]) for kernel in report["kernels"]} == {
        (name, "pkg/_C.cpython-311.so -> pkg/_C.cpython-312.so")
        for name in ["(anonymous namespace)::hidden", "local"]
    }
    # Of eight kernels, each a cubin and PTX, the two of b.cu changed.
    assert (len(report["kernels"]), report["identical"]) == (4, 12)
    lost = json.loads(cli.run("diff", "ops.so", "new/a.o", "--json", status=1).stdout)["kernels"]
    assert [kernel["changes"][0]["text"] for kernel in lost] == ["the kernel is missing"] * 4

    for name in ["new.whl", "new/libops.a", "ops.so"]:
        cut = cli.write("cut", cli.read(name)[:-200])
        assert "damaged" in cli.run("inspect", cut, status=1).stderr
    cut = cli.write("cut", cli.read("new/libops.a") + b"d.o/   ")
    assert "cut short" in cli.run("inspect", cut, status=1).stderr


def test_code_that_a_program_keeps_as_data_is_found(cli):
    cli.write("blob1", fatbin(cli, ptx("packed")))
    cli.write("blob2", assemble(cli, ptx("bare"), "80"))
    cli.compile(cli.write("k.ptx", ptx("bundled")), "--bundle=blob3")
    blobs = "".join(rf".byte 1\n.incbin \"blob{n}\"\n" for n in [1, 2, 3])
    cli.write("main.c", f'__asm__(".data\\n{blobs}.text"); int main(void) {{ return 0; }}')
    cli.launch("gcc", "main.c", "-o", "program")
    assert listed(cli, "program", "name") == [("bare",), ("bundled",), ("packed",)]


def test_files_without_gpu_code_or_past_a_limit_are_refused(cli):
    empty = wheel(cli, "empty.whl", {"pkg/__init__.py": ""})
    for file in [empty, "/bin/true"]:
        assert "holds no fatbin" in cli.run("inspect", file, status=1).stderr
    for _ in range(9):
        wheel(cli, empty, {"inner.zip": cli.read(empty)})
    assert "nested more than 8 deep" in cli.run("inspect", empty, status=1).stderr


def test_a_source_gets_the_ptx_that_the_chosen_target_has_on_the_other_side(cli):
    cli.compile(CASES / "saxpy.cu", "-o", "old.fatbin", target="7.5+PTX 8.0")
    assert "2 unchanged" in cli.run("diff", "old.fatbin", CASES / "saxpy.cu", "-t75").stdout


def test_a_file_that_lacks_a_target_names_those_that_it_has(cli):
    cli.write("k.cu", "__global__ void k(int* p) { *p = 1; }")
    cli.run("compile", "k.cu", "-t", "sm_80,sm_90a", "-o", "k.fatbin")
    message = "k.fatbin has no code for sm_100, only for sm_80,sm_90a"
    assert message in cli.run("inspect", "k.fatbin", "-t", "sm_100", status=1).stderr
    assert message in cli.run("diff", "k.fatbin", "k.fatbin", "-t", "sm_100", status=1).stderr
