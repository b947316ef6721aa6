"""The polyra command."""
