import os
from a import *
from b import *
