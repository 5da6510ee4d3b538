"""Doc."""

import sys

A = 1
