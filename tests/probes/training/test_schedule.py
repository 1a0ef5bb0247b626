import pytest

from probes.training import schedule


@pytest.mark.parametrize(("rows", "size"), [(1, 8), (9, 8), (16, 8), (23, 5)])
def test_an_epoch_takes_every_row_once_in_even_batches(rows, size):
    per_epoch = schedule.steps_per_epoch(rows, size)
    batches = [schedule.batch(rows, size, 0, step) for step in range(per_epoch, 2 * per_epoch)]
    assert sorted(row for batch in batches for row in batch) == list(range(rows))
    assert max(map(len, batches)) <= min(size, min(map(len, batches)) + 1)


def test_the_order_changes_with_the_seed_and_the_epoch():
    assert len({tuple(schedule.batch(20, 20, seed, step)) for seed in (0, 1) for step in (0, 1)}) == 4


@pytest.mark.parametrize("steps", [1, 2, 100])
def test_the_rate_peaks_at_one_and_wastes_no_step(steps):
    factors = [schedule.rate_factor(step, steps) for step in range(steps)]
    assert max(factors) == 1
    assert min(factors) > 0
