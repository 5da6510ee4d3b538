import os
from b import *
