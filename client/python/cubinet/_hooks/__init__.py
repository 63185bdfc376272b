"""What `cubinet exec` adds to a Python program, to share what its frameworks compile.

The `cubinet` program carries these files, and writes them out as the package `_cubinet_hooks`. So
they work in any environment of Python 3.9 or later, and may use only the standard library.
"""
