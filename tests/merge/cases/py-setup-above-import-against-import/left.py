import os
os.environ['MODE'] = 'x'
import app
