"""Everything that decides what the engine answers."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, ValidationError, convert
from msgspec.structs import replace

from state.settings import UNBOUNDED, Bound, TableSettings
from topics.errors import SegueError

Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]


class InvalidSettings(SegueError, ValueError):
    code = "invalid_settings"


class Bounds(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How much the papers' models read. Each saves time, and changes results where it is met."""

    # The last plays of the current session, and of each earlier one.
    session_plays: Bound = 50
    # m: a track's newest sessions, for kNN.
    sessions_per_track: Bound = 30
    # The same for association rules and sequential patterns.
    sessions_per_rule: Bound = 100
    # The same for sequential rules, which read one track only.
    sessions_per_last_track: Bound = 500
    # The user's newest earlier sessions, for favourite artists and topics.
    history_sessions: Bound = 10
    # The same for long-term kNN.
    history_queries: Bound = 3
    # The user's newest earlier plays, for repetition and for the favourites of `counting`.
    history_plays: Bound = 5000
    # The same, in which `counting` looks for the last track and its artist.
    searched_plays: Bound = 50_000
    # The most played artists of the current session, and of the earlier ones, for CAGH.
    seed_artists: Bound = 15
    # The artists whose tracks CAGH scores: those with the highest similarity × sessions.
    related_artists: Bound = 30
    # An artist's most heard tracks.
    tracks_per_artist: Bound = 200
    # Beside the session's own, topics scores the tracks or artists richest in its heaviest tags.
    leading_tags: Bound = 10
    tagged_per_tag: Bound = 20
    # The friends with the most followers.
    friends: Bound = 10


class KnnSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """This changes results."""

    # k: how many of the most similar sessions vote.
    neighbours: Bound = 300


class RuleSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """This changes results."""

    # w: antecedents come from this many of the session's last plays.
    window: Annotated[int, Meta(ge=1, le=1000)] = 100


class CooccurrenceSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """This changes results."""

    # The weight of the track part. The artist part has the rest.
    track_share: Share = 0.55


class CountingSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    # What followed the last track: for the listener, for everyone, and in this session.
    own_followers: Weight = 2.0
    followers: Weight = 1.0
    session_followers: Weight = 5.0
    # The last artist's tracks: for the listener, and for everyone.
    own_artist: Weight = 0.3
    artist: Weight = 0.5
    # All of the listener's listens.
    favorites: Weight = 0.2
    # Of the listener's own counts.
    half_life_days: Annotated[float, Meta(ge=1, le=1e6)] = 7.0


class Weights(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The signals of the `paper` model, each named as its module in `scoring.signals`.

    Each changes results. A signal of weight 0 is not computed.
    """

    knn: Weight = 1.0
    repetition: Weight = 1.5
    favorite_artists: Weight = 1.5
    topics: Weight = 0.1
    long_term_knn: Weight = 0.3
    friends: Weight = 0.3


class RepetitionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    # Repeat popular tracks (R1), those of this time of day (R2) or of these artists (R3), or both.
    strategy: Literal["R1", "R2", "R3", "R4"] = "R3"
    # Apply only when over half of the session's tracks were heard before.
    only_in_mode: bool = False
    # "ratio" is the time of the last play over that of the session.
    decay: Literal["exponential", "ratio"] = "exponential"
    half_life_days: Annotated[float, Meta(ge=0.001, le=1e6)] = 30.0
    # R1: a popular track is in at least this share of the sessions that the most popular is in.
    popular_share: Share = 0.1
    # R2: the same time of day is at most this far from the request's.
    hours: Annotated[float, Meta(ge=0, le=12)] = 1.0
    # R4: the weight of R2. R3 has the rest.
    time_share: Share = 0.3


class MixSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """This changes results."""

    # α: the weight of the current session. The user's earlier sessions have the rest.
    alpha: Share = 0.99


class FavoriteArtistSettings(MixSettings, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    # The paper's sim(a, b) is "sessions": those that hold both. "cosine" is that of `cagh`.
    similarity: Literal["sessions", "cosine"] = "cosine"
    # sim(a, a), which the paper leaves open, is multiplied by this.
    own_artist: Weight = 10.0


class FriendSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """This changes results."""

    # A friend's favourite is a track that they have played this often.
    favorite_plays: Bound = 5


class PaperSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    weights: Weights = Weights()
    repetition: RepetitionSettings = RepetitionSettings()
    favorite_artists: FavoriteArtistSettings = FavoriteArtistSettings()
    topics: MixSettings = MixSettings()
    friends: FriendSettings = FriendSettings()


class Variant(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a share of the listeners get, where their request names no model."""

    share: Share
    # By default `paper` if there are `weights`, and else `hybrid`.
    model: str | None = None
    ranker: str | None = None
    weights: dict[str, Weight] | None = None


class EngineSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Each of these changes results."""

    tables: TableSettings = TableSettings()
    bounds: Bounds = Bounds()
    knn: KnnSettings = KnnSettings()
    rules: RuleSettings = RuleSettings()
    cooccurrence: CooccurrenceSettings = CooccurrenceSettings()
    counting: CountingSettings = CountingSettings()
    paper: PaperSettings = PaperSettings()
    # A file of weights from `segue train`, in place of the shipped ones.
    ranker: str | None = None
    # Recommend only tracks that a `track` message has declared.
    declared_only: bool = False
    # Fill short lists from the fallbacks.
    padding: bool = True
    # Users' own models: each one's name, and its module:Class.
    models: dict[str, str] = {}
    # A settings file has these at its top, as [variants.NAME].
    variants: dict[Annotated[str, Meta(min_length=1, max_length=100)], Variant] = {}

    def __post_init__(self) -> None:
        if (total := sum(it.share for it in self.variants.values())) > 1 + 1e-9:
            raise ValueError(f"the variants' shares add up to {total:g}, and may not pass 1")

    def unbounded(self: EngineSettings | None = None) -> EngineSettings:
        """These settings, or on the class the defaults, with no bounds and no padding."""
        settings = self or EngineSettings()
        return replace(
            settings,
            tables=replace(
                settings.tables,
                pair_window=UNBOUNDED,
                longest_session=UNBOUNDED,
                window_plays=UNBOUNDED,
            ),
            bounds=Bounds(**dict.fromkeys(Bounds.__struct_fields__, UNBOUNDED)),
            padding=False,
        )


def engine_settings(given: EngineSettings | Mapping[str, Any]) -> EngineSettings:
    try:
        return convert(given, EngineSettings) if isinstance(given, Mapping) else given
    except ValidationError as problem:
        raise InvalidSettings(f"Invalid setting: {problem}") from None
