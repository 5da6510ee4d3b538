"""Fares."""

# Standard library
import os
