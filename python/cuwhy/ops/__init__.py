"""The operator pipeline: a call is intercepted, shown to observers, and given to an executor."""
