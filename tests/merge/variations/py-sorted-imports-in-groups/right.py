import os
import re
from pathlib import Path
