"""Evidence from the current session itself."""

from scoring.hybrid.evidence import Evidence, facts_of, of_track, track_slot
from scoring.hybrid.names import CONTEXT, FACT, TRACK
from scoring.hybrid.neighbours import CLOSENESS, USUAL
from state.kernel import routine
from state.runtime.intrinsics import prefetch
from state.runtime.rows import Array
from state.tables import NONE, Tables

SEEDS_FOLLOWED = 3


@routine
def gather_from_session(tables: Tables, evidence: Evidence, seeds: Array) -> None:
    context, last = evidence.context, seeds[-1]
    run, known, repeated = True, 0, 0
    for back in range(1, len(seeds) + 1):
        seed = seeds[-back]
        if seed.track >= 0:
            prefetch(tables.index.heads, seed.track)
            candidate = evidence.candidates[track_slot(evidence, seed.track, seed.artist)]
            known += 1
            repeated += candidate.repeats > 0
            candidate.repeats += 1
            if not candidate.back:
                candidate.back = back
        facts = facts_of(evidence, seed.artist)
        facts[FACT.artist_in_session] += 1
        facts[FACT.artist_in_session_lately] += CLOSENESS[back - 1] ** 2
        run &= seed.artist == last.artist != NONE
        context[CONTEXT.artist_run] += run
        if back < len(seeds) and seeds[-back - 1].artist == seed.artist != NONE:
            context[CONTEXT.stays_with_artist] += 8 / (len(seeds) - 1)
            context[CONTEXT.stays_lately] += 8 * CLOSENESS[back - 1] * CLOSENESS[back]
    for at in range(len(seeds) - 1):
        after = seeds[at + 1]
        for back in range(min(SEEDS_FOLLOWED, at + 1)):
            if seeds[at - back].track == seeds[-1 - back].track and after.track >= 0:
                of_track(evidence, after.track, after.artist)[TRACK.session_next] += CLOSENESS[back]
    context[CONTEXT.session_length] = len(seeds)
    context[CONTEXT.seeds_known] = 8 * known / len(seeds)
    context[CONTEXT.seeds_repeated] = 8 * repeated / len(seeds)
    # These load while the timeline is read.
    for seed in seeds[-USUAL.seeds :]:
        if seed.track >= 0:
            for line in range(1, 33, 4):
                prefetch(tables.index[seed.track], len(tables.index[seed.track]) - line)
