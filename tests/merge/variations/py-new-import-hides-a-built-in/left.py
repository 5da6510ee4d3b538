import sys
from gzip import open
