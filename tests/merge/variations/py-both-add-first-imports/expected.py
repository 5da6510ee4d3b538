"""Doc."""

import re
import sys

A = 1
