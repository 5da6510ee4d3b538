#!/usr/bin/env python
import os

def f(): pass
