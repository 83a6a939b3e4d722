"""The two places where a call becomes an OpCall: the dispatcher, and Python functions."""
