"""`cubinet exec` puts this on PYTHONPATH, so every Python of the command runs it at its start.

It must parse in any Python, since a build may run an old one.
"""

import os
import sys

if sys.version_info >= (3, 9):  # noqa: UP036
    __import__("_cubinet_hooks.imports").imports.watch()

# Then the environment's own sitecustomize, which this one hides.
_folder = os.path.dirname(__file__)
_search_path = sys.path[:]
_ours = sys.modules.pop(__name__)
sys.path[:] = [entry for entry in sys.path if entry != _folder]
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
    sys.modules[__name__] = _ours
finally:
    if _folder in _search_path:
        sys.path.insert(_search_path.index(_folder), _folder)
