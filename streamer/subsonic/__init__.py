"""Standing in front of a Subsonic server, so that its players get Segue's radio."""
