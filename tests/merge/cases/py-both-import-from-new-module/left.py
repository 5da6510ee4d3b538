import os
from typing import Any
