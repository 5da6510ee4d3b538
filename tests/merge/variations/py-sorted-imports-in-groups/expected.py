import os
import re
import sys
from pathlib import Path

import attrs
