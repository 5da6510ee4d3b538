"""Fares."""

# Standard library
import csv
import os
