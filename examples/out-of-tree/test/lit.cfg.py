"""The target `check` runs this suite, and gives it the paths."""

import lit.formats

config.name = "check-nans"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = __file__.removesuffix("lit.cfg.py")
config.test_exec_root = f"{lit_config.params['build']}/test"
