"""Follows one element back through the operators that moved or computed it."""
