"""What shapes a list after a model has scored it: the radio, and filling a short list."""
