"""HTTP: Segue's own API, the ListenBrainz API and the page."""

from streamer.web.app import create_app

__all__ = ["create_app"]
