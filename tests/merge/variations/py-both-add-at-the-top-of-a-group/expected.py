import os

import attrs
import click
import zope
