"""When two spellings are one name, and the ids and hashes that follow from names."""

import re
import unicodedata
from hashlib import blake2b
from zlib import crc32

NAMED_ID = "name:%016x"
LIST_ID = "%016x"
_LIST_ID = re.compile("[0-7][0-9a-f]{15}")
# What players write for a missing artist. Such tracks have nothing in common.
NO_ARTIST = {"", "[unknown]", "<unknown>", "unknown artist", "[unknown artist]", "various artists"}
_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’‚‛′`", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("‐‑‒–—―−", "-")
    | dict.fromkeys("\u200b\ufeff", "")
)
_REMASTER = r"(?:\d{4} )?(?:digital(?:ly)? )?re-?master(?:ed)?(?: \d{4})?(?: version)?(?: \d{4})?"
_SUFFIX = re.compile(
    rf" ?[(\[](?:{_REMASTER}|(?:feat|ft|featuring)\b[^()\[\]]*)[)\]]"
    rf"| [-/] {_REMASTER}(?=$| ?[(\[]| f(?:ea)?t)"
    r"|(?: -)? (?:feat\.|ft\.|featuring) [^()\[\]]*[^()\[\] ]"
)
_VERSION = re.compile(r" ?[(\[].*| - .*")


def fold(name: str) -> str:
    """A name without its Unicode form, case, spacing, curly marks and credit suffixes.

    >>> fold("Don’t  Stop (feat. Ana) – 2011 Remaster")
    "don't stop"
    """
    if not name.isascii() or "`" in name:
        # NFKC would split an acute accent, typed for an apostrophe, into a space and a mark.
        name = unicodedata.normalize("NFKC", name.casefold().replace("´", "'"))
        name = name.translate(_PUNCTUATION)
    name = " ".join(name.casefold().split())
    if "master" in name or "feat" in name or "ft" in name:
        return _SUFFIX.sub("", name) or name
    return name


def song_of(folded_title: str) -> str:
    """What the versions of a song share.

    >>> song_of("words (live at the hall)"), song_of("words - radio edit")
    ('words', 'words')
    """
    return _VERSION.sub("", folded_title) or folded_title


def stable_hash(text: str | bytes) -> int:
    """63 bits that are the same in every process."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return int.from_bytes(blake2b(data, digest_size=8).digest()) >> 1


def named_id(folded_artist: str, folded_title: str) -> str:
    """The id of a track that is known by its name."""
    return NAMED_ID % stable_hash(f"{folded_artist}\n{folded_title}")


def track_id_of(track_id: str | None, artist: str | None, title: str | None) -> str:
    """The id under which a checked play's track appears in replies."""
    return track_id if track_id is not None else named_id(fold(artist or ""), fold(title or ""))


def list_number(list_id: str) -> int:
    """A list's id as it is stored, or 0 for one that no reply can have had."""
    return int(list_id, 16) if _LIST_ID.fullmatch(list_id) else 0


def song_hash(track_id: str, folded_artist: str, folded_title: str) -> int:
    """What the versions of a song share. A name that the track lacks is empty."""
    if not (folded_artist and folded_title):
        return crc32(f"\n{track_id}".encode()) >> 1 or 1
    return crc32(f"{folded_artist}\n{song_of(folded_title)}".encode()) >> 1 or 1


def album_hash(folded_artist: str, album: str | None) -> int:
    """What the tracks of an album share, or 0 for a track that lacks either name."""
    if not album or folded_artist in NO_ARTIST or not (name := fold(album)):
        return 0
    return crc32(f"{folded_artist}\n{name}".encode()) >> 1 or 1
