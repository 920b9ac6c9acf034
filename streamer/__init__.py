"""The service, the command line and the Python API."""
