import os
import db
import app
