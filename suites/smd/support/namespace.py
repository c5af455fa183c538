"""The names that one run may write to.

They follow from the cabinet and the run's id alone, so `specgauge cleanup` knows them too, and two
runs differ even when they have one seed.
"""

import ipaddress
import random
import re
from functools import lru_cache

from specgauge.base.secrets import excerpt
from specgauge.base.text import TEXT_LIMIT

FIRST_NID = 1_000_000_000
"""Far above any NID that a site gives or SMD computes, and below the 32-bit limit."""

# X86 is a value of `Arch`.
_XNAME = re.compile(r"(?<![a-z0-9])(?!(?-i:X86)\b)x[0-9]+(?:[a-z][0-9]+)*", re.I)
_MAC = re.compile(r"(?<![0-9a-f])[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}(?![0-9a-f])", re.I)
_IPV4 = re.compile(r"(?<![0-9.])[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?![0-9])")
_SEARCHED = 2**16
_REMEMBERED = 2**10
_MACS = 16**5
_FIRST_IP, _IPS = int(ipaddress.IPv4Address("127.2.0.0")), 250 * 2**16


@lru_cache(4096)
def plain_xname(text: str) -> str:
    """SMD ignores case, and zeros before a number."""
    return re.sub("(?<=[a-z])0+(?=[0-9])", "", text.lower())


def hex_digits(mac: str) -> str:
    """The id of the interface that has this MAC address."""
    return re.sub("[-:.]", "", mac.lower())


def with_colons(mac: str) -> str:
    return ":".join(re.findall("..?", hex_digits(mac)))


class Namespace:
    """Makes the run's names, and tells them from the site's."""

    def __init__(self, cabinet: str, run_id: str) -> None:
        chance = random.Random(run_id)
        self.cabinet, self._run_id = cabinet, run_id
        self.slot = f"{cabinet}c{chance.randrange(8)}s{chance.randrange(1000, 1_000_000)}"
        self._own_xname = re.compile(f"{self.slot}(?:[a-z][0-9]+)+", re.A)
        self.label_prefix = f"sg-{run_id}-"
        self.partition_prefix = f"p{cabinet[1:]}.{chance.randrange(10**7, 10**8)}"
        self._mac_prefix = f"02{chance.getrandbits(20):05x}"
        self._first_mac = chance.randrange(_MACS)
        self._first_ip = chance.randrange(_IPS)
        self._first_nid = FIRST_NID + chance.randrange(FIRST_NID)
        # The same records are read again and again.
        self._recent_foreign_names = lru_cache(4096)(self._foreign_names)
        self.adopted: set[str] = set()
        """The paths of the run's own records whose ids the server chose."""

    def bmc(self, number: int) -> str:
        return f"{self.slot}b{number}"

    def label(self, number: int) -> str:
        return f"{self.label_prefix}{number}"

    def group(self, number: int) -> str:
        return f"{self.label_prefix}g{number}"

    def partition(self, number: int) -> str:
        return f"{self.partition_prefix}{number}"

    def mac(self, number: int) -> str:
        return with_colons(f"{self._mac_prefix}{(self._first_mac + number) % _MACS:05x}")

    def ip(self, number: int) -> str:
        return str(ipaddress.IPv4Address(_FIRST_IP + (self._first_ip + number) % _IPS))

    def short_ip(self, number: int) -> str:
        """Stays an address when a 0 is appended. `ip` gives neither of the two."""
        rest, last = divmod(self._first_ip + number, 9)
        return f"127.{252 + rest // 256 % 3}.{rest % 256}.{last + 1}"

    def nid(self, number: int) -> int:
        return self._first_nid + number

    def has_xname(self, text: str) -> bool:
        return bool(self._own_xname.fullmatch(plain_xname(text)))

    def has_node(self, text: str) -> bool:
        return bool(re.fullmatch(f"{self.slot}b[0-9]+n[0-9]+", text, re.A))

    def has_label(self, text: str) -> bool:
        return bool(
            re.fullmatch(f"{self.label_prefix}[0-9a-z-]+([_.][0-9a-z-]+)*", text, re.I | re.A)
        )

    def has_partition(self, text: str) -> bool:
        return bool(re.fullmatch(f"{re.escape(self.partition_prefix)}[0-9]+", text))

    def has_mac(self, text: str) -> bool:
        return bool(re.fullmatch(f"{self._mac_prefix}[0-9a-f]{{5}}", hex_digits(text)))

    def has_ip(self, text: str) -> bool:
        return bool(re.fullmatch(r"127(\.[0-9]{1,3}){3}", text))

    def foreign_names(self, text: str) -> list[str]:
        """The xnames, MAC addresses and IPv4 addresses in a text that are not this run's."""
        search = self._recent_foreign_names if len(text) < _REMEMBERED else self._foreign_names
        return list(search(text))

    def _foreign_names(self, text: str) -> list[str]:
        # A run's id can look like an xname.
        text = re.sub(f"sg-{self._run_id}", "", text, flags=re.I)
        return [
            *(each for each in _XNAME.findall(text) if not self.has_xname(each)),
            *(each for each in _MAC.findall(text) if not self.has_mac(each)),
            *(each for each in _IPV4.findall(text) if not self.has_ip(each)),
        ]

    def redacted(self, text: str) -> str:
        """The text, or a placeholder if it names any of the site's records."""
        if len(text) > _SEARCHED:
            # Searching is slow, and a report keeps only the start. Half a name of ours would
            # look like a stranger's.
            start = excerpt(text, TEXT_LIMIT // 2).rstrip("0123456789abcdefnpsx.:-")
            text = f"{start}... [cut: {len(text)} characters]"
        return "(not kept: it names records of others)" if self.foreign_names(text) else text
