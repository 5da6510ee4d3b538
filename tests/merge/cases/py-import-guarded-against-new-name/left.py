import os

try:
    from yaml import load
except ImportError:
    load = None
