"""Fares."""

# Standard library
import csv
import json
import os
