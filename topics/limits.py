"""The stated limits on what a caller may send."""

MESSAGE_BYTES = 1_000_000
NESTING = 32
TEXT_LENGTH = 1024
LOCATION_LENGTH = 4096
LIST_LENGTH = 1000
RECENT_TRACKS = 1000
EXCLUDED = 10_000
PLAYLIST_TRACKS = 10_000
TAGS = 1000
REGIONS = 300
SECONDS_AHEAD = 600
# Times and durations are stored in 32 bits.
LATEST_TIME = 2**32 - 1
LONGEST_MS = 2**31 - 1
# Beyond this, readers of JSON lose digits.
LATEST_MICROSECOND = 2**53
