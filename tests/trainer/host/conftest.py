from tests.support.updates import site

__all__ = ["site"]
