import os
from yaml import dump, load
