"""Keeps NumPy's linear algebra on the thread that asks for it."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits


def one_blas_thread() -> AbstractContextManager[object]:
    """Our matrices are small, and its helpers would spin on the cores that our own threads need."""
    limits: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limits
