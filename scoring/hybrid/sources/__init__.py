"""Each module here is a source of evidence, which it declares as `SOURCE`."""
