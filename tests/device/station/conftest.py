from tests.support.station import rig

__all__ = ["rig"]
