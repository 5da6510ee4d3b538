"""A file is replaced wholly or not at all."""

import os
from concurrent.futures import ThreadPoolExecutor

from interlock.files import draft_of, write_durably


def test_racing_writers_never_show_a_mixture(tmp_path):
    path, versions = tmp_path / "out" / "file", [bytes([n]) * 200_000 for n in range(4)]

    def write_and_read(content):
        write_durably(path, content)
        return path.read_bytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, versions * 10)) <= set(versions)
    assert os.listdir(path.parent) == ["file"]


def test_a_dead_writer_s_draft_goes_and_the_link_and_mode_stay(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    draft_of(link).write_text("half")
    write_durably(link, b"whole")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (b"whole", 0o600, True)
    assert sorted(os.listdir(tmp_path)) == ["link", "real"]
