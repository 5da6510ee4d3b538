"""Fares."""

# Standard library
import json
import os
