"""Our extractors, sandboxes and resolver pass the suites that anyone else's must."""

import json
import os
import sys

import pytest

from interlock import Plane
from interlock.testing import ExtractorSuite, ResolverSuite, Sample, SandboxSuite

pytestmark = pytest.mark.one_store

SAMPLES = {
    "py": "class Cart:\n    def add(self, item: int = 1) -> None:\n        put(item)\n",
    "js": "class Cart {\n  add(item = 1) { put(item); }\n}\n",
    "ts": "export class Cart {\n  add(item?: number): void { put(item); }\n}\n",
    "tsx": "class Cart {\n  add(item: number) { return <b>{item}</b>; }\n}\n",
    "go": "package shop\n\nfunc (c *Cart) add(item int) error {\n\treturn put(item)\n}\n",
    "rs": "impl Cart {\n    pub fn add(&mut self, item: u32) -> bool { put(item) }\n}\n",
    "java": "class Cart {\n  public void add(int item) { put(item); }\n}\n",
    "c": "int add(struct cart *c, int item) {\n  return put(item);\n}\n",
    "cpp": "void Cart::add(const Item &item) {\n  put(item);\n}\n",
    "cs": "class Cart {\n  public void add(int item) { Put(item); }\n}\n",
    "rb": "class Cart\n  def add(item, count: 1)\n    put(item)\n  end\nend\n",
    "json": '{\n  "Cart": {\n    "add": [1, 2]\n  }\n}\n',
    "yaml": "Cart:\n  add:\n    - 1\n",
    "toml": "[Cart]\nadd = [1, 2]\n",
    "md": "# Cart\n\nText.\n\n## add\n\nMore.\n",
    "kt": "class Cart {\n  fun add(item: Int = 1): Int = put(item)\n}\n",
    "swift": "struct Cart {\n  func add(_ item: Int, count: Int = 1) { put(item) }\n}\n",
    "php": "<?php\nclass Cart {\n  function add($item) { put($item); }\n}\n",
    "scala": "class Cart {\n  def add(item: Int): Int = put(item)\n}\n",
    "ex": "defmodule Cart do\n  def add(item), do: put(item)\nend\n",
    "dart": "class Cart {\n  void add(int item) { put(item); }\n}\n",
    "sh": 'add() {\n  put "$1"\n}\n',
    "css": "add {\n  top: 0;\n}\n",
    "html": '<p id="Cart">\n  <b id="add">One</b>\n</p>\n',
    "xml": '<a name="Cart">\n  <b name="add"/>\n</a>\n',
    "sql": "CREATE TABLE Cart (\n  `add` INT\n);\n",
    "tf": 'resource "Cart" "add" {\n  count = 1\n}\n',
    "mk": "add: put\n\ttrue\n",
    "vue": "<template><p/></template>\n<script>\nclass Cart {\n  add(item) {}\n}\n</script>\n",
}


@pytest.fixture
def plane(tmp_path):
    return Plane.open(":memory:", repo=tmp_path)


@pytest.mark.parametrize("suffix", SAMPLES)
class TestExtractors(ExtractorSuite):
    @pytest.fixture
    def extractor(self, plane, suffix):
        return plane.extractor(f"cart.{suffix}")

    @pytest.fixture
    def sample(self, suffix):
        return Sample(
            SAMPLES[suffix].encode(), ("add" if suffix in ("c", "sh", "css", "mk") else "Cart.add",)
        )


class TestSandboxes(SandboxSuite):
    @pytest.fixture(
        params=["tree", *(["sandbox-exec"] if sys.platform == "darwin" else ["bwrap", "bwrap-minimal"])]
    )
    def backend(self, request, plane):
        if problem := plane.host.hook.interlock_sandbox(name=request.param).problem():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
        return request.param


class TestLexicon(ResolverSuite):
    @pytest.fixture
    def resolver(self, tmp_path):
        terms = [
            {"id": "limiter", "canonical": "RateLimiter", "aliases": ["Throttle"]},
            {"id": "gate", "canonical": "Gate", "deprecated": True},
            {"id": "user", "canonical": "User", "aliases": [{"surface": "Account", "scopes": ["auth"]}]},
            {"id": "ledger", "canonical": "Ledger", "aliases": [{"surface": "Account", "scopes": ["money"]}]},
        ]
        file = tmp_path / "lexicon.json"
        file.write_text(json.dumps({"scopes": [{"id": "auth"}, {"id": "money"}], "terms": terms}))
        return Plane.open(repo=tmp_path, lexicon=file, semantic=True).resolver
