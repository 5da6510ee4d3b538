import os
from typing import Final
