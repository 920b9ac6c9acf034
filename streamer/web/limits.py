"""The stated limits that only HTTP has. Those of a message are in `topics.limits`."""

ARRAY_BYTES = 10_000_000
ARRAY_MESSAGES = 50_000
ARRAY_VALUES = 1_000_000
IMPORT_BYTES = 16 * 2**20
UPLOAD_BYTES = 256 * 2**20
UPLOAD_SECONDS = 1800
# Subsonic players put a whole queue in an address.
LINE_BYTES = 256 * 2**10
LISTENS = 1000
LISTEN_BYTES = 10_240
BODY_SECONDS = 60
# Over all open requests. Each also counts for REQUEST_BYTES, which bounds their number.
OPEN_BYTES = 64 * 2**20
REQUEST_BYTES = 16 * 2**10
