import os

import zope
