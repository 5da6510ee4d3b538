#!/usr/bin/env python
"""Doc."""
import sys
