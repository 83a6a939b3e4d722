"""What looks at a call before it is executed."""
