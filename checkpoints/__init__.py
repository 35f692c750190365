"""The shipped models. This file lets them be installed as `tinyarith.checkpoints`."""
