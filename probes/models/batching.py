"""Grouping sequences into padded batches."""

from collections.abc import Iterator, Sequence

BATCH_TOKENS = 2048


def batches_by_length(lengths: Sequence[int], max_tokens: int = BATCH_TOKENS) -> Iterator[list[int]]:
    """Indices, grouped so that little of a padded batch is padding."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if batch:
            longest = lengths[batch[0]]
            if longest * (len(batch) + 1) > max_tokens or lengths[index] < 0.75 * longest - 8:
                yield batch
                batch = []
        batch.append(index)
    if batch:
        yield batch
