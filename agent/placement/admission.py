"""Whether an item is worth the room that it needs, and what goes to make that room."""


def victims_for(
    worths: list[float], sizes_bytes: list[int], ranking: list[int], needed_bytes: int, *, at_any_price: bool
) -> list[int] | None:
    """The rows to evict for the last row's item, or None to refuse it. `ranking` is the rows, cheapest first.

    Bytes that are freed beyond the need are no loss: other items will fill them.
    """
    offered, victims, lost = len(worths) - 1, [], 0.0
    for row in ranking:
        if row != offered:
            victims.append(row)
            lost += worths[row] * min(sizes_bytes[row], needed_bytes)
            needed_bytes -= sizes_bytes[row]
            if needed_bytes <= 0:
                break
    if needed_bytes > 0 or (worths[offered] * sizes_bytes[offered] < lost and not at_any_price):
        return None
    # A large last victim may make the smaller ones before it needless.
    needed = victims[-1:]
    for row in reversed(victims[:-1]):
        if needed_bytes + sizes_bytes[row] <= 0:
            needed_bytes += sizes_bytes[row]
        else:
            needed.append(row)
    return needed
