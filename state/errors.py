"""Refusals of stored state."""

from topics.errors import SegueError


class SettingsChanged(SegueError):
    code = "settings_changed"
