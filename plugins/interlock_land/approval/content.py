"""The reasons for approval that work's content and history show, with no command run."""

import os
from collections.abc import Collection
from itertools import chain

from interlock import Plane
from interlock.settings import SETTINGS_FILE
from interlock.wording import listing
from interlock_git.repo import repo_of
from interlock_git.trees import folders_of
from interlock_land.approval.changes import OwnChanges
from interlock_land.approval.secrets import secret_question
from interlock_land.approval.undoing import undoing_questions
from interlock_land.reasons import Question, Reason
from interlock_land.settings import land_settings
from interlock_work.tables import LAST_QUESTIONS

FROM_CONTENT = frozenset({Reason.SETTINGS, Reason.SECRET, Reason.UNDOES, Reason.REVIEW})


def _settings_files(plane: Plane) -> list[str]:
    """With the files that any of them is a link to. A folder ends in /."""
    from interlock_hosts.built_in import HOSTS  # slow to load
    from interlock_hosts.registry import all_hosts

    hosts = [*HOSTS.values(), *all_hosts(plane).values()]  # a host reads its files even if our plugin is off
    files = [SETTINGS_FILE, *chain(*plane.host.hook.interlock_settings_files(plane=plane))]
    files += (path for host in hosts for path in (*host.files, *(f"{each}/" for each in host.hook_folders)))
    root = f"{repo_of(plane).main_root}/"
    linked = (f for f in set(files) if any(os.path.islink(root + each) for each in (f, *folders_of(f))))
    real = (os.path.realpath(root + file) + "/" * file.endswith("/") for file in linked)
    return [*files, *(path.removeprefix(root) for path in real if path.startswith(root))]


def settings_question(plane: Plane, paths: Collection[str]) -> Question | None:
    """A link in place of `.claude` replaces the files in it, and a Mac takes any letter case."""
    files = _settings_files(plane) if paths else []
    folders = tuple(file.lower() for file in files if file.endswith("/"))
    names = {name.lower() for file in files for name in (file, *folders_of(file))}
    if not (found := [path for path in paths if path.lower() in names or path.lower().startswith(folders)]):
        return None
    why = f"it changes the settings in {listing(found)}"
    return Question(Reason.SETTINGS, tuple(found), why, hint="Undo that, unless the task calls for it.")


def content_questions(own: OwnChanges, allowed: Collection[Reason]) -> list[Question]:
    paths, found = [each.path for each in own.files], list[Question | None]()
    if Reason.SETTINGS not in allowed:
        found.append(settings_question(own.plane, paths))
    if Reason.SECRET not in allowed:
        found.append(secret_question(own))
    if Reason.UNDOES not in allowed:
        found += undoing_questions(own)
    if Reason.REVIEW not in allowed and paths and land_settings(own.plane).review:
        found.append(Question(Reason.REVIEW, tuple(paths), f"its changes to {listing(paths)} await review"))
    return list(filter(None, found))


def tested_questions(own: OwnChanges, allowed: Collection[Reason]) -> list[Question]:
    """Those that only a test run finds, if the last one was of this very content."""
    with own.plane.read() as tx:
        last = LAST_QUESTIONS.get(tx, own.name)
    asked = last.questions.items() if last and last.content == own.content else ()
    return [Question(Reason(each), (), why) for each, why in asked if each not in {*allowed, *FROM_CONTENT}]
