"""One second's lines with a stamp far from those around them, which no step of the clock would leave."""

from condor_triage.logs.block import Block

FAR = 120
FAR_FROM_NOW = 900
LONELY = 12 * 3600
"""A first or last line this far from all others says nothing of the time in between."""
ENOUGH_RUNS = 4


def mend(block: Block, previous: int | None, now: int | None, telling: list[list[int]]) -> None:
    """Gives them the time of their neighbour. `previous` is the time of the line above the block.

    At either end of a log nothing contradicts a stamp, so there the lines that tell of something keep theirs.
    """
    times = list(block.run_times)

    def is_lonely(run: int, distance: int) -> bool:
        alone = distance >= LONELY and block.run_lines[run + 1] - block.run_lines[run] == 1
        return alone and len(times) >= ENOUGH_RUNS and not any(block.run_starts[run] in lines for lines in telling)

    if previous is None and len(times) > 1:
        ahead = times[0] - times[1]
        if ahead > (FAR if len(times) >= ENOUGH_RUNS else LONELY) or is_lonely(0, -ahead):
            times[0] = times[1]
    around = [times[0] if previous is None else previous, *times]
    if not block.in_order or around[1] < around[0]:
        wrong = {run for run in range(len(times) - 1) if _is_astray(*around[run : run + 3])}
        for run in wrong:
            if wrong.isdisjoint((run - 1, run + 1)):  # else two clocks write to this log in turns
                times[run] = around[run]
    above, last = [around[0], *times][-2:]
    if now is None:
        times[-1] = above if is_lonely(len(times) - 1, abs(last - above)) else last
    elif abs(last - now) > FAR_FROM_NOW and not above - FAR_FROM_NOW <= last <= max(above, now) + FAR_FROM_NOW:
        times[-1] = max(above, now) if now - above < FAR_FROM_NOW else above
    if times != block.run_times:
        block.set_runs(block.run_starts, times)


def _is_astray(before: int, time: int, after: int) -> bool:
    jump = max(time - after, before - time)
    return jump > FAR and -FAR <= after - before < jump / 2
