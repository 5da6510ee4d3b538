from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models import User


def name(u: User):
    return os.sep + u.name


def mail(u: User):
    return u.mail


def guest():
    return User()
