"""A hit equals a fresh compile."""

import json
import os
import re
import shutil
import time

import pytest

from harness import CASES, store_kernel


def test_computed_include_follows_its_header(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    shutil.copytree(CASES / "computed_include", cli.folder, dirs_exist_ok=True)
    cli.compile("kernel.cu", "-Iinclude")
    cli.write("include/value.h", "#define VALUE 0x4321\n")
    assert cli.compile("kernel.cu", "-Iinclude")["cache"] == "miss"
    assert "0x4321" in cli.text("kernel.cubin", "sass")

    # A header that is sent and not read changes the key, but starts no compiler...
    cli.write("include/unrelated.h", "int x;\n")
    assert cli.compile("kernel.cu", "-Iinclude")["cache"] == "hit"
    # ...unless an earlier look-up would now find it.
    cli.write("select.h", "#define VALUE 0x777\n")
    assert "0x777" in cli.text("kernel.cu", "sass", "-Iinclude")


def test_a_climb_out_of_a_library_never_finds_the_projects_file(cli):
    cli.write("project/config.h", "#define OWN 1\n")
    cli.write("project/k.cu", '#include "config.h"\n#include <lib.h>\n' + store_kernel("VALUE"))
    cli.write(
        "library/include/lib.h",
        "#define TEXT(x) #x\n#if __has_include(TEXT(../config.h))\n#include TEXT(../config.h)\n"
        "#else\n#define VALUE 17\n#endif\n",
    )
    assert "17;" in cli.text("project/k.cu", "ptx", "-Ilibrary/include")
    cli.write("library/config.h", "#define VALUE 29\n")
    assert "library/config.h', which lies above" in cli.refuse("project/k.cu", "-Ilibrary/include")
    assert "29;" in cli.text("project/k.cu", "ptx", "-Ilibrary/include", "-Ilibrary")


def test_headers_that_no_scan_finds(cli):
    cli.write("src/deep/er/value.inc", '#include "../../../above.h"\n')
    cli.write("above.h", "#define VALUE 41\n")
    macros = "#define TEXT(x) #x\n#define PATH(name) TEXT(deep/er/name.inc)\n"
    cli.write("src/k.cu", macros + "#include PATH(value)\n" + store_kernel("VALUE"))
    assert "41;" in cli.text("src/k.cu", "ptx")

    probe = "#if __has_include(PATH(flag))\n#define VALUE 52\n#else\n#define VALUE 63\n#endif\n"
    cli.write("src/probe.cu", macros + probe + store_kernel("VALUE"))
    assert "63;" in cli.text("src/probe.cu", "ptx")
    cli.write("src/deep/er/flag.inc", "")
    assert "52;" in cli.text("src/probe.cu", "ptx")


def test_a_users_header_shadows_the_toolchains_everywhere(cli):
    cli.write("k.cu", "#include <cuda.h>\n" + store_kernel("MINE"))
    cli.write("include/stdlib.h", "#define MINE 99\n")
    assert "99;" in cli.text("k.cu", "ptx", "-Iinclude")


def test_content_counts_and_times_do_not(cli):
    header = cli.write("v.h", "#define V 11\n")
    cli.write("k.cu", '#include "v.h"\n' + store_kernel("V + 1000"))
    first = cli.compile("k.cu")
    os.utime(header)
    assert cli.compile("k.cu")["cache"] == "hit"
    header.write_text("#define V 22\n")
    os.utime(header, (1, 1))
    second = cli.compile("k.cu")
    assert second["cache"] == "miss"
    assert second["digest"] != first["digest"]


def test_defines_are_not_joined(cli):
    separate = cli.compile(CASES / "saxpy.cu", "-DA", "-DB")
    assert cli.compile(CASES / "saxpy.cu", "-DA -DB")["key"] != separate["key"]


def test_defaults_and_spellings_change_nothing(cli):
    plain = cli.compile(CASES / "saxpy.cu", target="sm_90a")
    defaults = ["-O3", "--std=c++17", "--fmad=true", "--ftz=false", "--ptxas-option=-v"]
    spelt_out = cli.compile(CASES / "saxpy.cu", *defaults, "--toolchain=13.0", target="9.0A")
    assert (spelt_out["key"], spelt_out["cache"]) == (plain["key"], "hit")


def test_one_tree_in_two_places(new_server, new_cli, tmp_path):
    server = new_server()
    results = []
    for place, env in [
        ("one", {"LC_ALL": "C", "TZ": "UTC"}),
        ("deep/down/two", {"LC_ALL": "tr_TR.UTF-8", "TZ": "Asia/Tokyo", "HOME": str(tmp_path)}),
    ]:
        cli = new_cli(server, folder=tmp_path / place, **env)
        cli.write("src/k.cu", '#include "../shared/v.h"\n#include <lib.h>\n' + store_kernel("f(V)"))
        cli.write("shared/v.h", "#define V 1\n")
        library = tmp_path / f"library-{len(place)}"
        library.mkdir()
        (library / "lib.h").write_text("__device__ int f(int i) { return __FILE__[i]; }\n")
        results.append(cli.compile(cli.folder / "src/k.cu", "-I", library, "--lineinfo"))
    assert (results[0]["key"], results[0]["digest"]) == (results[1]["key"], results[1]["digest"])
    assert server.stats()["compiles"] == 1


@pytest.mark.parametrize("arguments", [[], ["--lineinfo"], ["--debug"], ["--emit", "ltoir"]])
def test_fresh_servers_give_equal_bytes(new_server, new_cli, arguments):
    clock = "__global__ void stamp(char* p) { *p = (__DATE__ __TIME__ __TIMESTAMP__)[*p]; }"
    digests = set()
    for zone in ["UTC", "Asia/Tokyo", "America/Lima"]:
        cli = new_cli(new_server(env={"TZ": zone}))
        cli.write("k.cu", (CASES / "private_names.cu").read_text() + clock)
        digests.add(cli.compile("k.cu", *arguments)["digest"])
    assert len(digests) == 1


def test_sixteen_requests_of_one_name(new_server, new_cli):
    def clients(server):
        made = [new_cli(server) for _ in range(16)]
        for number, cli in enumerate(made):
            cli.write("v.h", f"#define V {number}\n")
            cli.write("kernel.cu", '#include "v.h"\n' + store_kernel("V"))
        return made

    alone = [cli.compile("kernel.cu")["digest"] for cli in clients(new_server())]
    started = [c.start("compile", "kernel.cu", "-t80", "--json") for c in clients(new_server())]
    assert [json.loads(process.communicate()[0])["digest"] for process in started] == alone
    assert len(set(alone)) == 16


def test_each_stage_is_cached(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)

    def runs():
        stats = server.stats()
        return stats["nvrtc_runs"], stats["ptxas_runs"], stats["compiles"]

    cli.compile(cli.write("k.cu", store_kernel(1)))
    cli.compile(cli.write("k.cu", "// a comment\n" + store_kernel(1)))
    assert runs() == (2, 1, 2)
    cli.compile("k.cu", target="sm_80,sm_90")
    assert runs() == (3, 2, 3)


def test_a_comment_edit_starts_no_compiler_unless_it_could_show(new_server, new_cli):
    cli = new_cli(new_server())
    cli.write("k.cu", '#include "h.h"\n' + store_kernel("kLine"))

    def edit(header, *options):
        cli.write("h.h", header)
        result = cli.compile("k.cu", *options)
        assert (
            result["digest"]
            == new_cli(new_server()).compile(cli.folder / "k.cu", *options)["digest"]
        )
        return result

    line = "constexpr int kLine = __LINE__;"
    assert edit(f"// one\n{line}")["cache"] == "miss"
    assert edit(f"/* another */\n{line}  // and a third")["cache"] == "hit"
    assert edit(f"// one\n// more\n{line}")["cache"] == "miss"
    for comment in ["first", "the second"]:
        assert edit(f"{line}  // {comment}", "--lineinfo")["cache"] == "miss"
        warned = edit(f"{line} void f() {{ int unused; }}  // {comment}")
        assert comment in warned["warnings"][0]["context"]


def test_a_large_tree_is_recalled_only_while_it_is_the_same(new_server, new_cli):
    cli = new_cli(new_server())
    for number in range(80):
        cli.write(f"v1/h{number}.h", "")
    value = cli.write("v1/value.h", "#define V 11")
    cli.write("v2/value.h", "#define V 55")
    (cli.folder / "lib").symlink_to("v1")
    includes = "".join(f"#if __has_include(<h{number}.h>)\n#endif\n" for number in range(80))
    cli.write("k.cu", includes + "#include <value.h>\n" + store_kernel("V"))
    (cli.folder / "first").mkdir()
    # Younger files are read each time.
    time.sleep(4.1)

    def stored():
        texts = {cli.text("k.cu", "ptx", "-Inew", "-Ifirst", "-Ilib") for _ in range(2)}
        return [re.search(r"mov\.\w+\s+%r\d+, (\d+)", text)[1] for text in texts]

    assert stored() == ["11"]
    assert list(cli.cache.glob("client/v1/trees/*/*"))
    times = value.stat()
    value.write_text("#define V 22")
    os.utime(value, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert stored() == ["22"]
    for folder, number in [("first", "33"), ("new", "44")]:
        header = cli.write(f"{folder}/value.h", f"#define V {number}")
        assert stored() == [number]
        header.unlink()
        assert stored() == ["22"]
    (cli.folder / "lib").unlink()
    (cli.folder / "lib").symlink_to("v2")
    assert stored() == ["55"]


def test_a_recalled_tree_notices_a_link_that_now_leads_elsewhere(cli):
    for name in [*(f"h{number}.h" for number in range(80)), "c.h", "sub/x", "other/sub/x"]:
        cli.write(name, "")
    cli.write("other/c.h", "#error another file")
    (cli.folder / "link").symlink_to("sub")
    names = [*(f"h{number}.h" for number in range(80)), "c.h", "link/../c.h"]
    cli.compile(
        cli.write("k.cu", "".join(f'#include "{name}"\n' for name in names) + store_kernel(1))
    )
    (cli.folder / "link").unlink()
    (cli.folder / "link").symlink_to("other/sub")
    assert "different files" in cli.refuse(cli.folder / "k.cu")
