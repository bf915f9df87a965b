"""CRC-16 with the reflected polynomial 0xA001. Modbus starts it from 0xFFFF, SDI-12 from 0."""


def _entry(crc: int) -> int:
    for _ in range(8):
        crc = (crc >> 1) ^ (0xA001 if crc & 1 else 0)
    return crc


_TABLE = [_entry(byte) for byte in range(256)]


def crc16(data: bytes, crc: int = 0xFFFF) -> int:
    for byte in data:
        crc = (crc >> 8) ^ _TABLE[(crc ^ byte) & 0xFF]
    return crc
