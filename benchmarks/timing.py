"""The stopwatch, and the Markdown tables that it fills."""

import timeit

MISSED = []


def seconds(statement, budget=0.25, **names):
    """The time of one call or statement: the best of five batches, loop included."""
    timer, number = timeit.Timer(statement, globals=names), 1
    while (took := timer.timeit(number)) < budget / 20:
        number *= 4
    number = max(1, int(number * budget / 5 / took))
    return min(timer.repeat(5, number)) / number


def duration(time):
    unit, scale = next(
        (pair for pair in [("s", 1), ("ms", 1e3), ("µs", 1e6)] if time * pair[1] >= 1), ("ns", 1e9)
    )
    return f"{digits(time * scale)} {unit}"


def digits(number):
    return f"{float(f'{number:.3g}'):,g}" if number < 1e6 else f"{float(f'{number:.3g}'):,.0f}"


def table(title, *columns):
    columns = columns or ("task", "klucb", "beside", "its time", "times faster", "at least")
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def cost_table(title):
    table(title, "task", "time", "beside", "its time", "times the cost", "at most")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def _compare(task, ours, peer, theirs, ratio, target, met):
    cells = duration(ours), peer, duration(theirs), digits(ratio)
    verdict(task, *cells, target="" if target is None else digits(target), met=met)


def faster(task, ours, peer, theirs, at_least=2):
    _compare(task, ours, peer, theirs, theirs / ours, at_least, theirs / ours >= at_least)


def cost(task, ours, other, theirs, at_most=None):
    ratio = ours / theirs
    _compare(task, ours, other, theirs, ratio, at_most, at_most is None or ratio <= at_most)


def verdict(name, *cells, target, met):
    """A row that ends with its target, if it has one."""
    if target and not met:
        MISSED.append(name)
    row(name, *cells, target + " (missed)" * bool(target and not met))
