"""Tab-separated rows shaped like OpenStreetMap's nodes. The points and the names are random."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_BATCH = 20_000
_USERS = 5_000
_FIRST_DAY, _DAYS = np.datetime64("2007-01-01"), 2_800
_FOUR_DIGITS = np.frombuffer(b"".join(b"%04d" % number for number in range(10_000)), dtype=np.uint32)

# A column of text is a matrix with a row of characters for each value. Zeros pad it, and are dropped at the end.
Text = NDArray[np.uint8]


def map_nodes(rows: int, seed: int = 1) -> Iterator[bytes]:
    """Batches of lines: an id, a latitude, a longitude, then the last edit's number, time, id, editor id and editor.

    Ids ascend with gaps, lines average 79 bytes, and every value is written as the server would print it.
    """
    random = np.random.default_rng(seed)
    names = random.integers(ord("a"), ord("z") + 1, (_USERS, 14), dtype=np.uint8)
    names[np.arange(14) >= random.integers(4, 14, (_USERS, 1))] = 0
    uids = _whole(random.integers(1_000, 1_200_000, _USERS))
    days = np.datetime_as_string(_FIRST_DAY + np.arange(_DAYS)).astype("S10").view(np.uint8).reshape(-1, 10)
    last_id = 1_000_000_000
    for first in range(0, rows, _BATCH):
        count = min(_BATCH, rows - first)
        ids = last_id + random.integers(1, 80, count).cumsum()
        last_id = int(ids[-1])
        user = random.integers(0, _USERS, count)
        hour, minute, second = (_digits(random.integers(0, most, count), 2) for most in (24, 60, 60))
        fields = [
            [_whole(ids)],
            _degrees(random.integers(360_000_000, 438_000_000, count)),
            _degrees(random.integers(-93_000_000, 33_000_000, count)),
            [_whole(random.geometric(0.7, count))],
            [days[random.integers(0, _DAYS, count)], _mark(" ", count), hour, _mark(":", count), minute],
            [_whole(random.integers(100_000, 25_000_000, count))],
            [uids[user]],
            [names[user]],
        ]
        fields[4] += [_mark(":", count), second]
        ends = [_mark("\t", count)] * (len(fields) - 1) + [_mark("\n", count)]
        lines = np.hstack([part for field, end in zip(fields, ends, strict=True) for part in (*field, end)])
        yield lines.tobytes().translate(None, b"\0")


def _mark(character: str, count: int) -> Text:
    return np.full((count, 1), ord(character), dtype=np.uint8)


def _digits(numbers: NDArray[np.int64], width: int) -> Text:
    """With leading zeros. Four digits are looked up at a time, since dividing is slow."""
    groups = np.empty((len(numbers), -(-width // 4)), dtype=np.uint32)
    for place in reversed(range(groups.shape[1])):
        higher = numbers // 10_000
        groups[:, place], numbers = _FOUR_DIGITS[numbers - higher * 10_000], higher
    return groups.view(np.uint8)[:, -width:]


def _whole(numbers: NDArray[np.int64]) -> Text:
    width = len(str(numbers.max()))
    text = _digits(numbers, width)
    for place in range(width - len(str(numbers.min()))):
        text[:, place] *= numbers >= 10 ** (width - 1 - place)
    return text


def _degrees(ten_millionths: NDArray[np.int64]) -> list[Text]:
    sign = np.where(ten_millionths < 0, ord("-"), 0).astype(np.uint8)[:, None]
    whole, fraction = np.divmod(np.abs(ten_millionths), 10**7)
    return [sign, _whole(whole), _mark(".", len(whole)), _digits(fraction, 7)]
