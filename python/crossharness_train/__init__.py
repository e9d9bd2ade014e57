"""The gradients of `crossharness train`. Episodes, rewards, the store and the records belong to the caller."""

import os

# The libraries read these as they are imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"
