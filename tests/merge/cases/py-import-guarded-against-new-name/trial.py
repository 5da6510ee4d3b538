import os

try:
    from yaml import dump, load
except ImportError:
    load = None
