import random

import pytest

from interlock_hosts.built_in import HOSTS
from interlock_hosts.files import FileReader
from interlock_hosts.patches import parse_patch, patched
from tests.support import write

SOURCE = "def a():\n    return 1\n\ndef b():\n    return 1\n"


def files_after(folder, body, *, wrap="*** Begin Patch\n{}\n*** End Patch\n"):
    touches = HOSTS["codex"].edit_tools["apply_patch"](
        {"command": wrap.format(body)}, str(folder), FileReader()
    )
    return {t.path.removeprefix(f"{folder}/"): "deleted" if t.deleted else t.content for t in touches}


@pytest.mark.parametrize(
    ("before", "body", "after"),
    [
        (SOURCE, "@@\n-    return 1\n+    return 2", SOURCE.replace("1", "2", 1)),
        (SOURCE, "@@ def b():\n-    return 1\n+    return 2", SOURCE[:-2] + "2\n"),
        (SOURCE, "@@\n-    return 1\n+    return 2\n*** End of File", SOURCE[:-2] + "2\n"),
        (SOURCE, " def a():\n+    x()\n@@\n def b():\n+    y()", None),
        (SOURCE, "@@ def a():\n+z = 1", SOURCE + "z = 1\n"),
        ("a\nb", "@@\n-b\n+c\n", "a\nc\n"),
        ("a\r\nb\r\n", "@@\n a\n+x", "a\r\nx\r\nb\r\n"),
        ("a\r\nb", "@@\n a\n+x", "a\r\nx\r\nb\r\n"),
        ("a  \n  a\n", "@@\n-a\n+b", "b\n  a\n"),
        ("it\u2019s\n", "@@\n-it's\n+is", "is\n"),
        ("a\x0cb\nc\n", "@@\n-c\n+d", "a\x0cb\nd\n"),
    ],
)
def test_a_hunk_goes_where_codex_would_put_it(before, body, after):
    after = after or SOURCE.replace("a():", "a():\n    x()").replace("b():", "b():\n    y()")
    assert patched(before, body.split("\n")) == after


@pytest.mark.parametrize(
    "body", ["@@\n-absent\n+x", "@@ absent\n def a():", "@@\n def b():\n@@\n def a():", "?"]
)
def test_a_hunk_that_fits_nowhere_gives_no_text(body):
    assert patched(SOURCE, body.split("\n")) is None


def test_every_added_updated_deleted_and_moved_path_is_seen(tmp_path):
    write(tmp_path, {"old.py": "x = 1\n", "kept.py": "y = 1\n", "odd.py": "z\n"})
    body = """*** Environment ID: local
*** Add File: café/new.py
+one
*** Delete File: gone.py
*** Update File: old.py
*** Move to: moved.py
@@
-x = 1
+x = 2
*** Update File: kept.py
@@
+y = 2
*** Update File: kept.py
@@
-y = 2
+y = 3
*** Update File: odd.py
@@
-not there"""
    assert files_after(tmp_path, body) == {
        "café/new.py": b"one\n",
        "gone.py": "deleted",
        "old.py": "deleted",
        "moved.py": b"x = 2\n",
        "kept.py": b"y = 1\ny = 3\n",
        "odd.py": None,
    }


@pytest.mark.parametrize(
    "wrap",
    [
        "<<'EOF'\n*** Begin Patch\n{}\n*** End Patch\nEOF\n",
        "\n *** Begin Patch \r\n {}\r\n *** End Patch\r\n",
    ],
)
def test_a_patch_may_come_in_a_heredoc_or_with_padding(tmp_path, wrap):
    assert files_after(tmp_path, "*** Add File: a\n+$(x)", wrap=wrap) == {"a": b"$(x)\n"}


def test_a_patch_made_from_any_change_gives_that_change():
    for seed in range(300):
        rng = random.Random(seed)
        old = [f"line {number}" for number in range(rng.randint(1, 30))]
        new, body = [], []
        for line in old:
            if rng.random() < 0.3:
                kept, added = (
                    rng.random() < 0.5,
                    rng.choices(["", "@@", "*** End Patch", "é"], k=rng.randint(0, 2)),
                )
                body += ["@@", (" " if kept else "-") + line, *("+" + each for each in added)]
                new += [line] * kept + added
            else:
                new.append(line)
        (section,) = parse_patch("\n".join(["*** Begin Patch", "*** Update File: f", *body, "*** End Patch"]))
        assert patched("\n".join(old) + "\n", section.lines) == "".join(f"{x}\n" for x in new), seed


def test_no_jumble_of_patch_lines_breaks_the_parser_or_hides_a_path(tmp_path):
    write(tmp_path, {"f": SOURCE, "empty": ""})
    headers = [
        f"*** {verb} File: {name}" for verb in ("Add", "Update", "Delete") for name in ("f", "empty", ".")
    ]
    others = [
        "*** Move to: g",
        "*** End of File",
        "*** End Patch",
        "@@",
        "@@ def b():",
        "",
        " ",
        "+",
        "-",
        "\r",
    ]
    others += ["-    return 1", " def a():", "+x", "***", "+\ud800", "\0"]
    for seed in range(1500):
        rng = random.Random(seed)
        lines = rng.choices(headers + others * 3, k=rng.randint(0, 12))
        named = {line.rpartition(" ")[2] for line in lines if line in headers}
        assert named <= files_after(tmp_path, "\n".join(lines)).keys() <= named | {"g"}, seed
