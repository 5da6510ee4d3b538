"""A folder for the front of PYTHONPATH in the commands that test a tree."""
