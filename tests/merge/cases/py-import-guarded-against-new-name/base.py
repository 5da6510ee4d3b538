import os
from yaml import load
