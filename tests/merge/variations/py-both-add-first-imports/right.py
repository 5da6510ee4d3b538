"""Doc."""

import re

A = 1
