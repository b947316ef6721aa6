"""The polyra command.

No other package imports it.
"""
