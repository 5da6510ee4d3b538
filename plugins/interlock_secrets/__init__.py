"""Finds credentials in text, offline.

Other plugins import it and do not call it through a hook, so no choice of plugins can switch the check off.
"""

INTERLOCK_API = 1
