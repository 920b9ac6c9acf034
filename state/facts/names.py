"""When two spellings are one name, and the ids and hashes that follow from names."""

import re
import unicodedata
from functools import lru_cache
from hashlib import blake2b
from zlib import crc32

from state.facts.batch import Mention

NAMED = "name:"
NAMED_ID = NAMED + "%016x"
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
# Only Latin accents: in Vietnamese, Cyrillic or kana, a mark makes another word.
_PLAIN_LETTERS = str.maketrans(
    {
        letter: base
        for letter in map(chr, range(0xC0, 0x250))
        if (base := unicodedata.normalize("NFD", letter)[0]).isascii() and letter not in "ơư"
    }
    | {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "〜": "~"}
)
_WITH = re.compile(r" ?\(with (?!(?:me|you|or|strings|orchestra)\b)[^()]*\)")
_VERSION_WORD = re.compile(r"(?:mix|\b(?:edit|version|live|acoustic|demo|instrumental|dub))\b")
MBID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_REMASTER = r"(?:\d{4} )?(?:digital(?:ly)? )?re-?master(?:ed)?(?: \d{4})?(?: version)?(?: \d{4})?"
_SUFFIX = re.compile(
    rf" ?[(\[](?:{_REMASTER}|(?:feat|ft|featuring)\b[^()\[\]]*)[)\]]"
    rf"| [-/] {_REMASTER}(?=$| ?[(\[]| f(?:ea)?t)"
    r"|(?: -)? (?:feat\.|ft\.|featuring) [^()\[\]]*[^()\[\] ]"
)
_VERSION = re.compile(r" ?[(\[].*| - .*")
# An artist's tracks come together, and a declared name is folded for more than its id.
_RECENT_NAMES = 2000


def tidy(name: str) -> str:
    """A name without its Unicode form, case, spacing, curly marks and credit suffixes.

    >>> tidy("Don’t  Stop (feat. Ana) – 2011 Remaster")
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


@lru_cache(_RECENT_NAMES)
def fold(name: str) -> str:
    """A `tidy` name without accents, and with one way to write "and" and a version.

    >>> fold("Rök & Aska (with Ana) - Dub Remix")
    'rok and aska (dub remix)'
    """
    name = tidy(name)
    if not name.isascii():
        name = name.translate(_PLAIN_LETTERS).replace("i\u0307", "i")
    if "&" in name:
        name = " ".join(name.replace("&", " and ").split())
    if "[" in name[1:]:
        name = name[0] + name[1:].replace("[", "(").replace("]", ")")
    if "(with " in name:
        name = _WITH.sub("", name) or name
    if " - " not in name:
        return name
    song, _, version = name.rpartition(" - ")
    return f"{song} ({version})" if song and _VERSION_WORD.search(version) else name


@lru_cache(_RECENT_NAMES)
def fold_artist(name: str) -> str:
    """The first of several that a program has joined. A comma or an "&" may be part of a name.

    >>> fold_artist("Oda • Ledger & Loop"), fold_artist("Oda;Ödegrid")
    ('oda', 'oda')
    """
    if ";" in name or "•" in name:
        name = name.partition(";")[0].partition(" • ")[0].strip() or name
    return fold(name)


def is_mbid(uri: str | None) -> bool:
    return uri is not None and MBID.fullmatch(uri) is not None


def song_of(folded_title: str) -> str:
    """What the versions of a song share.

    >>> song_of("words (live at the hall)"), song_of("words - radio edit")
    ('words', 'words')
    """
    may_be_version = "(" in folded_title or "[" in folded_title or " - " in folded_title
    return (may_be_version and _VERSION.sub("", folded_title)) or folded_title


def stable_hash(text: str | bytes) -> int:
    """63 bits that are the same in every process."""
    data = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    return int.from_bytes(blake2b(data, digest_size=8).digest()) >> 1


def named_id(folded_artist: str, folded_title: str) -> str:
    """The id of a track that is known by its name."""
    return NAMED_ID % stable_hash(f"{folded_artist}\n{folded_title}")


def track_id_of(track_id: str | None, artist: str | None, title: str | None) -> str:
    """The id under which a checked play's track appears in replies."""
    if track_id is not None:
        return track_id
    return named_id(fold_artist(artist or ""), fold(title or ""))


def joined_id(mention: Mention, recordings: dict[str, str]) -> str | None:
    """Its own id or, if it has another name than its MBID's track, that one's."""
    track_id, artist, title, _, uri = mention
    if track_id is not None or (known := recordings.get(uri or "")) is None:
        return track_id
    return None if known == track_id_of(None, artist, title) else known


def file_id(location: str) -> str:
    """The id of a file whose artist and title are another file's too."""
    return f"file:{stable_hash(location):016x}"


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
