"""cx_Freeze and Nuitka, on an app whose op does not need torch at run time."""

import pytest
from support import clean_room, linux_only, need, results

pytestmark = linux_only


def test_cx_freeze_keeps_the_users_options_and_init_script(tiny):
    cx_freeze = pytest.importorskip("cx_Freeze")
    console = cx_freeze.Executable(str(tiny.root / "app.py")).init_script.read_text()
    init = tiny.write("init.py", console + "\nprint('RESULT my init script')\n")
    tiny.write(
        "setup.py",
        "from freeze_ops.freezers.cx_freeze import setup\nfrom cx_Freeze import Executable\n"
        f"setup(executables=[Executable('app.py', init_script={str(init)!r})],\n"
        "      options={'build_exe': {'build_exe': 'out', 'include_files': ['tiny.h']}})",
    )
    tiny.python("setup.py", "build_exe")
    lines = results(clean_room(tiny.root / "out", "app").stdout)
    assert lines[0] == "my init script" and lines[2].startswith("42 plain /app/lib/freeze_ops_pack/ops/tiny.")
    assert results(clean_room(tiny.root / "out", "app", "pool", "spawn").stdout)[-1] == "[42, 43, 44]"
    assert (tiny.root / "out/tiny.h").exists() and "loaded  project:tiny" in tiny.cli("verify", "out").stdout


@pytest.mark.slow
def test_nuitka_standalone_and_onefile(tiny):
    pytest.importorskip("nuitka")
    need("patchelf")
    plugin = tiny.cli("path", "nuitka").stdout.strip()
    # Onefile mode makes the standalone folder first, and keeps it.
    tiny.python(
        "-m",
        "nuitka",
        "--mode=onefile",
        "--onefile-no-compression",
        "--lto=no",
        f"--user-plugin={plugin}",
        "app.py",
    )
    assert results(clean_room(tiny.root, "app.bin").stdout)[1].startswith("42 plain /tmp/")
    assert "/freeze_ops_pack/ops/tiny." in clean_room(tiny.root, "app.bin").stdout
    # Nuitka's start-up aborts when LANG names a locale whose data is out of reach.
    assert "loaded  project:tiny" in tiny.cli("verify", "app.dist", LANG="C.UTF-8").stdout
