import json

import pytest

from interlock_git.repo import open_repo
from interlock_land.projects import propose
from tests.support import commit

VENV = "python3 -m venv .venv && "
PIP = ".venv/bin/python -m pip install -q"
PYTEST = ". .venv/bin/activate && python -m pytest"
PLACEHOLDER = 'echo "Error: no test specified" && exit 1'
PROJECT = '[project]\nname = "shop"\n'


def package(test=None, **more):
    return json.dumps({"scripts": {"lint": "x {a}"} | ({"test": test} if test else {}), **more}, indent=2)


def proposed(repo, files, **options):
    return propose(open_repo(repo), commit(repo, files), **options)


CASES = {
    "a group whose name no command can hold": (
        {
            "uv.lock": "",
            "pyproject.toml": PROJECT + '[dependency-groups]\n"test\\u0000" = []\ndev = ["pytest"]',
        },
        "uv sync --frozen --group dev",
        "uv run --frozen --group dev python -m pytest",
    ),
    "uv with a group": (
        {"uv.lock": "", "pyproject.toml": PROJECT + '[dependency-groups]\ntests = ["pytest"]\ndocs = []'},
        "uv sync --frozen --group tests",
        "uv run --frozen --group tests python -m pytest",
    ),
    "a uv workspace with no lockfile and no pytest": (
        {"pyproject.toml": "[tool.uv.workspace]\n", "a/tests/test_a.py": ""},
        "uv sync --all-packages",
        "uv run --all-packages --with pytest python -m pytest",
    ),
    "Poetry": (
        {"pyproject.toml": '[tool.poetry.group.test.dependencies]\npytest = "*"'},
        VENV + 'VIRTUAL_ENV="$PWD/.venv" poetry install -n --with test',
        PYTEST,
    ),
    "pip with extras": (
        {"pyproject.toml": PROJECT + 'optional-dependencies = {test-gpu = ["pytest"], test = ["pytest"]}'},
        f"{VENV}{PIP} -e '.[test]' pytest",
        PYTEST,
    ),
    "pip with a group": (
        {"pyproject.toml": PROJECT + '[dependency-groups]\ndev = ["pytest"]'},
        f"{VENV}{PIP} 'pip>=25.1' && {PIP} -e . --group dev pytest",
        PYTEST,
    ),
    "setup.cfg": (
        {"setup.py": "", "setup.cfg": "[options.extras_require]\ntesting =\n  pytest\n"},
        f"{VENV}{PIP} -e '.[testing]' pytest",
        PYTEST,
    ),
    "setup.py": (
        {"setup.py": "setup(extras_require={'dev': ['pytest']})", "tests/test_a.py": ""},
        f"{VENV}{PIP} -e '.[dev]' pytest",
        PYTEST,
    ),
    "requirements files": (
        {"requirements.txt": "", "requirements/docs.txt": "", "requirements/my tests;.txt": "pytest"},
        f"{VENV}{PIP} -r requirements.txt -r 'requirements/my tests;.txt' pytest",
        PYTEST,
    ),
    "a pyproject.toml that does not parse": ({"pyproject.toml": "pytest = ["}, f"{VENV}{PIP} pytest", PYTEST),
    "Django": (
        {"manage.py": "import django", "tox.ini": "[flake8]\n", "shop/test_a.py": ""},
        f"{VENV}{PIP} django",
        ". .venv/bin/activate && python manage.py test",
    ),
    "a runner of its own": (
        {"pyproject.toml": "[project]\n", "tests/runtests.py": "", "tests/shop/test_a.py": ""},
        f"{VENV}{PIP} -e .",
        ". .venv/bin/activate && python tests/runtests.py",
    ),
    "a runner of its own, under uv": (
        {"pyproject.toml": "", "uv.lock": "", "runtests.py": "", "tests/test_a.py": ""},
        "uv sync --frozen",
        "uv run --frozen python runtests.py",
    ),
    "npm": ({"package.json": package("jest"), "package-lock.json": ""}, "npm ci", "npm test"),
    "npm's placeholder": ({"package.json": package(PLACEHOLDER)}, "npm install --no-package-lock", None),
    "a test that is no script": (
        {"package.json": package(directories={"test": "test"}), "package-lock.json": ""},
        "npm ci",
        None,
    ),
    "a script that echoes first": (
        {"package.json": package("echo go && jest"), "yarn.lock": ""},
        "yarn install --frozen-lockfile",
        "yarn test",
    ),
    "npm workspaces": (
        {"package.json": package(PLACEHOLDER, workspaces=["p/*"]), "p/a/package.json": package("jest")},
        "npm install --no-package-lock",
        "npm test --workspaces --if-present",
    ),
    "pnpm workspaces": (
        {"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "", "a/package.json": package("vitest")},
        "pnpm install --frozen-lockfile",
        "pnpm -r test",
    ),
    "a later yarn": (
        {"package.json": package("react-scripts test"), "yarn.lock": "__metadata:\n"},
        "yarn install --immutable",
        "CI=true yarn test",
    ),
    "Cargo": ({"Cargo.toml": "[package]"}, "cargo fetch", "cargo test"),
    "a Cargo workspace": (
        {"Cargo.toml": "[workspace]", "Cargo.lock": "", "a/Cargo.toml": ""},
        "cargo fetch --locked",
        "cargo test --workspace --locked",
    ),
    "Go": ({"go.mod": "", "Makefile": "test:\n"}, "go mod download", "go test ./..."),
    "Maven's wrapper": ({"pom.xml": "", "mvnw": ""}, None, "./mvnw -B test"),
    "Gradle": ({"build.gradle.kts": ""}, None, "gradle --no-daemon test"),
    "Bundler": (
        {"Gemfile": "", "Gemfile.lock": "", "spec/a_spec.rb": ""},
        "BUNDLE_FROZEN=true bundle install",
        "bundle exec rspec",
    ),
    "Make": ({"Makefile": "all:\ntest: all\n"}, None, "make test"),
    "submodules, and a package.json with no tests": (
        {"go.mod": "", ".gitmodules": '[submodule "a"]\n', "package.json": package()},
        "git submodule update --init --recursive && go mod download",
        "go test ./...",
    ),
    "two kinds": (
        {"go.mod": "", "my web/package.json": package("jest"), "examples/Cargo.toml": ""},
        "go mod download && (cd 'my web' && npm install --no-package-lock)",
        "go test ./... && (cd 'my web' && npm test)",
    ),
}


@pytest.mark.parametrize(("files", "setup", "test"), CASES.values(), ids=CASES)
def test_the_commands_follow_the_project_however_its_files_were_saved(repo, files, setup, test):
    for saved in (files, {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()}):
        proposal = proposed(repo, saved)
        assert (proposal.setup, proposal.test) == (setup, test)


def test_only_committed_files_count(repo):
    tip = commit(repo, {"notes.md": ""})
    (repo / "go.mod").touch()
    assert propose(open_repo(repo), tip) is None


def test_a_lockfile_gets_a_command_if_it_is_committed_and_is_ignored_if_not(repo):
    loose = proposed(repo, {"core/Cargo.toml": ""})
    assert (loose.lockfiles, loose.ignore) == ({}, ("/core/target", "/core/Cargo.lock"))
    locked = proposed(repo, {"core/Cargo.lock": ""})
    assert locked.lockfiles == {"core/Cargo.lock": "cargo update --workspace"}
    assert locked.ignore == locked.keep == ("/core/target",)


def test_a_folder_with_committed_files_is_never_ignored(repo):
    assert "/build/" not in proposed(repo, {"build.gradle": "", "build/release.sh": ""}).ignore


def test_no_environment_is_made_that_the_users_own_command_would_not_use(repo):
    assert proposed(repo, {"test_a.py": ""}, own_test="pytest").setup is None
    assert proposed(repo, {}, own_test=".venv/bin/pytest").setup == f"{VENV}{PIP} pytest"
