"""Each module is one learner, and names its class `LEARNER`. A module that starts with `_` is shared code."""
