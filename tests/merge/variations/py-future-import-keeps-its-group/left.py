from typing import Any

import zope
