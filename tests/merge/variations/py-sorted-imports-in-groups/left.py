import os
import sys

import attrs
