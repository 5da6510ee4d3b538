import os
from a import *
