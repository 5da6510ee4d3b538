import os

import click
import zope
