import os
import re
import time
