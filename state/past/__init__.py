"""Each listener's plays from before the horizon: on disk, and in a cache for requests."""
