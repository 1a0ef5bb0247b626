"""Giving freed memory back. glibc keeps what a bundle's loading has freed, so each reload would add to the process."""

import ctypes


def return_freed_memory() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # other C libraries have none
        trim(0)
