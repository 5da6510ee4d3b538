import os
os.environ['MODE'] = 'x'
import db
import app
