import os
import app
