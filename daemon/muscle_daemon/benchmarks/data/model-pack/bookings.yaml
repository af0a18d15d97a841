language: python
files:
  bookings/seats.py: |
    import threading


    class Seats:
        def __init__(self, free):
            self._free = free
            self._lock = threading.Lock()

        def take(self, count):
            with self._lock:
                if self._free < count:
                    return False
                self._free -= count
            return True

        def release(self, count):
            with self._lock:
                self._free += count
  bookings/prices.py: |
    _QUOTES = {}


    def quote(show, tier, compute):
        key = (show.id, tier)
        if key not in _QUOTES:
            _QUOTES[key] = compute(show, tier)
        return _QUOTES[key]
  bookings/orders.py: |
    def place(seats, card, count, cents):
        if not seats.take(count):
            return None
        try:
            return card.charge(cents)
        except card.Declined:
            seats.release(count)
            raise


    def withdraw(seats, order):
        if order.state != "placed":
            return
        order.state = "withdrawn"
        seats.release(order.count)
bugs:
  - kind: semantic
    what: The test is outside the lock, so seats can be sold twice
    file: bookings/seats.py
    clean: "        with self._lock:\n            if self._free < count:\n                return False\n            self._free -= count"
    planted: "        if self._free < count:\n            return False\n        with self._lock:\n            self._free -= count"
  - kind: semantic
    what: The cache's key leaves the tier out
    file: bookings/prices.py
    clean: key = (show.id, tier)
    planted: key = show.id
  - kind: cross-file
    what: Seats stay taken after a declined card
    file: bookings/orders.py
    clean: "    try:\n        return card.charge(cents)\n    except card.Declined:\n        seats.release(count)\n        raise"
    planted: "    return card.charge(cents)"
