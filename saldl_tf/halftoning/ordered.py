"""Ordered dithers: each pixel is compared with a threshold from a repeating matrix.

Every function returns a matrix of thresholds spread evenly over 0..1.
"""

import functools

import numpy as np


def thresholds_from(order: np.ndarray) -> np.ndarray:
    """Thresholds that turn pixels white in rising `order`."""
    ranks = np.argsort(np.argsort(order, axis=None, kind="stable"))
    return ((ranks + 0.5) / order.size).reshape(order.shape)


def bayer(size: int) -> np.ndarray:
    """Bayer's dispersed dots. `size` is a power of two."""
    order = np.zeros((1, 1))
    while len(order) < size:
        order = np.block([[4 * order, 4 * order + 2], [4 * order + 3, 4 * order + 1]])
    return thresholds_from(order)


def clustered(size: int, across: int = 1, down: int = 1, ellipse: float = 0.95) -> np.ndarray:
    """Dots that grow from their centres, as on a press.

    Args:
        across: with `down`, the screen's cycles over the matrix: 1, 1 is 45 degrees and 1, 0 is upright.
        ellipse: 1 gives round dots and 0 a line screen.
    """
    y, x = 2 * np.pi / size * (np.indices((size, size)) + np.array([0.37, 0.46])[:, None, None])
    return thresholds_from(np.cos(across * x + down * y) + ellipse * np.cos(across * y - down * x))


@functools.cache
def blue_noise(size: int = 64, sigma: float = 1.5, seed: int = 0) -> np.ndarray:
    """Ulichney's void-and-cluster matrix: each next dot goes in the largest void."""
    distance = np.minimum(np.arange(size), size - np.arange(size))
    bump = np.tile(np.exp(-(distance[:, None] ** 2 + distance**2) / (2 * sigma**2)), (2, 2))
    dots, crowding = np.zeros(size**2, bool), np.zeros(size**2)

    def toggle(index: int) -> int:
        y, x = divmod(index, size)
        around = bump[size - y : 2 * size - y, size - x : 2 * size - x].ravel()
        crowding[:] += -around if dots[index] else around
        dots[index] ^= True
        return index

    def remove_tightest() -> int:
        return toggle(int(np.where(dots, crowding, -np.inf).argmax()))

    def fill_largest_void() -> int:
        return toggle(int(np.where(dots, np.inf, crowding).argmin()))

    seeds = max(1, size**2 // 10)
    for index in np.random.default_rng(seed).permutation(size**2)[:seeds]:
        toggle(index)
    for _ in range(size**2):
        if remove_tightest() == fill_largest_void():
            break
    settled = dots.copy(), crowding.copy()
    sequence = [remove_tightest() for _ in range(seeds)][::-1]
    dots[:], crowding[:] = settled
    sequence += [fill_largest_void() for _ in range(size**2 - seeds)]
    return thresholds_from(np.argsort(sequence).reshape(size, size))


def tiled(matrix: np.ndarray, height: int, width: int) -> np.ndarray:
    """The matrix repeated over a picture, from its top left corner."""
    return np.tile(matrix, (-(-height // matrix.shape[0]), -(-width // matrix.shape[1])))[:height, :width]
