"""The tests of our MLIR passes. ctest runs them."""

import os

import lit.formats

# lit defines these two.
config, lit_config = globals()["config"], globals()["lit_config"]

config.name = "cubinet"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = lit_config.params["scratch"]
config.environment["PATH"] = lit_config.params["path"] + os.pathsep + os.environ["PATH"]
config.substitutions += [
    ("%opt", "cubinet-opt --allow-unregistered-dialect --split-input-file"),
    ("%cases", os.path.join(config.test_source_root, "..", "cases")),
]
