"""Refusals of stored state."""

from topics.errors import SegueError


class SettingsChanged(SegueError):
    code = "settings_changed"


class DamagedSnapshot(SegueError):
    code = "damaged_snapshot"
