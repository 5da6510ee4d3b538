import os

import attrs
import zope
