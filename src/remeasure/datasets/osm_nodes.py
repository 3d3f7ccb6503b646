"""Generate tab-separated rows that resemble OpenStreetMap's nodes. The coordinates and the names are random."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_BATCH_ROWS = 20_000
_USERS = 5_000
_FIRST_DAY, _DAYS = np.datetime64("2007-01-01"), 2_800
_FOUR_DIGITS = np.frombuffer(b"".join(b"%04d" % number for number in range(10_000)), dtype=np.uint32)

# A column of text is held as a matrix with one row of characters for each value, so that NumPy can build whole batches.
# Short values are padded with zero bytes, which are removed from the finished lines.
_TextColumn = NDArray[np.uint8]


def map_nodes(rows: int, seed: int = 1) -> Iterator[bytes]:
    """Yield batches of tab-separated lines that resemble OpenStreetMap's nodes, for a `RowFile`.

    A line has an id, a latitude and a longitude, and then the last edit's version, time, id, user id and user name.
    Ids ascend with gaps, lines average 79 bytes, and every value is written as the server would print it.
    """
    random = np.random.default_rng(seed)
    names = random.integers(ord("a"), ord("z") + 1, (_USERS, 14), dtype=np.uint8)
    names[np.arange(14) >= random.integers(4, 14, (_USERS, 1))] = 0
    user_ids = _integers(random.integers(1_000, 1_200_000, _USERS))
    days = np.datetime_as_string(_FIRST_DAY + np.arange(_DAYS)).astype("S10").view(np.uint8).reshape(-1, 10)
    last_id = 1_000_000_000
    for first in range(0, rows, _BATCH_ROWS):
        count = min(_BATCH_ROWS, rows - first)
        ids = last_id + random.integers(1, 80, count).cumsum()
        last_id = int(ids[-1])
        user = random.integers(0, _USERS, count)
        hour, minute, second = (_zero_padded(random.integers(0, limit, count), 2) for limit in (24, 60, 60))
        colon = _repeated(":", count)
        fields = [
            [_integers(ids)],
            _degrees(random.integers(360_000_000, 438_000_000, count)),
            _degrees(random.integers(-93_000_000, 33_000_000, count)),
            [_integers(random.geometric(0.7, count))],
            [days[random.integers(0, _DAYS, count)], _repeated(" ", count), hour, colon, minute, colon, second],
            [_integers(random.integers(100_000, 25_000_000, count))],
            [user_ids[user]],
            [names[user]],
        ]
        ends = [_repeated("\t", count)] * (len(fields) - 1) + [_repeated("\n", count)]
        lines = np.hstack([part for field, end in zip(fields, ends, strict=True) for part in (*field, end)])
        yield lines.tobytes().translate(None, b"\0")


def _repeated(character: str, count: int) -> _TextColumn:
    return np.full((count, 1), ord(character), dtype=np.uint8)


def _zero_padded(numbers: NDArray[np.int64], width: int) -> _TextColumn:
    """Format the numbers with leading zeros. Four digits are looked up at a time, because division is slow."""
    groups = np.empty((len(numbers), -(-width // 4)), dtype=np.uint32)
    for group in reversed(range(groups.shape[1])):
        higher = numbers // 10_000
        groups[:, group], numbers = _FOUR_DIGITS[numbers - higher * 10_000], higher
    return groups.view(np.uint8)[:, -width:]


def _integers(numbers: NDArray[np.int64]) -> _TextColumn:
    """Format non-negative integers without leading zeros."""
    width = len(str(numbers.max()))
    text = _zero_padded(numbers, width)
    for position in range(width - len(str(numbers.min()))):
        # Multiplying by the mask turns each leading zero into padding.
        text[:, position] *= numbers >= 10 ** (width - 1 - position)
    return text


def _degrees(ten_millionths: NDArray[np.int64]) -> list[_TextColumn]:
    """Format coordinates with seven decimal places, as four parts: sign, degrees, point and fraction."""
    sign = np.where(ten_millionths < 0, ord("-"), 0).astype(np.uint8)[:, None]
    whole, fraction = np.divmod(np.abs(ten_millionths), 10**7)
    return [sign, _integers(whole), _repeated(".", len(whole)), _zero_padded(fraction, 7)]
